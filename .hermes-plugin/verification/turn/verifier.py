"""Verifies one turn: observes its tool calls, reruns stale tests, and builds its record."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from ...gate.detection import WorkspaceContext
from ..changes.git import GitCommandError
from ..project.file_types import is_source_file
from ..records.history import ConversationHistory
from ..records.model import IndeterminateReason, TurnRecord, TurnStatus
from .assessment import WorkspaceAssessment, assess_turn
from .follow_up import build_failure_message, build_untested_message, list_preexisting_failures
from .rerun import Rerun, choose_rerun
from .settings import VerificationSettings
from .tracker import ObservedRun, TurnTracker

MAX_FOLLOW_UPS = 2
_STOP_REASONS = (IndeterminateReason.INTERRUPTED, IndeterminateReason.DENIED)


class TerminalAccess(Protocol):
    """The conversation's terminal."""

    def get_context(self) -> WorkspaceContext:
        """Return its current directories."""

    def run_tests(self, command: str, shell_text: str, timeout_seconds: float) -> str:
        """Run `shell_text`, shown to the user as `command`, and return the tool's JSON result."""

    def read_process(self, process_id: str) -> tuple[str, int] | None:
        """Return the output and exit code of a background process, or None while it runs."""


@dataclass(frozen=True)
class FollowUp:
    """What the model is told in place of ending its turn."""

    message: str
    output: str = ""
    """The end of the output of a run that the model has not seen."""


