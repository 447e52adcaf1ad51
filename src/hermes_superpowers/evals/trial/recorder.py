"""The single writer of a conversation's record. The RPC threads and the main thread all call it."""

import itertools
import json
import threading
import time
from collections.abc import Mapping, Sequence

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.evals.evidence.messages import get_subagent_task
from hermes_superpowers.evals.evidence.model import (
    AUXILIARY_AGENT,
    MAIN_AGENT,
    Evidence,
    TerminalOutput,
    TrialStep,
    UserTurn,
)

MAX_TERMINAL_OUTPUT_CHARS = 100_000
"""The limit on one stored terminal output. Its end is kept."""


class _InternedList[Item]:
    """A list that stores each distinct JSON value once."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self._indexes: dict[str, int] = {}

    def add(self, item: Item) -> int:
        index = self._indexes.setdefault(json.dumps(item), len(self.items))
        if index == len(self.items):
            self.items.append(item)
        return index


class ConversationRecorder:
    """Records requests, replies, user input and terminal output. `skills` has each skill's body."""

    def __init__(self, skills: Mapping[str, str]) -> None:
        self._skills = dict(skills)
        self._lock = threading.Lock()
        self._messages = _InternedList[JsonObject]()
        self._toolsets = _InternedList[list[JsonObject]]()
        self._steps: list[TrialStep] = []
        self._turns: list[UserTurn] = []
        self._terminal_outputs: list[TerminalOutput] = []
        self._scrollback_lines: list[str] = []
        self._subagent_tasks: list[tuple[str, int]] = []
        """The task and the first step number of each subagent."""

    @property
    def step_count(self) -> int:
        return len(self._steps)

    def record_request(self, request: JsonObject, changed_paths: Sequence[str]) -> int:
        """Record the chat `request` and the files that changed before it, and return its step number."""
        with self._lock:
            step = TrialStep(
                number=len(self._steps) + 1,
                agent=self._identify_agent(request),
                timestamp=time.time(),
                message_indexes=[self._messages.add(message) for message in request["messages"]],
                toolset_index=self._toolsets.add(request.get("tools") or []),
                options={key: value for key, value in request.items() if key not in ("messages", "tools")},
                changed_paths=list(changed_paths),
            )
            self._steps.append(step)
            return step.number

    def record_reply(self, step_number: int, completion: JsonObject) -> None:
        """Record the Chat Completions response `completion` for `step_number`."""
        self._update_step(
            step_number, reply=completion["choices"][0]["message"], usage=completion.get("usage") or {}
        )

    def record_error(self, step_number: int, message: str) -> None:
        """Record that the request of `step_number` failed with `message`."""
        self._update_step(step_number, error=message)

    def record_turn(self, turn: UserTurn) -> None:
        """Record an input. Call this before it is sent, since the next request's checks may depend on it."""
        with self._lock:
            self._turns.append(turn)

    def retract_turn(self) -> None:
        """Remove the last input, which Hermes did not accept."""
        with self._lock:
            self._turns.pop()

    def record_scrollback(self, scrollback: str) -> None:
        """Record the lines of `scrollback` that follow its common prefix with the previous one."""
        lines = scrollback.splitlines()
        with self._lock:
            matches = map(str.__eq__, lines, self._scrollback_lines, strict=False)
            common_count = sum(itertools.takewhile(bool, matches))
            self._scrollback_lines = lines
            if text := "\n".join(lines[common_count:]).strip()[-MAX_TERMINAL_OUTPUT_CHARS:]:
                self._terminal_outputs.append(TerminalOutput(step_count=len(self._steps), text=text))

    def get_evidence(self) -> Evidence:
        """Return a snapshot of the record, which later events do not change."""
        with self._lock:
            return Evidence.model_construct(
                skills=self._skills,
                messages=self._messages.items.copy(),
                toolsets=self._toolsets.items.copy(),
                steps=self._steps.copy(),
                turns=self._turns.copy(),
                terminal_outputs=self._terminal_outputs.copy(),
            )

    def _update_step(self, step_number: int, **fields: object) -> None:
        with self._lock:
            self._steps[step_number - 1] = self._steps[step_number - 1].model_copy(update=fields)

    def _identify_agent(self, request: JsonObject) -> str:
        messages = request["messages"]
        task = get_subagent_task(messages)
        if task is None:
            is_conversation = request.get("tools") or any(message["role"] == "tool" for message in messages)
            return MAIN_AGENT if is_conversation else AUXILIARY_AGENT
        # Two subagents can have the same task. A request with no history starts a subagent or is a retry.
        first_steps = [
            self._steps[number - 1] for known_task, number in self._subagent_tasks if known_task == task
        ]
        replies = [message for message in messages if message["role"] == "assistant"]
        call_ids = {call["id"] for message in replies for call in message.get("tool_calls") or []}
        for step in first_steps:
            has_failed = (step.error or step.reply is not None) and not step.text and not step.tool_calls
            if any(call["id"] in call_ids for call in step.tool_calls) or (has_failed and not replies):
                return step.agent
        if replies and self._subagent_tasks:  # Compaction has removed its first calls.
            return (first_steps or [self._steps[self._subagent_tasks[-1][1] - 1]])[-1].agent
        self._subagent_tasks.append((task, len(self._steps) + 1))
        return f"subagent-{len(self._subagent_tasks)}"
