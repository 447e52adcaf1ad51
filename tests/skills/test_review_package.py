from pathlib import Path

from support.repository import run_git
from support.skill_library import commit_files, get_script_error, parse_script_output, run_skill_script


def build_package(directory, *arguments):
    return Path(
        parse_script_output(run_skill_script("review_package", *arguments, cwd=directory))["Package"]
    ).read_text("utf-8")


def test_package_contains_the_branch_commits_and_not_those_of_the_base(repo):
    run_git(repo, "branch", "feature")
    commit_files(repo, "Later on main", {"other.py": "later = 1\n"})
    run_git(repo, "switch", "feature")
    commit_files(repo, "First step", {"app.py": "a = 2\n"})
    commit_files(repo, "Second step", {"größe.py": "b = 'é'\n"})
    text = build_package(repo / "docs", "main")
    assert all(
        part in text for part in ("First step", "Second step", "-a = 1\n+a = 2", "größe.py", "+b = 'é'")
    )
    assert "later" not in text.lower()
    assert run_git(repo, "status", "--porcelain") == ""


def test_uncommitted_work_is_included_and_untracked_files_only_by_name(repo):
    (repo / "app.py").write_text("a = 3\n")
    (repo / "notes.txt").write_text("private words")
    text = build_package(repo, "HEAD")
    assert "+a = 3" in text and "notes.txt" in text and "private words" not in text


def test_an_end_commit_limits_the_range_and_earlier_packages_stay(repo):
    base = run_git(repo, "rev-parse", "HEAD")
    end = commit_files(repo, "Included", {"app.py": "a = 2\n"})
    commit_files(repo, "Beyond", {"app.py": "a = 3\n"})
    text = build_package(repo, base, end)
    assert "+a = 2" in text and "a = 3" not in text and "Beyond" not in text
    assert "+a = 3" in build_package(repo, base)
    assert len(list(repo.glob(".superpowers/reviews/*.txt"))) == 2


def test_diff_settings_and_invalid_utf8_do_not_affect_the_package(repo):
    run_git(repo, "config", "color.ui", "always")
    run_git(repo, "config", "diff.external", "false")
    (repo / "app.py").write_bytes(b"a = 'caf\xe9'\n")
    text = build_package(repo, "HEAD")
    assert "+a = 'caf" in text and "\x1b" not in text


def test_errors_name_the_cause(repo, tmp_path):
    assert "Nothing has changed" in get_script_error(run_skill_script("review_package", "HEAD", cwd=repo))
    assert "'nope' is not a commit" in get_script_error(run_skill_script("review_package", "nope", cwd=repo))
    assert "not a git repository" in get_script_error(
        run_skill_script("review_package", "HEAD", cwd=tmp_path)
    )
    run_git(repo, "switch", "--orphan", "apart")
    commit_files(repo, "Apart", {"x": ""})
    assert "shares no history" in get_script_error(run_skill_script("review_package", "main", cwd=repo))
    assert not (repo / ".superpowers").exists()


def test_submodule_changes_are_shown_as_lines(repo, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    run_git(library, "init")
    commit_files(library, "Start", {"lib.py": "size = 1\n"})
    run_git(repo, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/my lib")
    base = commit_files(repo, "Add the library", {})
    submodule = repo / "vendor/my lib"
    commit_files(submodule, "Grow", {"lib.py": "size = 2\n"})
    assert "-size = 1\n+size = 2" in build_package(repo, base)

    end = commit_files(repo, "Update the library", {})
    (submodule / "lib.py").write_text("size = 3\n")
    (submodule / "new.py").write_text("untracked text")
    committed, current = build_package(repo, base, end), build_package(repo, base)
    assert "+size = 2" in committed and "b/vendor/my lib/lib.py" in committed and "size = 3" not in committed
    assert "+size = 3" in current and "vendor/my lib/new.py" in current and "untracked text" not in current

    run_git(repo, "submodule", "deinit", "--force", "--all")
    assert "git submodule update --init" in build_package(repo, base, end)
