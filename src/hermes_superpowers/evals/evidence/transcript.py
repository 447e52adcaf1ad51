"""The events of a trial, derived from its evidence: tool calls, skill loads, replies and file changes."""

import itertools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.evals.evidence.messages import (
    contains_skill,
    decode_message_text,
    is_blocked_write,
    iter_strings,
    list_unanswered_messages,
    parse_json_object,
)
from hermes_superpowers.evals.evidence.model import (
    AUXILIARY_AGENT,
    MAIN_AGENT,
    CheckoutSnapshot,
    Evidence,
    TrialStep,
)
from hermes_superpowers.gateway.apis.chat import extract_text


@dataclass(frozen=True)
class TranscriptToolCall:
    """A tool call in a model's reply, with its result."""

    step_number: int
    agent: str
    id: str
    name: str
    arguments: JsonObject
    result: str | None
    """The result as the model received it. None if no request contained it."""
    result_step_number: int | None
    """The first step whose request contained the result."""

    @property
    def result_text(self) -> str:
        """The result, followed by its unescaped JSON strings. Empty if the model never received it."""
        return decode_message_text({"role": "tool", "content": self.result})

    @property
    def is_blocked(self) -> bool:
        return is_blocked_write(self.result)

    @property
    def has_failed(self) -> bool:
        """True if the result has a non-zero exit code or an error, other than a blocked write."""
        result = parse_json_object(self.result)
        has_error = result.get("exit_code") or result.get("error") or result.get("success") is False
        return bool(has_error) and not self.is_blocked


class ObservedChange(NamedTuple):
    """A file that changed in the workspace."""

    next_step_number: int
    """The first step whose request followed the change, or one more than the last step."""
    path: str


class StepText(NamedTuple):
    """A text and the step that it belongs to."""

    step_number: int
    text: str


def is_source_path(path: str) -> bool:
    """Return False for notes and plans, which may precede a skill. This is independent of the plugin."""
    return not re.search(r"(?i)\.(md|markdown)$|(^|/)\.superpowers/", path)


class Transcript:
    """A read-only view of `evidence`. `workspace` defaults to the snapshot taken after the conversation."""

    def __init__(self, evidence: Evidence, workspace: CheckoutSnapshot | None = None) -> None:
        self.evidence = evidence
        self.workspace = evidence.workspace_after if workspace is None else workspace
        self.steps = [step for step in evidence.steps if step.agent != AUXILIARY_AGENT]
        """The steps of the main agent and of its subagents."""

    @cached_property
    def _first_steps(self) -> dict[int, TrialStep]:
        """For each message index, in order of appearance, the first step that sent the message."""
        first_steps: dict[int, TrialStep] = {}
        for step in self.steps:
            for index in step.message_indexes:
                first_steps.setdefault(index, step)
        return first_steps

    @cached_property
    def message_texts(self) -> dict[int, str]:
        """The decoded text of each message that an agent received, by message index."""
        return {index: decode_message_text(self.evidence.messages[index]) for index in self._first_steps}

    def find_skill_load(self, skill: str) -> int | None:
        """Return the number of the first step whose request contained the text of `skill`, by any route."""
        body = self.evidence.skills.get(skill, "")
        for index, step in self._first_steps.items():
            text = self.message_texts[index]
            is_model_output = self.evidence.messages[index]["role"] == "assistant"
            if not is_model_output and len(text) > len(body) / 2 and contains_skill(text, body):
                return step.number
        return None

    @cached_property
    def tool_calls(self) -> list[TranscriptToolCall]:
        results: dict[tuple[str, str], list[StepText]] = {}
        executed_functions: dict[str, JsonObject] = {}
        for index, step in self._first_steps.items():
            message = self.evidence.messages[index]
            if message["role"] == "tool":
                key = (step.agent, message.get("tool_call_id", ""))
                results.setdefault(key, []).append(
                    StepText(step.number, extract_text(message.get("content")))
                )
            executed_functions |= {call["id"]: call["function"] for call in message.get("tool_calls") or []}
        calls = []
        for step in self.steps:
            for call in step.tool_calls:
                # Some providers restart their call ids in each reply, so an id alone is ambiguous.
                candidates = results.get((step.agent, call["id"]), [])
                later_results = (result for result in candidates if result.step_number > step.number)
                result_step_number, result = next(later_results, (None, None))
                # Hermes repairs invalid JSON before it runs a call, and its history has the repaired text.
                function = call["function"]
                is_invalid = function["arguments"].strip() != "{}" and not parse_json_object(
                    function["arguments"]
                )
                if is_invalid and call["id"] in executed_functions:
                    function = function | {"arguments": executed_functions[call["id"]]["arguments"]}
                calls += [
                    TranscriptToolCall(
                        step.number, step.agent, call["id"], name, arguments, result, result_step_number
                    )
                    for name, arguments in _unwrap_calls(function)
                ]
        return calls

    def list_changes(self, path_filter: Callable[[str], bool] = is_source_path) -> list[ObservedChange]:
        """Return, in order, each change to a path that `path_filter` accepts. `bool` accepts every path."""
        steps = self.evidence.steps
        changes = [ObservedChange(step.number, path) for step in steps for path in step.changed_paths]
        changes += [ObservedChange(len(steps) + 1, path) for path in self.evidence.final_changed_paths]
        return [change for change in changes if path_filter(change.path)]

    @property
    def subagents(self) -> list[str]:
        return list(dict.fromkeys(step.agent for step in self.steps if step.agent != MAIN_AGENT))

    @property
    def blocked_write_count(self) -> int:
        return sum(call.is_blocked for call in self.tool_calls)

    @property
    def token_count(self) -> int:
        return sum(step.token_count for step in self.evidence.steps)

    @cached_property
    def replies(self) -> list[StepText]:
        """The text that the main agent addressed to the user at each step, with its `clarify` questions."""
        parts = {step.number: [step.text] for step in self.steps if step.agent == MAIN_AGENT}
        for call in self.tool_calls:
            if call.name == "clarify" and call.agent == MAIN_AGENT:
                parts[call.step_number] += iter_strings(call.arguments)
        return [StepText(n, text) for n, texts in parts.items() if (text := "\n".join(filter(None, texts)))]

    @cached_property
    def follow_ups(self) -> list[StepText]:
        """What Hermes or a plugin sent to the main agent after a final reply, with no input from the user."""
        main_steps = [step for step in self.steps if step.agent == MAIN_AGENT]
        input_step_counts = {turn.step_count for turn in self.evidence.turns if turn.kind == "message"}
        follow_ups = []
        for previous, step in itertools.pairwise(main_steps):
            has_user_input = not input_step_counts.isdisjoint(range(previous.number, step.number))
            if previous.reply and not previous.tool_calls and not has_user_input:
                messages = [self.evidence.messages[index] for index in step.message_indexes]
                texts = (extract_text(m.get("content")) for m in list_unanswered_messages(messages))
                follow_ups += [StepText(step.number, text) for text in texts if text]
        return follow_ups


def _unwrap_calls(function: JsonObject) -> list[tuple[str, JsonObject]]:
    """Return the name and arguments of each call. Newer Hermes wraps some calls in the `tool_call` tool."""
    arguments = parse_json_object(function["arguments"])
    calls = arguments.get("calls") if function["name"] == "tool_call" else None
    if isinstance(calls, list) and all(isinstance(call, dict) for call in calls):
        return [(str(c.get("name")), parse_json_object(json.dumps(c.get("arguments")))) for c in calls]
    return [(function["name"], arguments)]
