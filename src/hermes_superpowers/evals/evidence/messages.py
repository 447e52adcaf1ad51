"""Reads the messages that Hermes sends to a model, in the Chat Completions format."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis.chat import extract_text

MIN_SKILL_LINE_RATIO = 0.9
"""The share of a skill's lines that a message must contain. Hermes expands variables in a few lines."""

# Stored runs contain the first wording, so it stays readable.
_BLOCKED_WRITE = re.compile(r"Superpowers (?:held|blocked) this write")


def parse_json_object(text: str | None) -> JsonObject:
    """Return the JSON object at the start of `text`, or `{}`. Hermes may append a note to a tool result."""
    try:
        value = json.JSONDecoder().raw_decode((text or "").lstrip())[0]
    except ValueError, RecursionError:
        return {}
    return value if isinstance(value, dict) else {}


def iter_strings(value: Any) -> Iterator[str]:
    """Yield each string in the JSON `value`, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_strings(item)


def decode_message_text(message: JsonObject) -> str:
    """Return the text of `message`, followed for a tool result by its unescaped JSON strings."""
    text = extract_text(message.get("content"))
    return "\n".join([text, *iter_strings(parse_json_object(text))]) if message["role"] == "tool" else text


def is_blocked_write(tool_result: str | None) -> bool:
    """Return True if `tool_result` is the error with which the plugin's gate blocks a write."""
    return bool(_BLOCKED_WRITE.search(str(parse_json_object(tool_result).get("error"))))


def contains_skill(text: str, skill_body: str) -> bool:
    """Return True if `text` contains at least MIN_SKILL_LINE_RATIO of the lines of `skill_body`."""
    lines = [line for line in map(str.strip, skill_body.splitlines()) if line and "${" not in line]
    missing_count = 0
    for line in lines:
        missing_count += line not in text
        if missing_count > len(lines) * (1 - MIN_SKILL_LINE_RATIO):
            return False
    return bool(lines)


def get_subagent_task(messages: Sequence[JsonObject]) -> str | None:
    """Return the end of a subagent's system prompt and its first message, or None for another agent."""
    system, *first = (extract_text(message.get("content")) for message in messages[:2])
    task = system.partition("You are a focused subagent")[2] if messages[0]["role"] != "user" else ""
    return "\n".join([task, *first]) if task else None


def list_unanswered_messages(messages: Sequence[JsonObject]) -> Sequence[JsonObject]:
    """Return the messages that follow the last assistant message."""
    reply_indexes = (index for index, message in enumerate(messages) if message["role"] == "assistant")
    return messages[max(reply_indexes, default=-1) + 1 :]
