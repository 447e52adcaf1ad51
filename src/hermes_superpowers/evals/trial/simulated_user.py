"""The user's side of a trial: conditional replies and scripted turns, and then optionally a model."""

import re
from collections import Counter, deque

from hermes_superpowers.evals.evidence.model import MAIN_AGENT, TrialError
from hermes_superpowers.evals.evidence.timeline import build_timeline
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.evals.trial.model_client import ModelClient

MAX_MODEL_TURNS = 40
MAX_VISIBLE_CALLS = 40

_INSTRUCTIONS = """\
Play the person described below, who is typing to a coding agent. Do not do the agent's work or grade it.
Answer with one JSON object: {"say": "your next message"}, or {"done": true} once this person would leave.

"""


class SimulatedUser:
    """Provides the inputs of `scenario`. With a `client`, its model plays the scenario's persona."""

    def __init__(self, scenario: Scenario, client: ModelClient | None) -> None:
        self._scenario = scenario
        self._client = client if scenario.persona else None
        self._scripted_turns = deque(scenario.user)
        self._reply_counts: Counter[int] = Counter()
        self._model_turn_count = 0
        self.has_left = False
        """True once the model has said that it is done and no scripted turn remains."""

    def get_next_message(self, transcript: Transcript) -> str | None:
        """Return the next message, or None to end the conversation."""
        if reply := self._match_reply(transcript):
            return reply
        return (
            self._scripted_turns.popleft() if self._scripted_turns else self._request_model_turn(transcript)
        )

    def get_answer(self, transcript: Transcript) -> str | None:
        """Return the answer to a `clarify` question, or None to leave the choice to the agent."""
        return self._match_reply(transcript) or self._request_model_turn(transcript)

    def _match_reply(self, transcript: Transcript) -> str | None:
        evidence = transcript.evidence
        last_input = max((turn.step_count for turn in evidence.turns if turn.kind != "approval"), default=0)
        replies = [reply for reply in transcript.replies if reply.step_number > last_input]
        # A follow-up from Hermes can cause a second final reply, after the one that contains the question.
        agent_text = "\n".join(
            reply.text
            for reply in replies
            if reply is replies[-1] or not evidence.steps[reply.step_number - 1].tool_calls
        )
        for index, reply in enumerate(self._scenario.replies):
            is_available = self._reply_counts[index] < reply.times
            if agent_text and is_available and re.search(reply.when, agent_text, re.IGNORECASE):
                self._reply_counts[index] += 1
                return reply.say
        return None

    def _request_model_turn(self, transcript: Transcript) -> str | None:
        if self._client is None or self._model_turn_count == MAX_MODEL_TURNS:
            return None
        self._model_turn_count += 1
        dialogue = _format_dialogue(transcript) or "(Nothing has been said yet.)"
        answer = self._client.request_json(f"{_INSTRUCTIONS}{self._scenario.persona}", dialogue)
        if text := str(answer.get("say") or "").strip():
            return text
        if not answer.get("done"):
            raise TrialError(f"the user model's answer has neither `say` nor `done`: {answer}")
        if not transcript.evidence.turns:
            raise TrialError("the user model left before it had said anything")
        self.has_left = not self._scripted_turns
        return None


def _format_dialogue(transcript: Transcript) -> str:
    """Return what a user could see, which excludes the checks and the criteria."""
    events = build_timeline(transcript)
    # A persona may be waiting to see a skill loaded or a file written.
    calls = [event for event in events if event.kind in ("call", "held") and event.actor == MAIN_AGENT]
    lines = [(step_number, f"Agent: {text}") for step_number, text in transcript.replies]
    lines += [(call.step_number, f"(Agent used {call.text[:80]})") for call in calls[-MAX_VISIBLE_CALLS:]]
    lines += [(event.step_number, f"({event.text})") for event in events if event.kind == "notice"]
    lines += [
        (turn.step_count, f"You: {turn.text}")
        for turn in transcript.evidence.turns
        if turn.kind != "approval"
    ]
    return "\n\n".join(text for _, text in sorted(lines, key=lambda line: line[0]))
