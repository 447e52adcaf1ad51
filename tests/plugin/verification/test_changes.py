"""Which changed files are attributed to a turn."""

import shutil

import pytest

from support.repository import run_git
from support.sample_project import (
    BROKEN_SOURCE,
    REFACTORED_SOURCE,
    SAMPLE_FILES,
    TEST_COMMAND,
    commit_files,
    write_files,
)
from support.verified_conversation import VerifiedConversation

SKIP_PATCH = ("tests/test_money.py", "    def test_double", "    @unittest.skip('x')\n    def test_double")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sed -i s/2/3/ money.py", ["money.py"]),
        ("echo x=1 > 'tests/naïve name.py'", ["tests/naïve name.py"]),
        ("python3 -c \"open('money.py', 'a').write('#')\"; git commit -qam edit", ["money.py"]),
        ("git mv money.py cash.py", ["cash.py", "money.py"]),
        ("git checkout -qb topic && rm money.py && git commit -qam edit", ["money.py"]),
        (
            "git worktree add -q ../topic && cd ../topic && echo >> money.py && git commit -qam edit",
            ["money.py"],
        ),
        ("echo >> README.md; touch money.py", []),
        ("echo >> money.py; git checkout -q money.py", []),
        ("mkdir __pycache__ .venv; touch __pycache__/a.py .venv/b.py", []),
    ],
)
def test_change_by_any_route_is_recorded(conversation, command, expected):
    conversation.run(command)
    record = conversation.end_turn()
    assert (record.changed_files, record.status) == (expected, "unverified" if expected else "unchanged")


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_dirty_files_count_only_when_touched(project, conversation, autocrlf):
    run_git(project, "config", "core.autocrlf", autocrlf)
    write_files(project, {"money.py": BROKEN_SOURCE, "draft.py": "a = 1\r\n", "notes.py": "b = 1\n"})
    conversation.run("echo c=1 >> notes.py; git add -A; git commit -qm all")
    assert conversation.end_turn().changed_files == ["notes.py"]


def test_discarding_the_users_edit_is_a_change(project, conversation):
    write_files(project, {"money.py": BROKEN_SOURCE})
    conversation.run("git checkout -q .")
    assert conversation.end_turn().changed_files == ["money.py"]


def test_users_edit_between_turns_is_not_counted(project, conversation):
    conversation.run("touch a.py")
    conversation.end_turn()
    write_files(project, {"money.py": BROKEN_SOURCE})
    conversation.run("touch b.py")
    assert conversation.end_turn().changed_files == ["b.py"]


def test_first_commit_of_a_repository_changes_nothing(tmp_path):
    write_files(tmp_path, SAMPLE_FILES)
    conversation = VerifiedConversation(tmp_path)
    conversation.run("git init -q && git add money.py")
    assert conversation.end_turn().changed_files == []
    conversation.run("touch new.py; git add -A; git commit -qm first")
    assert conversation.end_turn().changed_files == ["new.py"]


def test_change_inside_a_submodule_is_recorded_once(project, conversation, tmp_path):
    library = commit_files(tmp_path / "library", {"tax.py": "RATE = 1\n"})
    run_git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor")
    run_git(project, "commit", "-qm", "Add a submodule")
    conversation.write("vendor/tax.py", "RATE = 2\n")
    assert conversation.end_turn().changed_files == ["vendor/tax.py"]
    conversation.run("cd vendor; touch fee.py; git add -A; git commit -qm fee; cd ..; git commit -qam bump")
    assert conversation.end_turn().changed_files == ["vendor/fee.py"]


def test_worktree_is_verified_by_a_run_in_that_worktree(project, conversation):
    conversation.run(TEST_COMMAND)
    conversation.run("git worktree add -q .worktrees/topic")
    conversation.write(".worktrees/topic/money.py", BROKEN_SOURCE)
    conversation.run(TEST_COMMAND)
    assert "test_double" in conversation.answer()
    assert ".worktrees/topic" in conversation.reruns[0]


def test_shell_write_into_another_work_tree_is_recorded(project, conversation):
    run_git(project, "worktree", "add", "-q", ".worktrees/topic")
    conversation.run("cat > .worktrees/topic/tax.py <<END\nRATE = 1\nEND")
    assert conversation.end_turn().changed_files == ["tax.py"]


def test_weakening_is_measured_from_the_dirty_version(project, conversation):
    path = project / "tests/test_money.py"
    path.write_bytes(
        b"\xef\xbb\xbf" + path.read_bytes().replace(b"test_add", b"check_add").replace(b"\n", b"\r\n")
    )
    conversation.patch(*SKIP_PATCH)
    conversation.run("git commit -qam skip")
    assert [(test.name, test.kind) for test in conversation.end_turn().weakened_tests] == [
        ("test_double", "skipped")
    ]


@pytest.mark.parametrize("is_local", [True, False])
def test_tool_calls_suffice_without_git_and_on_a_remote_terminal(project, is_local):
    shutil.rmtree(project / ".git")
    conversation = VerifiedConversation(project, is_local=is_local)
    conversation.write("money.py", REFACTORED_SOURCE)
    conversation.run(TEST_COMMAND)
    assert conversation.end_turn().status == "passed"
    conversation.run("sed -i s/0/5/ money.py")
    assert "test_double" in conversation.answer()
    conversation.patch(*SKIP_PATCH)
    assert conversation.answer() is None
    assert conversation.summary == (
        "Superpowers: 2 files changed; tests passed (2 passed, 1 skipped); "
        "1 test newly skipped in tests/test_money.py"
    )


def test_unreadable_repository_is_never_passed(project, conversation):
    conversation.write("money.py", REFACTORED_SOURCE)
    conversation.run(TEST_COMMAND)
    conversation.run("echo damaged > .git/index")
    assert conversation.answer() is None
    assert (conversation.record.status, conversation.record.reason) == (
        "unverified",
        "git could not read the work tree",
    )


def test_observation_writes_nothing_to_the_repository(project, conversation):
    def list_git_files():
        return {path: path.stat().st_mtime_ns for path in (project / ".git").rglob("*")}

    before = list_git_files()
    conversation.write("money.py", REFACTORED_SOURCE)
    assert conversation.end_turn().changed_files == ["money.py"]
    assert list_git_files() == before
