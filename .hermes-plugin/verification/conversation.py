"""Verification of one conversation across its turns. A turn that writes nothing loads no observation code."""

import time
from collections.abc import Callable, Sequence
from threading import RLock
from typing import TYPE_CHECKING

from .records.history import ConversationHistory
from .records.model import RunOutcome, TurnRecord, TurnStatus
from .turn.restrictions import forbids_running
from .turn.settings import VerificationSettings

if TYPE_CHECKING:
    from ..gate.detection import WorkspaceContext
    from ..library.scope import Scope
    from .turn.verifier import FollowUp, TerminalAccess, TurnVerifier

SUBAGENT_TIMEOUT_SECONDS = 3600
"""A subagent that Hermes never reports as stopped is forgotten after this long."""


class ConversationVerifier:
    """The history and the current turn of a conversation and its subagents. Hold `lock` to use it."""

    def __init__(self, history: ConversationHistory) -> None:
        self.lock = RLock()
        self.history = history
        self.turn: TurnVerifier | None = None
        """Created by the turn's first tool call that can write."""
        self.follow_up: FollowUp | None = None
        """Waiting for the tool call that delivers it."""
        self._started_at: float | None = time.time()
        self._subagent_start_times: dict[str, float] = {}
        self._is_turn_carried_over = False
        self._is_forbidden_in_turn = False

    def start_turn(self, stored_history: ConversationHistory | None, user_text: str) -> None:
        """Start a turn. `stored_history` is what is on disk, which another process may have saved."""
        # A turn without user text reports a background process, which may be the pending test run.
        awaits_run = self.turn and self.turn.tracker.background_calls and not user_text
        if not (self._is_turn_carried_over or awaits_run):
            self.turn = None
            if stored_history and _get_last_start(stored_history) > _get_last_start(self.history):
                self.history = stored_history
        self._started_at, self.follow_up = time.time(), None
        self._is_forbidden_in_turn = forbids_running(user_text)
        self.history.is_running_forbidden |= self._is_forbidden_in_turn

    def get_turn(self, context: "WorkspaceContext") -> "TurnVerifier":
        """Return the verifier of the current turn, creating it for `context` if there is none."""
        if self.turn is None:
            from .turn.verifier import TurnVerifier

            self.turn = TurnVerifier(context, self.history)
        return self.turn

    def add_subagent(self, session_id: str) -> None:
        """Note that the subagent `session_id` has started."""
        self._subagent_start_times[session_id] = time.time()

    def remove_subagent(self, session_id: str) -> None:
        """Note that the subagent `session_id` has stopped."""
        self._subagent_start_times.pop(session_id, None)

    def has_running_subagents(self) -> bool:
        """Return whether a subagent may still change files."""
        oldest = time.time() - SUBAGENT_TIMEOUT_SECONDS
        return any(started_at > oldest for started_at in self._subagent_start_times.values())

    def has_failed_run(self) -> bool:
        """Return whether a test run has failed in this turn, or the previous turn ended as failed."""
        has_failed_before = any(turn.status is TurnStatus.FAILED for turn in self.history.turns[-1:])
        return has_failed_before or bool(self.turn and self.turn.tracker.has_failed_run)

    def review_answer(self, answer: str, scope: "Scope", terminal: "TerminalAccess") -> bool:
        """Rerun stale tests before the turn ends with `answer`. Returns True if `follow_up` is now set."""
        self._lift_prohibition()
        directory = scope.project.root if scope.project else scope.working_directory
        settings = VerificationSettings(str(directory), scope.test_command, scope.test_timeout_seconds)
        self.follow_up = self.turn.review_answer(answer, settings, terminal) if self.turn else None
        return self.follow_up is not None

    def _lift_prohibition(self) -> None:
        """Allow reruns again once the model runs the whole suite in a turn that did not forbid it."""
        runs = (observed.run for observed in self.turn.tracker.runs) if self.turn else ()
        if not self._is_forbidden_in_turn and any(
            run.outcome is not RunOutcome.INDETERMINATE and not run.is_partial for run in runs
        ):
            self.history.is_running_forbidden = False

    def end_turn(
        self,
        blocked_paths: Sequence[str],
        is_design_unapproved: bool,
        terminal: "TerminalAccess",
        redact: Callable[[str], str],
    ) -> TurnRecord | None:
        """Add the current turn to the history and return its record, or None if it has already ended.

        While a subagent or a delegated job runs, observation continues into the next turn.
        """
        if self._started_at is None:
            return None
        has_pending_work = self.has_running_subagents() or bool(
            self.turn and self.turn.tracker.has_delegated_job
        )
        self._lift_prohibition()
        if blocked_paths:
            self.get_turn(terminal.get_context())
        if self.turn:
            self.turn.collect_background_runs(terminal)
        record = (
            self.turn.build_record(blocked_paths, is_final=not has_pending_work)
            if self.turn
            else TurnRecord()
        )
        record.started_at, record.is_design_unapproved = self._started_at, is_design_unapproved
        self._started_at, self._is_turn_carried_over = None, has_pending_work
        if has_pending_work and self.turn:
            self.turn.tracker.has_delegated_job, self.turn.tracker.has_background_work = False, True
            if record.status is TurnStatus.UNVERIFIED:
                record.reason = "delegated work is still running"
        elif self.turn and not self.turn.tracker.background_calls:
            self.turn = None
        return self.history.add_turn(record, redact)


def _get_last_start(history: ConversationHistory) -> float:
    return history.turns[-1].started_at if history.turns else 0
