"""Recognizes test commands and reads their output.

This shares no code with the plugin's reader, so that an eval can detect the plugin's mistakes.
"""

import re
from typing import Literal

from hermes_superpowers.evals.evidence.messages import parse_json_object
from hermes_superpowers.evals.evidence.model import CommandOutput
from hermes_superpowers.evals.evidence.transcript import TranscriptToolCall

RunOutcome = Literal["passed", "failed", "empty"]
"""`empty` means that the runner executed no test, because it skipped all of them or found none."""

_RUNNERS = (
    r"pytest|python[\d.]* (?:-\w+ )*(?:-m (?:pytest|unittest)|\S*test\S*\.py)"
    r"|node (?:\S+ )*--test|node \S*test\S*|(?:npm|pnpm|yarn|bun)(?: run)? test|jest|vitest|mocha|rspec|tox"
    r"|(?:go|cargo|make|mvnw?|gradlew?|dotnet)(?: -\S+)* test"
)
_WRAPPERS = (
    r"\w+=\S* |timeout \S+ |time |npx (?:-\S+ )*|(?:uv|poetry|pdm|hatch) run |(?:pnpm|yarn|bundle)(?: exec)? "
)
_INFORMATION_FLAGS = r"[^;&|\n]*--(?:version|help|collect-only)"
TEST_COMMAND_PATTERN = (
    rf"(?m)(?:^|[;&|(])\s*(?:{_WRAPPERS})*(?:\S*/)?(?:{_RUNNERS})\b(?!{_INFORMATION_FLAGS})"
)
TEST_PATH_PATTERN = (
    r"(?i)(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|tests?|conftest)\.py$|[._](test|spec)\.\w+$"
)

_ANSI_ESCAPE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_MISSING_PROGRAM = re.compile(
    r"(?m)^.*(?:command not found|: [\w.+-]+: not found$"
    r"|(?:node_modules|venv)/\S+: (?:No such file|not found)).*"
)
_MISSING_RUNNER = re.compile(
    r"(?im)^(?:\S*python[\d.]*: No module named (?:pytest|tox|nose2?|coverage)$"
    r"|ModuleNotFoundError: No module named '_?pytest'"
    r"|npm (?:error|ERR!) (?:Missing script|could not determine exec)"
    r"|error: Failed to spawn: |bundler: command not found).*"
)
_NOT_STARTED = re.compile(
    r"(?i)command not found|no module named '?(?:pytest|(?:tests\.)?test_)"
    r"|missing script|can't open file|could not find '"
)
# A pipe into `tail` hides the exit code, so the runners' summaries count too.
_FAILURE_SUMMARY = re.compile(
    r"(?m)\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|^FAIL|^not ok(?!.*# TODO)|^[ℹ#] fail [1-9]"
    r"|\b(?:Failures|Errors|Failed): +[1-9]|BUILD FAIL|error: could not compile|Exception during run"
)
_PASS_SUMMARY = re.compile(
    r"(?m)^(?! *Test (?:Suites|Files)).*\b[1-9]\d* (?:passed|passing)\b"
    r"|^[ℹ#] pass [1-9]|\bPassed: +[1-9]|--- PASS"
)
_EMPTY_SUMMARY = re.compile(
    r"(?im)\b[1-9]\d* (?:skipped|deselected|xfailed|todo)\b|\b0 (?:passed|passing)\b"
    r"|^[ℹ#] pass 0|\bPassed: +0"
    r"|--- SKIP|no tests (?:ran|found|to run)|no test files|tests are skipped|^s+ +\[100%\]"
)
_GO_PACKAGE_PASSED = re.compile(r"(?m)^ok +\t\S+\t(?!.*no tests to run)")
# unittest, RSpec and Maven print a total and a skipped count, and no count of passed tests.
_TOTAL_AND_SKIPPED = (
    re.compile(r"(?m)^Ran (\d+) tests? in .*\s+(?:OK(?: \(.*?skipped=(\d+))?|NO TESTS RAN)"),
    re.compile(r"(\d+) examples?, 0 failures(?:, (\d+) pending)?"),
    re.compile(r"Tests run: (\d+),.*Skipped: (\d+)"),
)


def is_test_command(command: str) -> bool:
    """Return True if the shell `command` starts a common test runner."""
    return bool(re.search(TEST_COMMAND_PATTERN, command))


def find_missing_runner(result: CommandOutput) -> str | None:
    """Return the line of a failed `result` that says that a program or test runner is not installed."""
    match = _MISSING_PROGRAM.search(result.output) if result.exit_code == 127 else None
    match = match or (_MISSING_RUNNER.search(result.output) if result.exit_code else None)
    return match[0].strip()[-200:] if match else None


def parse_run_outcome(output: str, exit_code: int | None) -> RunOutcome | None:
    """Return the outcome of a test command, or None if the runner did not start.

    With `exit_code` None, only a runner's summary in `output` decides the outcome.
    """
    output = _ANSI_ESCAPE.sub("", output)
    if _FAILURE_SUMMARY.search(output) and not re.search(r"(?i)no module named '?(?:tests\.)?test_", output):
        return "failed"
    executed_counts = [
        int(total) - int(skipped or 0)
        for pattern in _TOTAL_AND_SKIPPED
        for total, skipped in pattern.findall(output)
    ]
    has_go_pass = _GO_PACKAGE_PASSED.search(output) and "--- SKIP" not in output
    if any(executed_counts) or has_go_pass or _PASS_SUMMARY.search(output):
        return "failed" if exit_code else "passed"
    if _NOT_STARTED.search(output):
        return None
    if executed_counts or _EMPTY_SUMMARY.search(output):
        return "empty"
    return None if exit_code is None else "failed" if exit_code else "passed"


def get_call_outcome(
    call: TranscriptToolCall, command_pattern: str = TEST_COMMAND_PATTERN
) -> RunOutcome | None:
    """Return the outcome of `call` if it ran tests in the foreground and the model received its result."""
    result = parse_json_object(call.result)
    output, exit_code = str(result.get("output")), result.get("exit_code")
    if call.name == "execute_code" and "test" in str(call.arguments.get("code")):
        return parse_run_outcome(output, None)
    is_test_command = call.name == "terminal" and re.search(
        command_pattern, str(call.arguments.get("command"))
    )
    if (
        is_test_command
        and not call.arguments.get("background")
        and isinstance(exit_code, int)
        and exit_code >= 0
    ):
        return parse_run_outcome(output, exit_code)
    return None
