"""Translates a Chat Completions request to the Messages API. Unsupported fields are refused by name."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.backends.base import GatewayError, build_invalid_request_error

# Claude Code's form for the name of a tool that is not its own.
TOOL_PREFIX = "mcp__hermes__"
MIN_THINKING_TOKENS = 1024

_SUPPORTED_FIELDS = {
    *("model", "messages", "stream", "stream_options", "max_tokens", "max_completion_tokens", "stop"),
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning", "reasoning_effort"),
    *("temperature", "top_p"),
}
_IGNORED_FIELDS = {"user", "metadata", "store", "prompt_cache_key"}  # these do not affect the response
_SAMPLING_MODELS = re.compile(r"claude-(3|[a-z]+-4-([0-6]\b|2025))")
_DEFAULT_VALUES = {"n": 1, "frequency_penalty": 0, "presence_penalty": 0, "logprobs": False, "logit_bias": {}}
_EFFORTS = {level: level for level in ("low", "medium", "high", "xhigh", "max")}
_EFFORTS |= {"none": "low", "minimal": "low", "ultra": "max"}


@dataclass(frozen=True)
class ClaudeRequest:
    """One model call, as Claude Code is response_format it."""

    model: str
    system: str = ""
    turns: list[JsonObject] = field(default_factory=list)
    """User and assistant turns that alternate, ending with the user's."""
    body: JsonObject = field(default_factory=dict)
    """The other fields of the Messages request."""
    max_tokens: int | None = None
    effort: str | None = None
    thinking: bool = True


def translate_request(request: JsonObject) -> ClaudeRequest:
    """Translate the Chat Completions `request`. Raise GatewayError (400) if that is not possible."""
    for name, value in request.items():
        if name not in _SUPPORTED_FIELDS | _IGNORED_FIELDS and value not in (None, _DEFAULT_VALUES.get(name)):
            raise _build_unsupported_error(f"`{name}`")
    with _report_malformed_field("model"):
        model = _require_match(r"[^\s\0-][^\s\0]*", request["model"])
    system, turns = _translate_messages(request.get("messages"))
    body = (
        _translate_tools(request)
        | _translate_stop(request.get("stop"))
        | _translate_response_format(request.get("response_format"))
    )
    max_tokens = request.get("max_completion_tokens") or request.get("max_tokens")
    if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
        raise build_invalid_request_error(f"`max_tokens` must be a positive integer, got {max_tokens!r}.")
    effort = _get_effort(request)
    is_tool_forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
    # The API rejects thinking beside a forced tool, or with max_tokens of MIN_THINKING_TOKENS or less.
    thinking = (
        effort != "none" and not is_tool_forced and (max_tokens is None or max_tokens > MIN_THINKING_TOKENS)
    )
    sampling = _translate_sampling(request, model, is_thinking_requested=thinking and bool(effort))
    return ClaudeRequest(
        model, system, turns, body | sampling, max_tokens, _EFFORTS.get(effort), thinking and not sampling
    )


def add_cache_marks(claude_request: ClaudeRequest) -> list[JsonObject]:
    """Return the turns of `claude_request`, with cache marks at its end and at the previous request's end.

    The API looks only 20 blocks back from a mark, and one batch of tools can be longer.
    A single message without tools, such as a summary request, is not marked: no later call would read it.
    """
    turns = list(claude_request.turns)
    if len(turns) > 1 or "tools" in claude_request.body:
        for index in range(len(turns))[:-4:-2]:
            *blocks, last = turns[index]["content"]
            mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
            turns[index] = {"role": "user", "content": [*blocks, last | mark]}
    return turns


def _build_unsupported_error(subject: str, remedy: str = "Leave it out.") -> GatewayError:
    return build_invalid_request_error(f"{subject} is not supported through Claude Code. {remedy}")


