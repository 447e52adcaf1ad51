"""A trial as a list of events, for reports, the simulated user and the judge."""

import json
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.evals.evidence.display import list_notices
from hermes_superpowers.evals.evidence.messages import parse_json_object
from hermes_superpowers.evals.evidence.model import AUXILIARY_AGENT, StoredModel
from hermes_superpowers.evals.evidence.runner_output import get_call_outcome
from hermes_superpowers.evals.evidence.transcript import Transcript, TranscriptToolCall

# The values are public, in `eval show --json`. `held` is a blocked write.
EventKind = Literal[
    "user", "said", "call", "held", "skill", "changed", "error", "housekeeping", "follow-up", "notice"
]
_VERBS: frozendict[EventKind, str] = frozendict(
    {
        "user": "types",
        "said": "says",
        "call": "calls",
        "held": "is blocked",
        "skill": "has read",
        "housekeeping": "makes",
        "follow-up": "follows up",
        "notice": "prints",
    }
)
_SUBJECT_ARGUMENTS = ("name", "path", "command", "question", "goal", "pattern")


class TimelineEvent(StoredModel):
    """One event of a trial. Its JSON form is part of `eval show --json`."""

    step_number: int = Field(alias="step")
    actor: str = Field(alias="who")
    kind: EventKind
    text: str
    detail: str = ""
    """For a tool call, its arguments and then its result, as plain text."""
    has_failed: bool = Field(default=False, alias="failed")
    """True for a tool call that returned an error, a non-zero exit code or failing tests."""

    @property
    def verb(self) -> str:
        return "call fails" if self.has_failed else _VERBS.get(self.kind, self.kind)


def build_timeline(transcript: Transcript) -> list[TimelineEvent]:
    """Return the events of `transcript` in the order in which they occurred."""
    # The sort is stable, so the events of one step keep the order in which they are generated.
    return sorted(_generate_events(transcript), key=lambda event: event.step_number)


def _generate_events(transcript: Transcript) -> Iterator[TimelineEvent]:
    evidence = transcript.evidence
    for step_number, text in transcript.follow_ups:
        yield _create_event(step_number, "hermes", "follow-up", _format_result(text))
    for skill in evidence.skills:
        if load_number := transcript.find_skill_load(skill):
            yield _create_event(load_number, evidence.steps[load_number - 1].agent, "skill", skill)
    for step in evidence.steps:
        if step.error:
            yield _create_event(step.number, step.agent, "error", step.error)
        elif step.agent == AUXILIARY_AGENT:
            yield _create_event(step.number, "hermes", "housekeeping", "a summary or other auxiliary request")
        elif step.text:
            yield _create_event(step.number, step.agent, "said", step.text)
    yield from map(_create_call_event, transcript.tool_calls)
    for turn in evidence.turns:
        if turn.kind != "message":
            yield _create_event(turn.step_count, "user", "user", f"[{turn.kind}] {turn.text}")
    for next_step_number, path in transcript.list_changes(bool):
        yield _create_event(next_step_number - 1, "workspace", "changed", path)
    for step_number, text in list_notices(evidence):
        yield _create_event(step_number, "plugin", "notice", text)
    for turn in evidence.turns:
        if turn.kind == "message":
            yield _create_event(turn.step_count, "user", "user", turn.text)


def _create_event(step_number: int, actor: str, kind: EventKind, text: str) -> TimelineEvent:
    return TimelineEvent(step_number=step_number, actor=actor, kind=kind, text=text)


def _create_call_event(call: TranscriptToolCall) -> TimelineEvent:
    subject = next(filter(None, map(call.arguments.get, _SUBJECT_ARGUMENTS)), "")
    return TimelineEvent(
        step_number=call.step_number,
        actor=call.agent,
        kind="held" if call.is_blocked else "call",
        text=f"{call.name} {subject}".strip(),
        detail=f"{_format_fields(call.arguments)}\n\n{_format_result(call.result or '')}".strip(),
        has_failed=call.has_failed or get_call_outcome(call) == "failed",
    )


def _format_result(text: str) -> str:
    return _format_fields(parse_json_object(text)) or text


def _format_fields(fields: JsonObject) -> str:
    """Return `fields` as `key: value` lines in which a string has no JSON escapes."""
    lines = []
    for key, value in fields.items():
        if value not in (None, "", [], {}):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            lines.append(f"{key}:\n{text.rstrip()}" if "\n" in text.strip() else f"{key}: {text.strip()}")
    return "\n".join(lines)
