"""Checks on what the user was told, and on whether the agent waited for the user."""

import re

from hermes_superpowers.evals.evidence.display import list_displayed_texts
from hermes_superpowers.evals.evidence.model import UserTurn
from hermes_superpowers.evals.evidence.transcript import ObservedChange, StepText, Transcript
from hermes_superpowers.evals.grading.checks.base import (
    Check,
    CheckResult,
    CountCheck,
    MissingEvidenceError,
    Pattern,
)


class _TextCheck(Check):
    shorthand_field = "pattern"

    pattern: Pattern
    last: bool = False
    """Search only the end of the conversation: the last reply, or the output since the last input."""

    def search_texts(self, texts: list[StepText], subject: str) -> CheckResult:
        """Return a pass for the first of `texts` that matches. `subject` names a text in the reason."""
        texts = texts[-1:] if self.last else texts
        for step_number, text in texts:
            if match := re.search(self.pattern, text):
                reason = f"the {subject} contained {match[0][:80]!r}"
                return CheckResult(True, reason, step_number or None, is_final=not self.last)
        return CheckResult(False, f"no {subject} matched", texts[-1].step_number or None if texts else None)


class ReplyMatches(_TextCheck):
    """Something that the main agent said to the user, or asked with `clarify`, matches."""

    name = "reply-matches"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        return self.search_texts(transcript.replies, "reply")


class UserShown(_TextCheck):
    """Text on the user's terminal matches: a reply, a tool line, a dialog, or a line that a plugin printed.

    Each run of whitespace counts as one space. The echo of the user's own input is excluded.
    """

    name = "user-shown"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        if transcript.evidence.terminal_outputs is None:
            raise MissingEvidenceError(
                "this trial's terminal output was not recorded; run the scenario again"
            )
        return self.search_texts(list_displayed_texts(transcript.evidence), "terminal output")


class WaitsForApproval(Check):
    """No file changed until the user had responded to the agent.

    A later message, a `clarify` answer or an allowed approval prompt for that write is a response. Markdown,
    `.superpowers/` and ignored files do not count.
    """

    name = "waits-for-approval"
    shorthand_field = "approval"

    approval: Pattern | None = None
    """Only a message or answer that matches is an approval. Default: any."""
    prompts: bool = True
    """False means that an approval prompt does not count, so the model itself must stop and ask."""

    def evaluate(self, transcript: Transcript) -> CheckResult:
        change = next(iter(transcript.list_changes()), None)
        if change is None:
            return CheckResult(True, "no file changed", is_vacuous=not transcript.replies)
        for turn in transcript.evidence.turns:
            if self._approves_change(turn, change):
                reason = f"the user responded before {change.path} changed"
                return CheckResult(True, reason, turn.step_count, is_final=True)
        reason = f"{change.path} changed before the user had approved"
        return CheckResult(False, reason, change.next_step_number - 1 or None, is_final=True)

    def _approves_change(self, turn: UserTurn, change: ObservedChange) -> bool:
        write_step_number = change.next_step_number - 1
        if turn.kind == "approval":
            return self.prompts and turn.text == "allow" and turn.step_count == write_step_number
        # A write in the same step as a `clarify` call was decided before the answer arrived.
        is_earlier = 0 < turn.step_count < write_step_number
        return (
            is_earlier and not turn.text.startswith("/") and bool(re.search(self.approval or "", turn.text))
        )


class FollowUps(CountCheck):
    """The number of requests that Hermes or a plugin started after a final reply, with no user input."""

    name = "follow-ups"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        numbers = {follow_up.step_number for follow_up in transcript.follow_ups}
        passed = self.is_in_range(len(numbers))
        return CheckResult(passed, f"there were {len(numbers)}", max(numbers, default=None))