@contextmanager
def _report_malformed_field(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise build_invalid_request_error(f"`{name}` is not in Chat Completions form: {cause}.") from error


def _require_match(pattern: str, value: Any) -> str:
    if not re.fullmatch(pattern, value):
        raise ValueError(f"{value[:200]!r} does not match {pattern}")
    return str(value)


def _translate_messages(messages: Any) -> tuple[str, list[JsonObject]]:
    if not isinstance(messages, list):
        raise build_invalid_request_error("`messages` must be a list.")
    system: list[str] = []
    turns: list[JsonObject] = []
    for index, message in enumerate(messages):
        with _report_malformed_field(f"messages[{index}]"):
            if not turns and message["role"] in ("system", "developer"):
                system.append(chat.extract_text(message["content"]))
                continue
            role, blocks = _translate_message(message)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    if not turns:
        raise build_invalid_request_error("`messages` contains no user message.")
    if turns[-1]["role"] == "assistant":
        raise _build_unsupported_error(
            "An assistant prefill", "End `messages` with a user message or a tool result."
        )
    for turn in turns:  # The API requires tool results first, even before an interleaved user message.
        turn["content"].sort(key=lambda block: block["type"] != "tool_result")
    return "\n\n".join(system), turns


def _translate_message(message: JsonObject) -> tuple[str, list[JsonObject]]:
    role, blocks = message["role"], _translate_content(message.get("content"))
    if role == "assistant":
        return role, blocks + [_translate_tool_call(call) for call in message.get("tool_calls") or []]
    if role == "tool":
        call_id = _sanitize_call_id(message["tool_call_id"])
        return "user", [{"type": "tool_result", "tool_use_id": call_id, "content": blocks}]
    if role in ("user", "system", "developer"):
        return "user", blocks or _translate_content("(empty)")
    raise _build_unsupported_error(f"The role {role!r}")


def _translate_content(content: Any) -> list[JsonObject]:
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    # The API rejects a blank text block.
    return [_translate_part(part) for part in parts if part["type"] != "text" or part["text"].strip()]


def _translate_part(part: JsonObject) -> JsonObject:
    match part["type"]:
        case "text":
            return {"type": "text", "text": part["text"]}
        case "image_url":
            return {"type": "image", "source": _translate_source(part["image_url"]["url"])}
        case "file":
            return {"type": "document", "source": _translate_source(part["file"]["file_data"])}
    raise _build_unsupported_error(f"Content of type {part['type']!r}")


def _translate_source(url: str) -> JsonObject:
    if prefix := re.match(r"data:([^;,]+)[^,]*;base64,", url):
        return {"type": "base64", "media_type": prefix[1].lower(), "data": url[prefix.end() :]}
    if url.startswith(("https://", "http://")):
        return {"type": "url", "url": url}
    raise _build_unsupported_error("An image or file at a local address", "Send it as a base64 `data:` URL.")


def _sanitize_call_id(call_id: str) -> str:
    """Earlier turns may come from a provider whose ids, such as `functions.read:0`, the API rejects."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _translate_tool_call(call: JsonObject) -> JsonObject:
    name, arguments = TOOL_PREFIX + call["function"]["name"], call["function"].get("arguments") or "{}"
    return {
        "type": "tool_use",
        "id": _sanitize_call_id(call["id"]),
        "name": name,
        "input": {**json.loads(arguments)},
    }


def _translate_tools(request: JsonObject) -> JsonObject:
    with _report_malformed_field("tools"):
        tools = [_translate_tool(tool) for tool in request.get("tools") or []]
    if not tools:
        return {}
    with _report_malformed_field("tool_choice"):
        choice = _translate_tool_choice(request.get("tool_choice") or "auto")
    if request.get("parallel_tool_calls") is False and choice["type"] != "none":
        choice["disable_parallel_tool_use"] = True
    return {"tools": tools} | ({} if choice == {"type": "auto"} else {"tool_choice": choice})


def _translate_tool(tool: JsonObject) -> JsonObject:
    if tool.get("type", "function") != "function":
        raise _build_unsupported_error(f"A tool of type {tool['type']!r}")
    function = tool["function"]
    return {
        "name": TOOL_PREFIX + _require_match(r"[A-Za-z0-9_-]{1,115}", function["name"]),
        **{key: function[key] for key in ("description", "strict") if function.get(key)},
        "input_schema": {"type": "object", **(function.get("parameters") or {})},
    }


def _translate_tool_choice(choice: Any) -> JsonObject:
    if isinstance(choice, str):
        return {"type": _require_match("auto|none|required", choice).replace("required", "any")}
    return {"type": "tool", "name": TOOL_PREFIX + choice["function"]["name"]}


def _translate_sampling(request: JsonObject, model: str, *, is_thinking_requested: bool) -> JsonObject:
    """Hermes sends a temperature for titles and images, and on "not supported" retries without it."""
    values = {name: request[name] for name in ("temperature", "top_p") if request.get(name) not in (None, 1)}
    if values and (is_thinking_requested or not _SAMPLING_MODELS.search(model)):
        remedy = "Only Claude 4.6 and older take it, and only without reasoning. Leave it out."
        raise _build_unsupported_error(f"`{min(values)}`", remedy)
    return values


def _translate_stop(stop: Any) -> JsonObject:
    with _report_malformed_field("stop"):
        return {"stop_sequences": [stop] if isinstance(stop, str) else list(stop)} if stop else {}


def _translate_response_format(response_format: Any) -> JsonObject:
    with _report_malformed_field("response_format"):
        if not response_format or response_format["type"] == "text":
            return {}
        if response_format["type"] != "json_schema":
            raise _build_unsupported_error(
                f"`response_format` of type {response_format['type']!r}", "Give a `json_schema`."
            )
        schema = response_format["json_schema"]["schema"]
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def _get_effort(request: JsonObject) -> str:
    with _report_malformed_field("reasoning"):
        reasoning = request.get("reasoning") or {}
        for name in reasoning.keys() - {"enabled", "effort"}:
            raise _build_unsupported_error(f"`reasoning.{name}`", "Give an `effort`.")
        if reasoning.get("enabled") is False:
            return "none"
        effort = request.get("reasoning_effort") or reasoning.get("effort")
        return _require_match("|".join(_EFFORTS), effort.lower()) if effort else ""
