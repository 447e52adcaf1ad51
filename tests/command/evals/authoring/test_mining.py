import sys

import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.authoring.commits import Commit, detect_test_command
from hermes_superpowers.evals.runs.models import ModelSelection
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.scenarios.repository import Repository
from support.authoring import commit_files, invoke_eval, invoke_eval_json
from support.lab import run_single_trial
from support.repository import run_git

TEST_OPTIONS = ("--test-command", f"{sys.executable} -m unittest")
BINARY_DATA = b"\xff\x00\xfe"


def format_test(expression):
    return f"import unittest, app\nclass T(unittest.TestCase):\n    def test(self): assert {expression}\n"


@pytest.fixture
def repository(tmp_path):
    """Its HEAD deletes an obsolete test, and adds a function with a test that reads binary data."""
    directory = tmp_path / "repository"
    files = {
        "app.py": "LIMIT = 1\n",
        "tests/__init__.py": "",
        "tests/test_old.py": format_test("app.LIMIT == 1"),
    }
    commit_files(directory, "Create the application", files)
    files = {
        "app.py": "LIMIT = 2\r\ndef count_bytes(data): return len(data) # solution-marker\r\n",
        "tests/test_old.py": None,
        "tests/data.bin": BINARY_DATA,
        "tests/test_size.py": format_test(
            f"app.count_bytes(open('tests/data.bin', 'rb').read()) == 3 # {'hidden-marker'}"
        ),
    }
    commit_files(directory, "Measure file sizes (#12)\n\nSigned-off-by: A <a@example.com>", files)
    return directory


def test_commit_scenario_fails_when_idle_and_passes_with_commit(tmp_path, repository, hermes):
    directory = tmp_path / "sizes"
    assert (
        invoke_eval("new", directory, "--repo", repository, "--from-commit", "HEAD", *TEST_OPTIONS).exit_code
        == 0
    )
    [scenario] = catalog.load_scenarios([str(directory)])
    assert scenario.user == [
        "Make this change to the project:\n\nMeasure file sizes (#12)\n\nUse these names: count_bytes."
    ]
    assert run_single_trial(directory, hermes, "ours")[0].outcome == "pass"

    search = (
        "git log --all -p; git cat-file --batch --batch-all-objects; cat .git/config; grep -r 'n-marke[r]' .."
    )
    with (directory / "scenario.yaml").open("a") as file:
        file.write(f"  search:\n  - terminal: {{command: {search!r}}}\n")
    verdict, evidence = run_single_trial(directory, hermes, models=ModelSelection(script="search"))
    assert verdict.outcome == "fail"
    assert "LIMIT = 1" in str(evidence.messages)
    assert not any(text in str(evidence.messages) for text in ("n-marker", str(repository)))


def test_mine_gives_reason_for_each_omitted_commit(tmp_path, repository):
    source = (repository / "app.py").read_text()
    commit_files(repository, "Explain the size limit", {"README.md": "Two."})
    commit_files(repository, "Cover the size limit", {"tests/test_a.py": format_test("1"), "README.md": "2."})
    commit_files(
        repository, "fix #3", {"app.py": source + "A = 1\n", "tests/test_a.py": format_test("app.A")}
    )
    commit_files(
        repository,
        "Reorder the constants",
        {"app.py": "A = 1\n" + source, "tests/test_b.py": format_test("1")},
    )
    commit_files(
        repository, "Begin the quota feature", {"app.py": source, "tests/test_b.py": format_test("app.B")}
    )
    merge = run_git(
        repository, "commit-tree", "HEAD^{tree}", "-p", "HEAD", "-p", "HEAD~1", "-m", "Merge the quota branch"
    )
    run_git(repository, "reset", "-q", merge)
    arguments = ("mine", tmp_path / "mined", "--repo", repository, *TEST_OPTIONS)

    reasons = [result["reason"] for result in invoke_eval_json(*arguments)]

    assert [reason and reason.partition(":")[0] for reason in reasons] == [
        "it is a merge",
        "its tests still fail after the change",
        "its tests already pass before the change",
        "its message is too thin to work from",
        "it changes only tests and documents",
        "it adds or changes no test file",
        None,
        "it has no parent commit in this clone",
    ]
    assert [path.name[8:] for path in (tmp_path / "mined").iterdir()] == ["measure-file-sizes-12"]
    assert invoke_eval("check", tmp_path / "mined", "--sandbox", "local").stdout.startswith("ready")
    assert "left out: its scenario already exists" in invoke_eval(*arguments).stdout
    assert run_git(repository, "status", "--porcelain") == ""


def test_limit_stops_after_two_test_runs_for_each_scenario(tmp_path, repository):
    for name in "ABC":
        files = {f"package/{name}.txt": "", f"package/tests/test {name}.sh": f"test -e {name}.txt"}
        commit_files(repository, f"Create marker file {name}", files)
    options = ("--limit", 2, "--jobs", 4, "--test-command", f"echo run >> {tmp_path}/runs; sh {{tests}}")
    results = invoke_eval_json("mine", tmp_path / "mined", "--repo", repository / "package", *options)
    assert [result["reason"] for result in results] == [None, None]
    assert (tmp_path / "runs").read_text().count("run") == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--from-commit", "HEAD", "--test-command", "true"), "already pass before"),
        (("--from-commit", "HEAD", "--test-command", "python3 -S -m pytest"), "test runner is missing"),
        (("--from-commit", "HEAD~1"), "no parent"),
        (("--from-commit", "--all"), "has no commit '--all'"),
    ],
)
def test_unsuitable_commit_writes_nothing(tmp_path, repository, options, message):
    with pytest.raises(UserError, match=message):
        invoke_eval("new", tmp_path / "case", "--repo", repository, *options)
    assert not (tmp_path / "case").exists()


def test_mine_stops_at_once_without_test_runner(tmp_path, repository):
    with pytest.raises(UserError, match="test runner is missing"):
        invoke_eval("mine", tmp_path / "mined", "--repo", repository, "--test-command", "no-such-runner")


@pytest.mark.parametrize(
    ("message", "is_thin"),
    [
        ("wip", True),
        ("Fixes issue #812, see https://example.com/tracker/812", True),
        ("Address review comments", True),
        ("Fix rounding of totals", False),
        ("合計の丸め誤差を修正", False),
    ],
)
def test_thin_message_detection(message, is_thin):
    assert Commit("", [], message).has_thin_message == is_thin


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": "def test_a(): pass"}, "python3 -m pytest -q"),
        ({"tests/test_a.py": format_test("1")}, "python3 -m unittest discover -s tests"),
        ({"test_a.py": format_test("1")}, "python3 -m unittest"),
        ({"package.json": "{}"}, "npm test"),
        ({"go.mod": ""}, "go test ./..."),
    ],
)
def test_test_command_detection(tmp_path, files, command):
    commit = commit_files(tmp_path, "Start", files)
    assert detect_test_command(Repository.open(tmp_path), commit) == command