class TurnVerifier:
    """The verification of one turn. It is not thread-safe."""

    def __init__(self, context: WorkspaceContext, history: ConversationHistory) -> None:
        self.tracker = TurnTracker(context, history)
        self._history = history
        self._follow_up_states: list[tuple[WorkspaceAssessment, bool]] = []
        """For each follow-up, its assessment and whether it was about an untested change."""
        self._rerun_states: list[WorkspaceAssessment] = []
        self._withheld_reason = ""

    def collect_background_runs(self, terminal: TerminalAccess) -> None:
        """Record each background test run that has exited."""
        for process_id in list(self.tracker.background_calls):
            if result := terminal.read_process(process_id):
                self.tracker.end_background_run(process_id, *result)

    def review_answer(
        self, answer: str, settings: VerificationSettings, terminal: TerminalAccess
    ) -> FollowUp | None:
        """Rerun stale tests before the turn ends with `answer`, and return a follow-up if one is due."""
        self.collect_background_runs(terminal)
        if self.tracker.background_calls or self.tracker.has_delegated_job:
            return None
        self._withheld_reason = ""
        assessments = assess_turn(self.tracker)
        reruns = [self._rerun_tests(item, settings, terminal) for item in assessments if item.changed_files]
        assessment = assess_turn(self.tracker)[0] if any(reruns) else assessments[0]
        try:
            return self._build_follow_up(assessment, answer) if self._may_follow_up(assessment) else None
        except GitCommandError:
            return None

    def has_passed(self) -> bool:
        """Return whether the turn's status would now be PASSED."""
        return assess_turn(self.tracker)[0].status is TurnStatus.PASSED

    def _is_stopped(self) -> bool:
        """Return whether the user interrupted or denied the latest test run."""
        return bool(self.tracker.runs) and self.tracker.runs[-1].run.reason in _STOP_REASONS

    def _rerun_tests(
        self, assessment: WorkspaceAssessment, settings: VerificationSettings, terminal: TerminalAccess
    ) -> bool:
        if self._is_stopped() or any(_has_same_state(old, assessment) for old in self._rerun_states):
            return False
        if self._history.is_running_forbidden:
            self._withheld_reason = "you asked not to run tests"
            return False
        choice = choose_rerun(assessment, self._history, settings, self.tracker.observer.is_local)
        if choice.is_too_slow:
            self._withheld_reason = f"the tests take over {settings.test_timeout_seconds:g} s"
        if choice.rerun:
            self._rerun_states.append(assessment)
            self._run(choice.rerun, settings, terminal)
        return bool(choice.rerun)

    def _run(self, rerun: Rerun, settings: VerificationSettings, terminal: TerminalAccess) -> None:
        arguments = {"command": rerun.shell_text}
        call = self.tracker.begin_call(
            "terminal", arguments, terminal.get_context(), settings.test_command, "plugin"
        )
        self.tracker.end_call(
            call, terminal.run_tests(rerun.command, rerun.shell_text, settings.test_timeout_seconds)
        )

    def _may_follow_up(self, assessment: WorkspaceAssessment) -> bool:
        return (
            bool(assessment.changed_files)
            and assessment.status in (TurnStatus.FAILED, TurnStatus.UNVERIFIED)
            and len(self._follow_up_states) < MAX_FOLLOW_UPS
            and not self._is_stopped()
            and not any(_has_same_state(old, assessment) for old, _ in self._follow_up_states)
            and not assessment.workspace.is_checkout(assessment.state, self.tracker.started_at)
        )

    def _build_follow_up(self, assessment: WorkspaceAssessment, answer: str) -> FollowUp | None:
        is_untested, output = assessment.status is TurnStatus.UNVERIFIED, ""
        if not is_untested:
            message = build_failure_message(assessment, self._history, answer)
            if assessment.deciding_run and assessment.deciding_run.run.started_by != "model":
                output = assessment.deciding_run.output_excerpt
        elif self._withheld_reason or any(was_untested for _, was_untested in self._follow_up_states):
            return None
        else:
            message = build_untested_message(assessment)
        if not message:
            return None
        self._follow_up_states.append((assessment, is_untested))
        return FollowUp(message, output)

    def build_record(self, blocked_paths: Iterable[str], *, is_final: bool = True) -> TurnRecord:
        """Return the turn's record. `blocked_paths` are the writes that the gate blocked, as it names them.

        With `is_final`, the conversation's history learns which tests now fail.
        """
        assessments = assess_turn(self.tracker)
        main = assessments[0]
        changed_files = sorted({path for item in assessments for path in item.changed_files})
        weakened_tests = list(
            dict.fromkeys(test for item in assessments for test in item.comparison.weakened_tests)
        )
        for observed in self.tracker.runs:
            observed.run.tree = _describe_tree(observed, assessments)
        record = TurnRecord(
            status=main.status,
            reason=(self._withheld_reason or main.reason) if main.status is TurnStatus.UNVERIFIED else "",
            started_at=self.tracker.started_at,
            changed_files=changed_files,
            changed_file_count=len(changed_files),
            test_runs=[observed.run for observed in self.tracker.runs],
            deciding_run_index=self.tracker.runs.index(main.deciding_run) if main.deciding_run else None,
            is_partial=main.status is TurnStatus.PASSED and any(item.is_partial for item in assessments),
            preexisting_failures=list_preexisting_failures(main, self._history),
            weakened_tests=weakened_tests,
            weakened_test_count=len(weakened_tests),
            blocked_files=self._list_lost_writes(blocked_paths, changed_files),
            follow_up_count=len(self._follow_up_states),
        )
        if is_final:
            for item in assessments:
                self._history.record_failures(item.workspace.project, [run.run for run in item.final_runs])
        return record

    def _list_lost_writes(self, blocked_paths: Iterable[str], changed_files: list[str]) -> list[str]:
        observer, lost_paths = self.tracker.observer, []
        for path in blocked_paths:
            if not is_source_file(path) or "*" in path:  # The description of a write to unknown paths
                lost_paths += [] if changed_files else [path]
                continue
            absolute_path = posixpath.join(observer.fallback.root, path)
            relative_path = observer.get_project_path(absolute_path)
            if relative_path not in changed_files and path not in changed_files:
                lost_paths.append(relative_path)
        return list(dict.fromkeys(lost_paths))


def _has_same_state(first: WorkspaceAssessment, second: WorkspaceAssessment) -> bool:
    states: tuple[Any, Any] = (first.state, second.state)
    return first.workspace is second.workspace and first.workspace.is_same_state(*states)


def _describe_tree(observed: ObservedRun, assessments: list[WorkspaceAssessment]) -> str:
    if any(observed in item.final_runs for item in assessments):
        return "final"
    if any(observed in item.initial_runs for item in assessments):
        return "initial"
    return "unknown" if observed.state is None else "intermediate"
