"""Alternates between Hermes and the simulated user until the conversation ends."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hermes_superpowers.evals.evidence.model import AUXILIARY_AGENT, MAIN_AGENT, TrialError, UserTurn
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.trial.recorder import ConversationRecorder
from hermes_superpowers.evals.trial.relay import ModelRelay, Termination
from hermes_superpowers.evals.trial.simulated_user import SimulatedUser
from hermes_superpowers.guest.sandbox.rpc import RpcError
from hermes_superpowers.guest.sandbox.screen import ReplState
lazy from hermes_superpowers.guest.sandbox.repl import POLL_SECONDS

DEFAULT_ANSWER = "Use your best judgement."
IDLE_CONFIRMATION_SECONDS = 2
"""How long the prompt must stay idle when the requests do not show that the turn has ended."""
BACKGROUND_TIMEOUT_SECONDS = 60
"""How long to wait for a background command, which may be a server that never ends."""
FIRST_REQUEST_TIMEOUT_SECONDS = 60
"""How long Hermes may stay idle after a message without calling the model."""
UNKNOWN_SCREEN_TIMEOUT_SECONDS = 8
BLANK_SCREEN_TIMEOUT_SECONDS = 60
MAX_REJECTED_INPUTS = 4
"""The number of consecutive inputs that Hermes may ignore before the trial ends."""

_MIN_ACTIVE_CPU_SECONDS = 0.2


class ConversationResult(NamedTuple):
    """How a conversation ended. The recorder has its content."""

    termination: Termination
    screen: str


@dataclass
class ConversationLoop:
    """One conversation between the REPL in `sandbox` and `user`."""

    sandbox: Sandbox
    recorder: ConversationRecorder
    relay: ModelRelay
    user: SimulatedUser
    allows_approvals: bool
    timeout_seconds: float
    _screen: str = field(default="", init=False)
    _has_started: bool = field(default=False, init=False)

    def run(self) -> ConversationResult:
        """Converse until the user leaves, the relay stops or something fails. This raises no TrialError."""
        termination = Termination("finished")
        try:
            self._take_turns(deadline=time.monotonic() + self.timeout_seconds)
        except TrialError as error:
            termination = Termination(error.end_reason, str(error))
        except RpcError as error:
            termination = Termination("error", str(error))
        termination = self.relay.stop(termination)
        with suppress(RpcError):
            self.recorder.record_scrollback(self.sandbox.capture_scrollback())
        return ConversationResult(termination, self._screen)

    def _take_turns(self, deadline: float) -> None:
        unsent_message: str | None = None
        rejected_count = 0
        while state := self._wait_for_input_state(deadline):
            self.recorder.record_scrollback(self.sandbox.capture_scrollback())
            transcript = Transcript(self.recorder.get_evidence())
            if state == "approval":
                decision = "allow" if self.allows_approvals else "deny"
                is_accepted = self._send_input(
                    "approval", decision, self.sandbox.answer_approval, self.allows_approvals
                )
            elif state == "secret":
                is_accepted = self.sandbox.decline_secret()
            elif state in ("choice", "question"):
                answer = self.user.get_answer(transcript) or (DEFAULT_ANSWER if state == "question" else None)
                if self.user.has_left:
                    return
                text = answer or "(the first choice)"
                is_accepted = self._send_input("answer", text, self.sandbox.answer_question, answer)
            elif message := unsent_message or self.user.get_next_message(transcript):
                is_accepted = self._send_input("message", message, self.sandbox.submit_message, message)
                unsent_message = None if is_accepted else message
            else:
                return
            rejected_count = 0 if is_accepted else rejected_count + 1
            if rejected_count == MAX_REJECTED_INPUTS:
                raise TrialError("Hermes did not accept the lab's input; see its last screen")

    def _send_input[Value](
        self,
        kind: Literal["message", "answer", "approval"],
        text: str,
        send: Callable[[Value], bool],
        value: Value,
    ) -> bool:
        self.recorder.record_turn(UserTurn(step_count=self.recorder.step_count, kind=kind, text=text))
        is_accepted = send(value)
        if not is_accepted:
            self.recorder.retract_turn()
        return is_accepted

    def _wait_for_input_state(self, deadline: float) -> ReplState | None:
        """Return the state in which Hermes next waits for the user, or None if the relay has stopped."""
        idle_since = None
        while True:
            # The screen rarely changes during a model request, so it is polled less often.
            is_stopped = self.relay.wait_for_stop(POLL_SECONDS * (4 if self.relay.has_pending_request else 1))
            is_working = self.relay.has_pending_request or self.relay.background.has_pending_delegation
            step_count = self.recorder.step_count
            state, self._screen = self.sandbox.capture_screen()
            if is_stopped:
                return None
            if state == "unknown":
                state = self._wait_for_known_state(deadline)
            self._has_started = True
            now = time.monotonic()
            if state == "exited":
                raise TrialError("Hermes exited; see its last screen")
            if now > deadline:
                raise TrialError(
                    f"Hermes was still busy after {self.timeout_seconds:g} s; see its last screen"
                )
            if state not in ("idle", "busy"):
                return state
            if state == "busy" or is_working or step_count != self.recorder.step_count:
                idle_since = None
            elif self._has_turn_ended(now - (idle_since := idle_since or now)):
                return state

    def _wait_for_known_state(self, deadline: float) -> ReplState:
        """Wait out the startup or a redraw. Raise TrialError if the screen stays unrecognized."""
        since, cpu_seconds = time.monotonic(), 0.0
        next_cpu_sample = since + 1
        while (now := time.monotonic()) <= deadline and not self.relay.wait_for_stop(POLL_SECONDS):
            previous_screen = self._screen
            state, self._screen = self.sandbox.capture_screen()
            if state != "unknown":
                return state
            # A startup on a loaded machine is slow, but unlike a dialog it prints text or uses CPU time.
            if not self._has_started and _strip_timers(self._screen) != _strip_timers(previous_screen):
                since = now
            if not self._has_started and now > next_cpu_sample:
                next_cpu_sample, new_cpu_seconds = now + 1, self.sandbox.measure_cpu_seconds()
                if abs(new_cpu_seconds - cpu_seconds) > _MIN_ACTIVE_CPU_SECONDS:
                    since, cpu_seconds = now, new_cpu_seconds
            if now - since > (
                UNKNOWN_SCREEN_TIMEOUT_SECONDS if self._screen.strip() else BLANK_SCREEN_TIMEOUT_SECONDS
            ):
                raise TrialError(
                    "Hermes shows a dialog or screen that the lab does not know; see its last screen"
                )
        return "busy"

    def _has_turn_ended(self, idle_seconds: float) -> bool:
        """The screen lags behind Hermes, so an idle prompt must agree with the recorded requests."""
        evidence = self.recorder.get_evidence()
        message = next((turn for turn in reversed(evidence.turns) if turn.kind == "message"), None)
        if message is None:
            return True
        steps = evidence.steps[message.step_count :]
        last_steps = {step.agent: step for step in steps if step.agent != AUXILIARY_AGENT}
        main_step = last_steps.get(MAIN_AGENT)
        if main_step is None and not message.text.startswith("/"):
            if idle_seconds > FIRST_REQUEST_TIMEOUT_SECONDS:
                raise TrialError("Hermes did not call the model; see its last screen")
            return False
        has_final_reply = main_step and main_step.text and not main_step.tool_calls
        if not has_final_reply and idle_seconds < IDLE_CONFIRMATION_SECONDS:
            return False
        for step in last_steps.values():
            if step.error:
                raise TrialError(step.error, "provider error")
        if self.relay.background.has_pending_command and idle_seconds < BACKGROUND_TIMEOUT_SECONDS:
            return False
        self.relay.background.abandon_commands()
        return True


def _strip_timers(screen: str) -> str:
    """Return only the letters of `screen`, so that a countdown or a spinner is not a change."""
    return re.sub(r"[\W\d]", "", screen)
