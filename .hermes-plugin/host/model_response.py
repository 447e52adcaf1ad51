"""Reads and extends a model's response in the shape of Chat Completions, Messages or Responses."""

import copy
import json
import secrets
from types import SimpleNamespace
from typing import Any

from ..files import JsonObject

# Gemini rejects a call without a thought signature, and documents this value for calls that it did not make.
_GEMINI_EXTRA_CONTENT = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def get_final_answer(response: Any) -> str | None:
    """Return the text of `response` if it ends the turn, or None if Hermes will continue or retry."""
    if choices := getattr(response, "choices", None):
        message = choices[0].message
        is_final = not message.tool_calls and choices[0].finish_reason not in (
            "length",
            "content_filter",
            "error",
        )
        text = message.content if is_final and isinstance(message.content, str) else ""
    elif isinstance(blocks := getattr(response, "content", None), list):
        is_final = response.stop_reason in ("end_turn", "stop_sequence", None)
        is_final &= all(block.type != "tool_use" for block in blocks)
        text = "".join(block.text for block in blocks if block.type == "text") if is_final else ""
    elif isinstance(items := getattr(response, "output", None), list):
        is_final = getattr(response, "status", None) in ("completed", None)
        is_final &= all(
            getattr(item, "type", "") not in ("function_call", "custom_tool_call") for item in items
        )
        text = "".join(map(_get_item_text, items)) if is_final else ""
    else:
        return None
    return text if text.strip() else None


def _get_item_text(item: Any) -> str:
    if getattr(item, "type", "") != "message" or getattr(item, "phase", None) in ("commentary", "analysis"):
        return ""
    return "".join(getattr(part, "text", None) or "" for part in item.content or ())


def add_tool_call(response: Any, model: str, name: str, arguments: JsonObject) -> Any:
    """Return a copy of the final `response` of `model` that also calls the tool `name`."""
    call_id = f"spv{secrets.token_hex(3)}"  # Mistral accepts only nine letters and digits.
    response = copy.copy(response)
    if getattr(response, "choices", None):
        function = SimpleNamespace(name=name, arguments=json.dumps(arguments))
        extra_content = _GEMINI_EXTRA_CONTENT if "gemini" in model.lower() else None
        choice = copy.copy(response.choices[0])
        choice.message, choice.finish_reason = copy.copy(choice.message), "tool_calls"
        choice.message.tool_calls = [
            SimpleNamespace(id=call_id, type="function", function=function, extra_content=extra_content)
        ]
        response.choices = [choice]
    elif isinstance(getattr(response, "content", None), list):
        response.content = [
            *response.content,
            SimpleNamespace(type="tool_use", id=call_id, name=name, input=arguments),
        ]
        response.stop_reason = "tool_use"
    else:
        call = SimpleNamespace(
            type="function_call",
            id=f"fc_{call_id}",
            call_id=f"call_{call_id}",
            name=name,
            arguments=json.dumps(arguments),
            status="completed",
        )
        response.output = [*response.output, call]
    return response
