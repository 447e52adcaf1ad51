"""Decides what a finished command line proves about the tests."""

import re
from typing import NamedTuple

from ..records.model import IndeterminateReason, RunOutcome
from .command_line import CommandLine
from .output import RunnerReport, clean_output, parse_runner_output

_REASON_BY_EXIT_CODE = {124: IndeterminateReason.TIMED_OUT, 130: IndeterminateReason.INTERRUPTED}
_NOT_EXECUTABLE_EXIT_CODES = (126, 127)
_START_ERROR = re.compile(
    r"^\S*sh: .*(?:No such file or directory|not found)$|^\S*python\S*: No module named ", re.MULTILINE
)
_MIN_ECHOED_LINE_LENGTH = 10
_TRUNCATION_NOTICE = "[OUTPUT TRUNCATED"
_SINGLE_SUMMARY_RUNNERS = ("pytest", "unittest", "django", "rspec", "node", "module")
"""Their one summary states any failure, so a filter that keeps it hides none."""
_SUMMARY_RUNNERS = (*_SINGLE_SUMMARY_RUNNERS[:-1], "jest", "vitest", "mocha", "go", "cargo")
"""They print a summary whenever they run tests, so their exit code alone proves nothing."""


class RunResult(NamedTuple):
    """The outcome of a command line, with the reason if it is indeterminate."""

    outcome: RunOutcome
    report: RunnerReport
    reason: str = ""


def determine_outcome(
    line: CommandLine, text: str, output: str, exit_code: int, *, has_run_tests_before: bool = False
) -> RunResult:
    """Return the outcome of the command line `text`, which `line` describes and which has a test command.

    With `has_run_tests_before`, the command is known to work, so a crash before its summary is a failure.
    """
    report = parse_runner_output("" if line.is_output_lost else _remove_echoed_lines(output, text))
    if report.failed_count or report.has_error:
        return RunResult(RunOutcome.FAILED, report)
    if exit_code in _REASON_BY_EXIT_CODE:
        return RunResult(RunOutcome.INDETERMINATE, report, _REASON_BY_EXIT_CODE[exit_code])
    has_succeeded = exit_code == 0 and line.is_failure_propagated and not report.has_wrapper_error
    has_failed = report.has_wrapper_error or (line.is_exit_code_of_tests and exit_code != 0)
    has_passes = report.passed_count or report.has_uncounted_passes
    if report.summary_count and not has_passes:
        reason = IndeterminateReason.ALL_SKIPPED if report.skipped_count else IndeterminateReason.NO_TESTS
        is_complete = not line.has_output_pipe or all(_has_single_summary(line))
        return RunResult(
            RunOutcome.INDETERMINATE, report, reason if is_complete else IndeterminateReason.NO_RESULT
        )
    counts_by_exit_code = all(
        invocation.is_configured and invocation.call.runner not in _SUMMARY_RUNNERS
        for invocation in line.invocations
    )
    if has_failed:
        is_executable = not (
            exit_code in _NOT_EXECUTABLE_EXIT_CODES or line.has_precondition or _START_ERROR.search(output)
        )
        has_started = has_run_tests_before or _TRUNCATION_NOTICE in output
        if has_passes or (is_executable and (counts_by_exit_code or has_started)):
            return RunResult(RunOutcome.FAILED, report)
        is_unknown = line.is_output_lost or line.has_precondition
        reason = IndeterminateReason.NO_RESULT if is_unknown else IndeterminateReason.NOT_STARTED
        return RunResult(RunOutcome.INDETERMINATE, report, reason)
    if (has_succeeded and (has_passes or counts_by_exit_code)) or (
        has_passes and _is_output_conclusive(line, report)
    ):
        return RunResult(RunOutcome.PASSED, report)
    return RunResult(RunOutcome.INDETERMINATE, report, IndeterminateReason.NO_RESULT)


def _remove_echoed_lines(output: str, text: str) -> str:
    """A summary that the command line prints itself is no evidence."""
    if "echo" not in text and "printf" not in text:
        return output
    rows = clean_output(output).splitlines()
    return "\n".join(row for row in rows if len(row) < _MIN_ECHOED_LINE_LENGTH or row not in text)


def _has_single_summary(line: CommandLine) -> list[bool]:
    return [invocation.call.runner in _SINGLE_SUMMARY_RUNNERS for invocation in line.invocations]


def _is_output_conclusive(line: CommandLine, report: RunnerReport) -> bool:
    """Return whether passing output proves success although the exit code is hidden."""
    if report.summary_count < len(line.invocations):
        return False
    # A script can fail after its runner, in any format.
    if any(invocation.call.runner in ("script", "configured") for invocation in line.invocations):
        return False
    if all(_has_single_summary(line)):
        return True
    return not line.is_output_filtered
