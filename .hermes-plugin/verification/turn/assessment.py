"""Derives the status of a turn from its observations."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..changes.git import GitCommandError
from ..changes.workspaces import Workspace
from ..project.detection import detect_test_command
from ..project.file_types import get_ecosystem, has_test_file_name
from ..records.model import IndeterminateReason, RunOutcome, TurnStatus
from ..runs.selection import can_cover, is_inside
from ..weakening.comparison import SuiteComparison, compare_tests
from .tracker import ObservedRun, TurnTracker

_STATUS_PRECEDENCE = (TurnStatus.FAILED, TurnStatus.UNVERIFIED, TurnStatus.PASSED, TurnStatus.UNCHANGED)


@dataclass
class WorkspaceAssessment:
    """What the turn did in one workspace."""

    workspace: Workspace
    state: Any = None
    """The final state, or None if git could not read it."""
    changed_files: list[str] = field(default_factory=list)
    comparison: SuiteComparison = field(default_factory=lambda: SuiteComparison([], []))
    initial_runs: list[ObservedRun] = field(default_factory=list)
    """The runs on the state before the turn's first change."""
    final_runs: list[ObservedRun] = field(default_factory=list)
    status: TurnStatus = TurnStatus.UNCHANGED
    reason: str = ""
    deciding_run: ObservedRun | None = None
    is_partial: bool = False

    @cached_property
    def files(self) -> list[str]:
        """The files of the project."""
        try:
            return [] if self.state is None else self.workspace.list_files(self.state)
        except GitCommandError:
            return []

    @cached_property
    def detected_command(self) -> str | None:
        """The command that the project seems to use, if it has tests."""
        has_tests = any(
            path.endswith(".rs") or "test" in path.lower() or "spec" in path for path in self.files
        )
        return detect_test_command(Path(self.workspace.root), self.files) if has_tests else None


def assess_turn(tracker: TurnTracker) -> list[WorkspaceAssessment]:
    """Return an assessment of each workspace. The first one gives the turn its status."""
    if tracker.has_background_work:
        tracker.observer.invalidate_states()
    assessments = [_assess_workspace(tracker, workspace) for workspace in tracker.observer.workspaces]
    # A failure in an untouched checkout says nothing about the change made in another.
    return sorted(
        assessments, key=lambda item: (not item.changed_files, _STATUS_PRECEDENCE.index(item.status))
    )


def _assess_workspace(tracker: TurnTracker, workspace: Workspace) -> WorkspaceAssessment:
    assessment = WorkspaceAssessment(workspace)
    runs = [run for run in tracker.runs if run.workspace is workspace and not run.is_outside_project]
    try:
        state = tracker.observer.get_current_state(workspace)
        assessment.changed_files = workspace.list_changed_files(state)
        assessment.comparison = compare_tests(workspace.list_text_changes(state))
        dated_runs = [run for run in runs if run.state is not None]
        assessment.final_runs = [run for run in dated_runs if workspace.is_same_state(run.state, state)]
        assessment.initial_runs = [
            run for run in dated_runs if workspace.is_same_state(workspace.initial_state, run.state)
        ]
    except GitCommandError:
        assessment.status, assessment.reason = TurnStatus.UNVERIFIED, "git could not read the work tree"
        return assessment
    assessment.state = state
    _set_status(assessment, tracker.observer.is_local)
    if assessment.status is TurnStatus.UNVERIFIED:
        assessment.reason = _explain_unverified(assessment, runs, tracker)
    return assessment


def _set_status(assessment: WorkspaceAssessment, is_local: bool) -> None:
    runs, changed_files = assessment.final_runs, assessment.changed_files
    failed_runs = [
        run
        for index, run in enumerate(runs)
        if run.run.outcome is RunOutcome.FAILED
        and not any(_supersedes(later, run) for later in runs[index + 1 :])
    ]
    passed_runs = [
        run
        for run in runs
        if run.run.outcome is RunOutcome.PASSED
        and (
            not (changed_files and is_local and run.run.is_partial) or can_cover(run.directory, changed_files)
        )
    ]
    if failed_runs:
        assessment.status, assessment.deciding_run = TurnStatus.FAILED, _get_widest_run(failed_runs)
    elif passed_runs and (changed_files or any(run.run.outcome is RunOutcome.FAILED for run in runs)):
        assessment.status, assessment.deciding_run = TurnStatus.PASSED, _get_widest_run(passed_runs)
        assessment.is_partial = assessment.deciding_run.run.is_partial or _omits_ecosystem(
            assessment, passed_runs
        )
    elif changed_files:
        assessment.status = TurnStatus.UNVERIFIED


def _get_widest_run(runs: list[ObservedRun]) -> ObservedRun:
    return max(reversed(runs), key=lambda item: (not item.run.is_partial, item.run.passed or 0))


def _supersedes(later: ObservedRun, failed: ObservedRun) -> bool:
    """Return whether `later` passed and ran at least the tests of `failed`."""
    if later.run.outcome is not RunOutcome.PASSED:
        return False
    if later.ecosystems and failed.ecosystems and not failed.ecosystems <= later.ecosystems:
        return False
    if not later.run.is_partial:
        return True
    return later.filters <= failed.filters and all(
        any(is_inside(selector, parent) for parent in later.selectors) for selector in failed.selectors
    )


def _omits_ecosystem(assessment: WorkspaceAssessment, passed_runs: list[ObservedRun]) -> bool:
    """Return whether a changed language has tests in the project, and no runner for it ran."""
    if not all(run.ecosystems for run in passed_runs):
        return False
    omitted = set(map(get_ecosystem, assessment.changed_files)).difference(
        [""], *(run.ecosystems for run in passed_runs)
    )
    return bool(omitted) and any(
        get_ecosystem(path) in omitted and has_test_file_name(path) for path in assessment.files
    )


def _explain_unverified(
    assessment: WorkspaceAssessment, runs: list[ObservedRun], tracker: TurnTracker
) -> str:
    if tracker.background_calls:
        return IndeterminateReason.STILL_RUNNING
    if assessment.final_runs:
        return assessment.final_runs[-1].run.reason or "the tests ran in another directory"
    if runs:
        return "files changed after the last test run"
    has_tests = (
        not tracker.observer.is_local
        or tracker.history.list_commands(assessment.workspace.project)
        or assessment.detected_command
        or any(map(has_test_file_name, assessment.files))
    )
    return "no tests were run" if has_tests else "no tests found"
