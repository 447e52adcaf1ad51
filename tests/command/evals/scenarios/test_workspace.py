import pickle
import shutil

import pytest

from hermes_superpowers.evals.evidence.model import TrialError
from hermes_superpowers.evals.runs.validation import open_sandbox_without_hermes
from hermes_superpowers.evals.scenarios import catalog
from support.authoring import commit_files, write_files
from support.lab import require_docker_engine, write_scenario
from support.repository import run_git

# The command has an absolute path in its first line, as a virtual environment's commands do.
INSTALL = """\
mkdir -p vendor/bin ~/.local
ln -s "$(command -v cat)" vendor/cat
printf '#!%s/vendor/cat %s/app.py\\n' "$PWD" "$PWD" > vendor/bin/show
chmod 555 vendor/bin/show
ln -s "$PWD/app.py" vendor/link
od -An -N8 -tx8 /dev/urandom > ~/.local/install-id
"""


@pytest.fixture
def repository(tmp_path):
    directory = write_files(tmp_path / "my repository", {"bin/run": "#!/bin/sh\n", ".env": "K=1"})
    (directory / "bin/run").chmod(0o755)
    (directory / "link").symlink_to("app.py")
    files = {".gitignore": ".env\n.venv\n", ".gitattributes": "app.py export-ignore\n", "app.py": "first\n"}
    commit_files(directory, "Start", files)
    commit_files(directory, "Continue", {"app.py": "second\n"})
    (directory / ".venv").symlink_to("/usr")
    return write_files(directory, {"app.py": "uncommitted\n", "new é.txt": ""})


def run_in_workspace(scenario, command, kind="local"):
    with open_sandbox_without_hermes(kind, 60) as sandbox:
        result = sandbox.run_command(f"set -e; {command}", scenario.prepare_workspace(sandbox))
    assert result.exit_code == 0, result.output
    return result.output.splitlines()


def load_scenario(directory, **keys):
    return catalog.load_scenario(write_scenario(directory, **keys))


def test_commit_fixture_has_that_tree_and_no_other_object(tmp_path, repository):
    scenario = load_scenario(tmp_path, fixture=str(repository), commit="HEAD~1", files={"extra": "x"})
    command = "cat link; ./bin/run; git status --porcelain; git log --all --format=%s%d; ls -A"
    assert run_in_workspace(scenario, command) == [
        "first",
        "Start the project (HEAD -> main)",
        *(".git", ".gitattributes", ".gitignore", "app.py", "bin", "extra", "link"),
    ]
    assert "second" not in str(run_in_workspace(scenario, "git cat-file --batch --batch-all-objects"))


def test_checkout_fixture_has_working_files_without_ignored_files_or_scenarios(repository):
    scenario = load_scenario(repository / "evals", fixture="../..")
    status = run_git(repository, "status", "--porcelain")
    assert run_in_workspace(scenario, "cat link; git status --porcelain; ls -A") == [
        "uncommitted",
        *(".git", ".gitattributes", ".gitignore", "app.py", "bin", "link", "new é.txt"),
    ]
    assert run_git(repository, "status", "--porcelain") == status


def test_commit_fixture_omits_its_own_scenario(repository):
    source = write_scenario(repository / "evals", fixture="../..", commit="main")
    commit_files(repository, "Add the scenario", {})
    objects = run_in_workspace(catalog.load_scenario(source), "git cat-file --batch --batch-all-objects")
    assert "uncommitted" in objects
    assert "max-steps" not in str(objects)


def test_subdirectory_of_commit_is_workspace_root(tmp_path, repository):
    assert run_in_workspace(
        load_scenario(tmp_path, fixture=str(repository / "bin"), commit="HEAD"), "ls"
    ) == ["run"]


def test_embedded_project_needs_no_fixture(tmp_path, repository):
    pickled_scenario = pickle.dumps(
        load_scenario(tmp_path, fixture=str(repository), commit="HEAD").embed_project()
    )
    shutil.rmtree(repository)
    assert run_in_workspace(pickle.loads(pickled_scenario), "cat app.py") == ["second"]


@pytest.mark.parametrize("kind", ["local", "docker"])
def test_dependencies_are_installed_once_and_refer_to_each_workspace(tmp_path, repository, kind):
    if kind == "docker":
        require_docker_engine()
    keys = {"fixture": str(repository), "dependencies": INSTALL, "dependencies_commit": "HEAD~1"}
    command = "cat ~/.local/install-id vendor/link; vendor/bin/show | sed -n 1p; git status --porcelain"
    first, second = (
        run_in_workspace(load_scenario(tmp_path, commit=commit, **keys), command, kind)
        for commit in ("HEAD~1", "HEAD")
    )
    assert first[0] == second[0]
    assert (first[1:], second[1:]) == (["first"] * 2, ["second"] * 2)


def test_failed_dependency_script_is_fixture_error(tmp_path):
    with pytest.raises(TrialError, match="dependencies failed: no index"):
        run_in_workspace(load_scenario(tmp_path, dependencies="echo no index; false; true"), "true")
