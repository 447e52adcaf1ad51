"""Edge cases of subagents' briefs and results."""

import json

import pytest

import support.plugin  # noqa: F401

# isort: split
from superpowers_plugin.subagents.briefs import CONTRACT, add_contract
from superpowers_plugin.subagents.results import correct_subagent_status, format_background_correction


@pytest.mark.parametrize("encode", [list, json.dumps])
def test_each_task_gets_contract_once(encode):
    changed = add_contract({"action": "spawn", "tasks": encode([{"goal": "a", "output_schema": {}}, "junk"])})

    assert changed["tasks"] == [{"goal": "a", "output_schema": {}, "context": CONTRACT}, "junk"]
    assert add_contract(changed) == changed


@pytest.mark.parametrize("args", [{}, {"action": "steer", "goal": "a"}, {"tasks": "[oops"}])
def test_call_that_starts_no_subagent_is_unchanged(args):
    assert add_contract(args) == args


@pytest.mark.parametrize(
    "result", [None, "max_iterations, not JSON", '["max_iterations"]', '{"error": "no"}']
)
def test_other_results_are_unchanged(result):
    assert correct_subagent_status(result, {}) == result


def test_truncated_flag_overrides_call_count():
    child = {"status": "completed", "exit_reason": "max_iterations", "truncated": True, "api_calls": 3}

    assert (
        json.loads(correct_subagent_status(json.dumps({"results": [child]}), {}))["results"][0]["status"]
        == "incomplete"
    )


@pytest.mark.parametrize(
    ("line", "corrected"),
    [
        ("Status: completed   API calls: 50   Duration: 9.1s", True),
        ("Status: completed   API calls: 49   Duration: 9.1s", False),
        ("--- ✓ TASK 1/2: Go  (status=completed, api_calls=50, 9.1s) ---", True),
        (
            "--- ⚠ TASK 1/2: Go  (status=completed, api_calls=50, 9.1s, TRUNCATED: hit max_iterations) ---",
            False,
        ),
    ],
)
def test_background_result_is_corrected_only_if_truncation_is_unmarked(line, corrected):
    assert (
        bool(format_background_correction(f"[ASYNC DELEGATION COMPLETE — d1]\n{line}\nText", {})) == corrected
    )
    assert format_background_correction(line, {}) is None
