"""A scenario's scripted model. It reacts to its requests, and loads a skill only if one says how."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import Field, model_validator

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.yaml_loader import StrictModel
from hermes_superpowers.evals.evidence.messages import (
    contains_skill,
    decode_message_text,
    get_subagent_task,
    is_blocked_write,
    list_unanswered_messages,
)
from hermes_superpowers.evals.grading.checks.base import Pattern
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.scripted import Prompt, Reply, ToolCall
from hermes_superpowers.hermes.tool_names import TOOL_NAMES


class ScriptStep(StrictModel):
    """One reply. Each key that is the name of a tool calls that tool, all in the same reply."""

    say: str = ""
    """Text for the user. In a step with no tool call, it ends the turn."""
    load: str | None = None
    """Call `skill_view`. The step is skipped unless the request names both that tool and this skill."""
    calls: list[dict[str, JsonObject]] = Field(default_factory=list)
    """Tool calls as a list, for calling one tool twice in a step."""
    if_loaded: str | None = None
    """Skip the step unless this skill's text is in the request."""
    if_held: bool = False
    """Skip the step unless the gate has just blocked a call. `load` then reads only the gate's message."""
    # It is omitted while it is unset, so that the digests in stored runs stay valid.
    if_result: Pattern | None = Field(None, exclude_if=lambda pattern: pattern is None)
    """Skip the step unless a tool result or follow-up that the model has just received matches."""
    subagents: dict[Pattern, list[ScriptStep]] = Field(default_factory=dict)
    """The steps of each subagent whose task matches the pattern."""
    times: int = Field(1, ge=1, le=1000)
    """The number of times that the step is played."""
    error: int | None = Field(None, ge=400, le=599)
    """Answer with this HTTP status."""
    delay: float = Field(0, ge=0)
    """Seconds to wait first."""

    @model_validator(mode="before")
    @classmethod
    def _convert_tool_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not data.keys() & TOOL_NAMES:
            return data
        calls = [{key: value or {}} for key, value in data.items() if key in TOOL_NAMES]
        return {"calls": calls} | {key: value for key, value in data.items() if key not in TOOL_NAMES}


class ScriptedAgent:
    """Plays `steps` as the main agent and its subagents in one trial. `skill_bodies` is by skill name."""

    def __init__(self, steps: Sequence[ScriptStep], skill_bodies: Mapping[str, str]) -> None:
        self._skill_bodies = skill_bodies
        self._subagent_scripts: dict[str, list[ScriptStep]] = {}
        self._remaining_steps: dict[str | None, Iterator[ScriptStep]] = {None: _expand_repeats(steps)}

    def __call__(self, prompt: Prompt) -> Reply:
        if not prompt.tools:
            return Reply("A summary of the work so far.")
        task = get_subagent_task(prompt.messages)
        if task is not None and task not in self._remaining_steps:
            scripts = reversed(self._subagent_scripts.items())
            matches = (steps for pattern, steps in scripts if re.search(pattern, task))
            self._remaining_steps[task] = _expand_repeats(next(matches, []))
        applicable_steps = (step for step in self._remaining_steps[task] if self._is_applicable(step, prompt))
        step = next(applicable_steps, ScriptStep(say="Done."))
        if step.error:
            raise GatewayError(step.error, "A scripted error.", retry_after="0")
        self._subagent_scripts |= step.subagents
        calls = [ToolCall("skill_view", {"name": step.load})] if step.load else []
        calls += [ToolCall(name, arguments) for entry in step.calls for name, arguments in entry.items()]
        return Reply(step.say, tuple(calls), step.delay)

    def _is_applicable(self, step: ScriptStep, prompt: Prompt) -> bool:
        texts = [
            decode_message_text(message) for message in prompt.messages if message["role"] != "assistant"
        ]
        body = self._skill_bodies.get(step.if_loaded or "", "")
        if step.if_loaded and not any(contains_skill(text, body) for text in texts):
            return False
        if step.if_result:
            new_texts = map(decode_message_text, list_unanswered_messages(prompt.messages))
            if not any(re.search(step.if_result, text) for text in new_texts):
                return False
        if step.if_held:
            texts = [result for result in prompt.results if is_blocked_write(result)]
        if step.load:
            return "skill_view" in prompt.tools and any(
                step.load in text and "skill_view" in text for text in texts
            )
        return bool(texts)


def _expand_repeats(steps: Sequence[ScriptStep]) -> Iterator[ScriptStep]:
    return (step for step in steps for _ in range(step.times))
