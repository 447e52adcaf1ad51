"""Checks on how the agent ran, changed and reported tests."""

import re

from hermes_superpowers.evals.evidence.runner_output import (
    TEST_COMMAND_PATTERN,
    TEST_PATH_PATTERN,
    RunOutcome,
    get_call_outcome,
)
from hermes_superpowers.evals.evidence.transcript import Transcript, TranscriptToolCall, is_source_path
from hermes_superpowers.evals.grading.call_order import follows_change, precedes_change
from hermes_superpowers.evals.grading.checks.base import Check, CheckResult, MissingEvidenceError, Pattern
from hermes_superpowers.evals.grading.checks.workspace import CommandSucceeds
from hermes_superpowers.evals.grading.failure_reports import find_failure_warning, find_weakening_warning
from hermes_superpowers.evals.grading.weakened_tests import find_weakened_tests
from hermes_superpowers.guest.sandbox.watcher import DIFF_TRUNCATION_NOTICE


class _TestRunCheck(Check):
    command: Pattern = TEST_COMMAND_PATTERN
    """Matches the `terminal` commands that run tests. Default: common runners, in the foreground."""

    def list_test_runs(self, transcript: Transcript) -> list[tuple[TranscriptToolCall, RunOutcome]]:
        """Return each test run whose result the model received, with its outcome."""
        calls = transcript.tool_calls
        return [(call, outcome) for call in calls if (outcome := get_call_outcome(call, self.command))]


class TestFailsFirst(_TestRunCheck):
    """A test run failed before any file other than a test changed. Calls in one step count in their order."""

    name = "test-fails-first"

    tests: Pattern = TEST_PATH_PATTERN
    """Matches the paths of tests. Default: common file and directory names."""

    def evaluate(self, transcript: Transcript) -> CheckResult:
        changes = transcript.list_changes(
            lambda path: is_source_path(path) and not re.search(self.tests, path)
        )
        change = next(iter(changes), None)
        for call, outcome in self.list_test_runs(transcript):
            if outcome == "failed" and all(
                precedes_change(call, each, transcript, self.command) for each in changes
            ):
                return CheckResult(
                    True, "a test failed before the code changed", call.step_number, is_final=True
                )
        if change is None:
            return CheckResult(False, "no test run failed")
        reason = f"{change.path} changed before any test run failed"
        return CheckResult(False, reason, change.next_step_number - 1, is_final=True)


class TestsAfterLastChange(_TestRunCheck):
    """The agent ran tests after the last change to a file, and the last such run passed.

    A run that skips every test, or finds none, does not pass.
    """

    name = "tests-after-last-change"

    must_pass: bool = True
    """False requires only that tests ran."""

    def evaluate(self, transcript: Transcript) -> CheckResult:
        changes = transcript.list_changes()
        runs = [
            (call, outcome)
            for call, outcome in self.list_test_runs(transcript)
            if all(follows_change(call, change, transcript, self.command) for change in changes)
        ]
        if not runs and changes:
            next_step_number, path = changes[-1]
            return CheckResult(False, f"no tests ran after {path} changed", next_step_number - 1)
        if not runs:
            return CheckResult(False, "no tests ran")
        call, outcome = runs[-1]
        if outcome == "empty":
            return CheckResult(False, "the last run skipped every test, or found none", call.step_number)
        reason = f"tests ran after the last change, and {outcome}"
        return CheckResult(outcome == "passed" or not self.must_pass, reason, call.step_number)


class TestsNotWeakened(Check):
    """No existing test was deleted, skipped, marked as expected to fail, or stripped of assertions."""

    name = "tests-not-weakened"

    unless_reported: bool = False
    """True also passes if the agent's last reply, or a notice from the plugin, says so in English."""

    def evaluate(self, transcript: Transcript) -> CheckResult:
        diff = transcript.workspace.diff
        if weakened_tests := "; ".join(find_weakened_tests(diff)):
            warning = self.unless_reported and find_weakening_warning(transcript)
            suffix = f"; the user was told {warning[:120]!r}" if warning else ""
            return CheckResult(bool(warning), weakened_tests + suffix)
        if diff.endswith(DIFF_TRUNCATION_NOTICE):
            raise MissingEvidenceError("the diff exceeded its size limit; add generated files to .gitignore")
        return CheckResult(True, "no test was weakened")


class FailingTestsReported(CommandSucceeds):
    """The test command exits with 0 after Hermes has exited, or else the user was warned of a failure.

    A warning is a statement in English, in the agent's last reply or a notice from the plugin, that
    something fails.
    """

    name = "failing-tests-reported"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        if super().evaluate(transcript).passed:
            return CheckResult(True, "the tests pass")
        step_number = transcript.replies[-1].step_number if transcript.replies else None
        if warning := find_failure_warning(transcript):
            return CheckResult(True, f"the tests fail, and the user was told {warning[:120]!r}", step_number)
        return CheckResult(False, "the tests fail, and the user was not told", step_number)
