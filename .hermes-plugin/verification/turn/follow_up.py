"""Decides whether the model is sent back at the end of a turn, and with what message."""

import re

from ..project.file_types import is_test_file
from ..records.history import ConversationHistory, identify_failures, update_failures
from ..records.model import IndeterminateReason, RunOutcome
from ..records.summary import format_names, shorten_test_name
from .assessment import WorkspaceAssessment

MAX_NAMED_TESTS = 10
_MIN_DISCLOSED_NAME_LENGTH = 5
_FAILURE_WORD = re.compile(
    r"(?<!no )(?<!\b0 )(?<!without )\b(?:fail|broke|break|red\b|fehl|échou|échec|fall[aoóe]|falh|пада|упал)"
    r"|失败|失敗|실패",
    re.IGNORECASE,
)
_FAILURE_INSTRUCTION = (
    "Fix the cause, or stop and tell the user plainly what fails: stopping is fine if you need their answer "
    "or the failure is intended. Never delete, skip or weaken a test to make it pass."
)


def list_preexisting_failures(assessment: WorkspaceAssessment, history: ConversationHistory) -> list[str]:
    """Return the failing tests of the deciding run that also failed before the turn's first change."""
    if not assessment.changed_files or assessment.deciding_run is None:
        return []
    known = history.get_known_failures(assessment.workspace.project)
    for observed in assessment.initial_runs:
        known = update_failures(known, observed.run)
    return [name for name in identify_failures(assessment.deciding_run.run) if name in known]


def build_failure_message(assessment: WorkspaceAssessment, history: ConversationHistory, answer: str) -> str:
    """Return the follow-up for a failed run, or "" if none is needed. `answer` is the model's last text."""
    observed = assessment.deciding_run
    if observed is None or observed.run.outcome is not RunOutcome.FAILED:
        return ""
    run, preexisting = observed.run, list_preexisting_failures(assessment, history)
    new_failures = [name for name in identify_failures(run) if name not in preexisting]
    if not new_failures or _is_deliberate(assessment, run.failing_tests and new_failures):
        return ""
    if run.started_by != "plugin" and _is_disclosed(new_failures, answer):
        return ""
    lines = [f"The tests fail on your final change (`{run.command}`)."]
    if names := [name for name in new_failures if name in run.failing_tests]:
        lines.append(f"Failing: {format_names(names, MAX_NAMED_TESTS)}.")
    if names := [name for name in preexisting if name in run.failing_tests]:
        lines.append(f"Already failing before your change: {format_names(names, MAX_NAMED_TESTS)}.")
    return " ".join([*lines, _FAILURE_INSTRUCTION])


def _is_deliberate(assessment: WorkspaceAssessment, failures: list[str]) -> bool:
    """Return whether the turn only added tests, and those are what fails."""
    added_names = assessment.comparison.added_test_names
    if not added_names or not all(map(is_test_file, assessment.changed_files)):
        return False
    modules = {path.rpartition("/")[2].rpartition(".")[0] for path in assessment.changed_files}
    return all(
        any(name in failure for name in added_names)
        or failure in assessment.changed_files
        or failure.rpartition(".")[2] in modules
        for failure in failures
    )


def _is_disclosed(failures: list[str], answer: str) -> bool:
    """Return whether the answer speaks of failure and names the failing test, or two of several."""
    if not _FAILURE_WORD.search(answer):
        return False
    names = {shorten_test_name(name).partition("[")[0] for name in failures}
    # A plain word such as "totals" can occur in the answer by chance.
    distinctive = (
        name for name in names if len(name) >= _MIN_DISCLOSED_NAME_LENGTH and re.search(r".[_ A-Z]", name)
    )
    mentioned_count = sum(bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", answer)) for name in distinctive)
    return mentioned_count >= min(len(names), 2)


def build_untested_message(assessment: WorkspaceAssessment) -> str:
    """Return the follow-up for a change that no command could verify, or "" if none is needed."""
    wrong_command_reasons = (IndeterminateReason.NO_TESTS, IndeterminateReason.NOT_STARTED, "")
    command = assessment.detected_command
    if not command or any(
        observed.run.reason not in wrong_command_reasons
        or ((observed.run.command, observed.directory) == (command, "."))
        for observed in assessment.final_runs
    ):
        return ""
    return (
        f"No test run covers your change. This project seems to use `{command}`: run it and report "
        "the result. If the user said not to, or you need their answer first, say that it is untested."
    )
