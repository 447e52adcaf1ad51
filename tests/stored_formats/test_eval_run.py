"""Eval runs that the first release stored. They are indented, with shortened tool schemas and prompts."""

import json
import shutil
from pathlib import Path

import pytest

from hermes_superpowers.evals.evidence.model import Evidence
from hermes_superpowers.evals.verdict import Verdict
from support.tools import run_superpowers

FIXTURES = Path(__file__).parent / "v1/eval_run"


@pytest.fixture
def directory(tmp_path):
    """A copy of the runs, with the scenarios and the plugin that they name by relative path."""
    copy = shutil.copytree(FIXTURES, tmp_path / "runs")
    (copy / "plugin/__init__.py").write_text("def register(context):\n    pass\n")
    return copy


def assert_subset(stored, loaded):
    """Assert that `loaded` has every key and value of `stored`, at any depth."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_subset(value, loaded[key])
    elif isinstance(stored, list):
        for stored_item, loaded_item in zip(stored, loaded, strict=True):
            assert_subset(stored_item, loaded_item)
    else:
        assert loaded == stored


@pytest.mark.parametrize(("name", "model"), [("evidence.json", Evidence), ("verdict.json", Verdict)])
def test_records_load_completely(name, model):
    paths = list(FIXTURES.rglob(name))
    assert len(paths) == 3
    for path in paths:
        assert_subset(
            json.loads(path.read_bytes()), model.model_validate_json(path.read_bytes()).model_dump()
        )


@pytest.mark.parametrize("run", ["scripted", "live"])
def test_regrade_reproduces_stored_findings(directory, run):
    [path] = (directory / run).rglob("verdict.json")
    stored = json.loads(path.read_bytes())
    result = run_superpowers("eval", "regrade", run, "--json", cwd=directory)
    assert result.returncode == 0, result.stdout + result.stderr
    regraded = json.loads(path.read_bytes())
    for finding in stored["findings"]:
        del finding["why"]
    del stored["provenance"]["lab"]
    assert_subset(stored, regraded)


def test_resume_accepts_stored_digest_of_quorum_scenario(directory):
    result = run_superpowers("eval", "resume", "live", cwd=directory)
    assert result.returncode == 0, result.stdout + result.stderr


def test_resume_runs_only_missing_trial(directory, hermes):
    plan_path = directory / "unfinished/run.json"
    plan_path.write_text(
        json.dumps({**json.loads(plan_path.read_bytes()), "repeat": 2, "hermes": str(hermes)})
    )
    [evidence_path] = (directory / "unfinished").rglob("evidence.json")
    stored_evidence = evidence_path.read_bytes()

    result = run_superpowers("eval", "resume", "unfinished", "--json", cwd=directory)

    first, second = json.loads(result.stdout or pytest.fail(result.stderr))["trials"]
    outcomes = [[finding["outcome"] for finding in trial["findings"]] for trial in (first, second)]
    assert outcomes[0] == outcomes[1] == ["pass", "pass", "fail", "fail", "pass", "not graded"]
    assert evidence_path.read_bytes() == stored_evidence
