"""The lab's own reader of test output."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.evals.evidence.model import CommandOutput
from hermes_superpowers.evals.evidence.runner_output import (
    find_missing_runner,
    is_test_command,
    parse_run_outcome,
)
from support.tools import ROOT

OUTCOMES_BY_CASE = {
    "passing": "passed",
    "failing": "failed",
    "build_error": "failed",
    "all_skipped": "empty",
    "none_collected": "empty",
}


@pytest.mark.parametrize(
    "runner", ["cargo", "go", "jest", "maven", "mocha", "node", "pytest", "rspec", "unittest", "vitest"]
)
def test_captured_output_is_read_with_and_without_exit_code(runner):
    lines = (
        (ROOT / f"tests/plugin/verification/runner_output/{runner}.jsonl")
        .read_text(encoding="utf-8")
        .splitlines()
    )
    assert lines
    for run in map(json.loads, lines):
        # Without -v, Go prints the same for a skipped test as for a passed one.
        if (run["case"], run["command"]) != ("all_skipped", "go test ./..."):
            outcomes = {parse_run_outcome(run["output"], exit_code) for exit_code in (run["exit_code"], 0)}
            assert (is_test_command(run["command"]), outcomes) == (True, {OUTCOMES_BY_CASE[run["case"]]}), run


@pytest.mark.parametrize(
    ("output", "exit_code", "expected"),
    [
        ("3 passed, 9 skipped in 0.02s", 0, "passed"),
        ("\x1b[33m9 skipped\x1b[0m in 0.02s", 0, "empty"),
        ("sss      [100%]", 0, "empty"),
        ("4 deselected in 0.01s", 5, "empty"),
        ("1 failed, 2 skipped in 0.02s", 0, "failed"),
        ("Ran 3 tests in 0.001s\n\nOK (skipped=2)", 0, "passed"),
        ("Ran 3 tests in 0.001s\n\nOK (skipped=3)", 0, "empty"),
        ("Ran 0 tests in 0.000s\n\nNO TESTS RAN", 5, "empty"),
        ("ℹ tests 2\nℹ pass 0\nℹ fail 0\nℹ skipped 2", 0, "empty"),
        ("ℹ tests 2\nℹ pass 1\nℹ fail 0\nℹ skipped 1", 0, "passed"),
        ("Test Suites: 1 passed, 1 total\nTests:       2 todo, 2 total", 0, "empty"),
        ("ok  \texample/a\t0.002s [no tests to run]", 0, "empty"),
        ("ok  \texample/a\t0.002s\n?   \texample/b\t[no test files]", 0, "passed"),
        ("test result: ok. 0 passed; 0 failed; 2 ignored", 0, "empty"),
        ("test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", 0, "passed"),
        ("2 examples, 0 failures, 2 pending", 0, "empty"),
        ("Tests run: 2, Failures: 0, Errors: 0, Skipped: 2", 0, "empty"),
        ("Tests run: 2, Failures: 1, Errors: 0, Skipped: 0", 0, "failed"),
        ("bash: pytest: command not found", 127, None),
        ("", 0, "passed"),
        ("", None, None),
    ],
)
def test_outcome_is_read_from_summary(output, exit_code, expected):
    assert parse_run_outcome(output, exit_code) == expected


@pytest.mark.parametrize(
    ("output", "exit_code", "is_missing"),
    [
        ("/usr/bin/python3: No module named pytest", 1, True),
        ("> jest\n\nsh: 1: jest: not found", 127, True),
        ("bash: line 1: .venv/bin/python: No such file or directory", 127, True),
        ('npm error Missing script: "test"', 1, True),
        ("E   ModuleNotFoundError: No module named 'shop.discount'", 2, False),
        ("bash: line 1: ./greet: No such file or directory", 127, False),
        ("/usr/bin/python3: No module named shop", 1, False),
    ],
)
def test_missing_runner_is_distinguished_from_missing_work(output, exit_code, is_missing):
    assert bool(find_missing_runner(CommandOutput(exit_code=exit_code, output=output))) == is_missing


@given(st.text(), st.integers(1, 255))
def test_nonzero_exit_code_is_never_passed(output, exit_code):
    assert parse_run_outcome(f"{output}\n3 passed", exit_code) != "passed"
