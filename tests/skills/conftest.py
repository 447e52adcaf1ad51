import pytest

from support.repository import run_git
from support.skill_library import commit_files


@pytest.fixture
def repo(tmp_path):
    directory = tmp_path.resolve() / "my project"
    directory.mkdir()
    run_git(directory, "init", "--initial-branch=main")
    commit_files(
        directory, "Start", {"docs/plan.md": "# Plan\n\n## Task 1: One\n\n- [ ] Do it\n", "app.py": "a = 1\n"}
    )
    return directory
