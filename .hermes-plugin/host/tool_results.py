"""Reads and annotates the JSON results of Hermes's tools."""

import json
from typing import Any

from ..files import JsonObject

NOTE_KEY = "superpowers"
# Hermes 0.19.0 and 0.21 report an unanswered question as one of these answers.
_NO_ANSWER_PREFIXES = (
    "The user did not provide a response",
    "[user did not respond",
    "[oneshot mode",
    "[clarify",
)


def parse_result(result: Any) -> JsonObject:
    """Return the tool `result` as a mapping, which is empty unless the result is a JSON object."""
    try:
        fields = json.loads(result)
    except (TypeError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}


def is_error(result: Any) -> bool:
    """Return True if the tool `result` reports an error."""
    return '"error"' in str(result) and bool(parse_result(result).get("error"))


def has_note(result: Any) -> bool:
    """Return True if `add_note` has annotated `result`."""
    return f'"{NOTE_KEY}": ' in str(result) and NOTE_KEY in parse_result(result)


def add_note(result: Any, note: str) -> Any:
    """Return `result` with `note` appended to its NOTE_KEY. A result that is no JSON object is unchanged.

    Text after the JSON would break Hermes's own parsing of the result.
    """
    fields = parse_result(result) if note else {}
    if not fields:
        return result
    fields[NOTE_KEY] = f"{fields.get(NOTE_KEY, '')}\n{note}".lstrip()
    return json.dumps(fields, ensure_ascii=False)


def format_error(message: str) -> str:
    """Return a tool result for the error `message`, in the format of a call that Hermes blocked."""
    return json.dumps({"error": message}, ensure_ascii=False)


def has_user_answer(result: Any) -> bool:
    """Return True if the `clarify` `result` contains an answer from the user."""
    fields = parse_result(result)
    answers = (response.get("user_response") for response in fields.get("responses") or [fields])
    return any(answer and not str(answer).startswith(_NO_ANSWER_PREFIXES) for answer in answers)
