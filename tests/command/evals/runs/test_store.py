import shutil

import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.runs.arms import parse_arms
from hermes_superpowers.evals.runs.store import RunStore
from support.authoring import invoke_eval, store_run


@pytest.fixture
def run(tmp_path):
    return store_run(tmp_path, parse_arms([]), ["pp"])


def test_newer_format_is_reported_as_such(run):
    path = run.directory / "run.json"
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(UserError, match="newer release"):
        invoke_eval("show")


def test_advice_for_empty_plan_repairs_run(run):
    (run.directory / "run.json").write_text("")
    with pytest.raises(UserError, match=r"are intact.*copy \S+/run.json.backup over run.json"):
        invoke_eval("show")
    shutil.copy(run.directory / "run.json.backup", run.directory / "run.json")
    assert invoke_eval("regrade").exit_code == 0


def test_advice_for_empty_verdict_repairs_trial(run):
    (run.directory / "trials/case--ours--1/verdict.json").write_text("")
    with pytest.raises(UserError, match="eval regrade` rebuilds it"):
        invoke_eval("show")
    assert invoke_eval("regrade").exit_code == 0


def test_new_run_does_not_adopt_earlier_trials(run):
    (run.directory / "run.json").unlink()
    with pytest.raises(UserError, match="contains a run"):
        RunStore.create(run.plan, run.directory)
