import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.runs.arms import parse_arms
from support.authoring import invoke_eval, invoke_eval_json, store_run


def test_arms_are_matched_by_name_and_then_by_role(tmp_path):
    first = store_run(
        tmp_path / "a", parse_arms([], skills=["v1"]), ["pffff", "ppppp"], digests={"scenario case": "1"}
    )
    second = store_run(tmp_path / "b", parse_arms([], skills=["v2"]), ["pffff", "fffff"])

    comparison = invoke_eval_json("compare", first.directory, second.directory)

    pairs = [(entry["baseline"], entry["arm"]) for entry in comparison["comparisons"]]
    assert pairs == [("v1 (first run)", "v2 (second run)"), ("none (first run)", "none (second run)")]
    text = invoke_eval("compare", first.directory, second.directory).stdout
    assert text.startswith("With a scripted model, v2 (second run) did worse than v1 (first run)")
    assert "changed between the runs, which may explain a difference: case" in text
    assert "The model was scripted" in text


def test_baseline_run_is_compared_with_run_that_has_both_arms(tmp_path):
    first = store_run(tmp_path / "a", parse_arms(["none"]), ["ff"])
    second = store_run(tmp_path / "b", parse_arms(["none", "ours"]), ["ff", "pp"])
    comparison = invoke_eval_json("compare", first.directory, second.directory)
    assert {entry["arm"] for entry in comparison["comparisons"]} == {"none (second run)", "ours (second run)"}


def test_runs_with_no_shared_scenario_are_rejected(tmp_path):
    first = store_run(tmp_path / "a", parse_arms([]), ["p"])
    second = store_run(tmp_path / "b", parse_arms([]), ["p"], scenarios={"gate": "gate"})
    with pytest.raises(UserError, match="share no scenario"):
        invoke_eval("compare", first.directory, second.directory)
