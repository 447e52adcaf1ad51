from pathlib import Path

import pytest

from support.repository import run_git
from support.skill_library import commit_files, get_script_error, parse_script_output, run_skill_script


def open_workspace(directory, plan="docs/plan.md"):
    return run_skill_script("plan_workspace", plan, cwd=directory)


def complete_task(process):
    record = Path(parse_script_output(process)["Record"])
    record.write_text(record.read_text() + "Task 1: complete (abc)\n")
    return record


def test_the_workspace_is_ignored_by_git(repo):
    assert parse_script_output(open_workspace(repo))["Workspace"] == str(repo / ".superpowers/sdd/plan")
    assert (repo / ".superpowers/sdd/plan/progress.md").is_file()
    assert run_git(repo, "status", "--porcelain") == ""


def test_record_is_resumed_from_any_directory(repo):
    record = complete_task(open_workspace(repo))
    before = record.read_bytes()
    again = parse_script_output(open_workspace(repo / "docs", "plan.md"))
    assert (again["Record"], again["Task 1"]) == (str(record), "complete (abc)")
    assert record.read_bytes() == before


def test_plans_of_one_name_keep_separate_records(repo):
    commit_files(repo, "Another", {"old docs/plan.md": "# Other\n"})
    first = complete_task(open_workspace(repo, "old docs/plan.md"))
    second = open_workspace(repo)
    assert "complete" not in second.stdout
    assert complete_task(second) != first
    assert parse_script_output(open_workspace(repo))["Record"] == parse_script_output(second)["Record"]
    assert parse_script_output(open_workspace(repo, "old docs/plan.md"))["Record"] == str(first)


@pytest.mark.parametrize(
    ("first_line", "resumed", "noted"),
    [
        ("\ufeff# Progress for plan: `docs/plan.md`", True, False),
        ("# Plan: docs/other.md", False, False),
        ("# Progress", False, True),
    ],
)
def test_a_flat_record_is_used_only_if_it_names_the_plan(repo, first_line, resumed, noted):
    flat = repo / ".superpowers/sdd/progress.md"
    flat.parent.mkdir(parents=True)
    flat.write_bytes(content := f"{first_line}\r\nTask 1: complete\r\n".encode())
    result = parse_script_output(open_workspace(repo))
    assert (result["Record"] == str(flat), "Task 1" in result, "Note" in result) == (resumed, resumed, noted)
    assert flat.read_bytes() == content


def test_plan_digest_ignores_checkboxes_but_not_other_edits(repo):
    complete_task(open_workspace(repo))
    plan = repo / "docs/plan.md"
    plan.write_bytes(plan.read_bytes().replace(b"[ ]", b"[x]").replace(b"\n", b"\r\n"))
    assert "Note" not in parse_script_output(open_workspace(repo))
    plan.write_text("# Different work\n")
    assert "the plan has changed" in parse_script_output(open_workspace(repo))["Note"]


def test_a_worktree_has_its_own_workspace(repo):
    tree = repo.parent / "tree"
    run_git(repo, "worktree", "add", tree)
    assert Path(parse_script_output(open_workspace(tree, repo / "docs/plan.md"))["Workspace"]).is_relative_to(
        tree
    )
    assert not (repo / ".superpowers").exists()


def test_workspace_is_created_without_git(tmp_path):
    (tmp_path / "计划.md").write_text("# 计划\n", encoding="utf-8")
    assert parse_script_output(open_workspace(tmp_path, "计划.md"))["Workspace"].endswith(
        ".superpowers/sdd/计划"
    )


def test_errors_name_the_cause(repo):
    assert "no plan at nope.md" in get_script_error(open_workspace(repo, "nope.md"))
    (repo / ".superpowers").write_text("")
    assert ".superpowers" in get_script_error(open_workspace(repo))
