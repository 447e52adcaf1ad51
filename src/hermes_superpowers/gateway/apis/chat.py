"""OpenAI's Chat Completions format. `apis.Api` documents the functions that every format has."""

import json
from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from typing import Any, Final

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis.events import as_object, decode_events, is_error_object, list_objects

NAME: Final = "chat"
PATH: Final = "/chat/completions"
DONE_EVENT = b"data: [DONE]\n\n"
_TEXT_FIELDS = ("content", "reasoning", "reasoning_content", "refusal")
_OUTPUT_FIELDS = (*_TEXT_FIELDS, "reasoning_details", "tool_calls", "function_call", "audio", "images")


def extract_text(content: Any) -> str:
    """Return the text of a message's `content`, which is a string, a list of parts or None."""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if isinstance(part, dict) and "text" in part)
    return content if isinstance(content, str) else ""


def build_content(parts: list[JsonObject]) -> str | list[JsonObject]:
    """Return the `content` for chat `parts`: a string if all of them are text."""
    return extract_text(parts) if all(part.get("type") == "text" for part in parts) else parts


def build_tool_call(call_id: str, name: str, arguments: str) -> JsonObject:
    """Return an item of `tool_calls`. `arguments` is JSON text."""
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def build_tool(tool: JsonObject, schema_field: str) -> JsonObject:
    """Return the chat form of another API's `tool`, whose parameter schema is in `schema_field`."""
    function = {
        "name": tool.get("name") or tool.get("type"),
        "description": tool.get("description") or "",
        "parameters": tool.get(schema_field) or {},
    }
    return {"type": "function", "function": function}


def build_completion(response: JsonObject, message: JsonObject, finish_reason: str | None) -> JsonObject:
    """Return a completion with one choice, and the `id`, `model` and `error` of another API's `response`."""
    choices = [{"index": 0, "message": message, "finish_reason": finish_reason}]
    copied = {key: response[key] for key in ("id", "model", "error") if response.get(key)}
    return copied | {"object": "chat.completion", "choices": choices}


def build_usage(prompt_tokens: int, output_tokens: int, cached_tokens: int) -> JsonObject:
    """Return a completion's `usage`. `prompt_tokens` includes `cached_tokens`."""
    return {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": prompt_tokens + output_tokens,
        "prompt_tokens_details": {"cached_tokens": cached_tokens},
    }


class _ToolCallAssembler:
    """Joins streamed tool calls. Ollama gives every call index 0, so a new `id` also starts a new call."""

    def __init__(self) -> None:
        self.calls: list[JsonObject] = []
        self._latest_by_index: dict[int | None, JsonObject] = {}

    def add(self, delta: JsonObject) -> None:
        index, call_id, function = delta.get("index"), delta.get("id"), delta.get("function") or {}
        call = self._latest_by_index.get(index)
        if call and call_id and call["id"] not in ("", call_id):
            known_call = next((other for other in self.calls if other["id"] == call_id), None)
            # Some providers send a new id with every fragment of one call, and its name only once.
            call = known_call or (None if function.get("name") else call)
        elif call and index is None and not call_id and function.get("name"):
            call = None
        if call is None:
            call = build_tool_call("", "", "")
            self.calls.append(call)
        self._latest_by_index[index] = call
        call["id"] = call["id"] or call_id or ""
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""


def assemble_completion(chunks: Iterable[JsonObject]) -> JsonObject:
    """Return the completion that stream `chunks` add up to. Only the first choice is kept."""
    completion: JsonObject = {}
    message: JsonObject = {"role": "assistant", "content": None}
    tool_calls = _ToolCallAssembler()
    finish_reason = None
    for chunk in chunks:
        completion |= {key: value for key, value in chunk.items() if value is not None}
        for choice in (chunk.get("choices") or [])[:1]:
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            for key in _TEXT_FIELDS:
                if delta.get(key):
                    message[key] = (message.get(key) or "") + extract_text(delta[key])
            if delta.get("reasoning_details"):
                message.setdefault("reasoning_details", []).extend(delta["reasoning_details"])
            for tool_call in delta.get("tool_calls") or []:
                tool_calls.add(tool_call)
    if tool_calls.calls:
        message["tool_calls"] = tool_calls.calls
    return completion | build_completion({}, message, finish_reason)


def split_completion(completion: JsonObject) -> list[JsonObject]:
    """Return `completion` as three stream chunks: its message, its finish reason and its usage."""
    choice = completion["choices"][0]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": index} | call for index, call in enumerate(delta["tool_calls"])]
    header = {key: completion.get(key) for key in ("id", "created", "model")}
    header["object"] = "chat.completion.chunk"
    return [
        header | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        header | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        header | {"choices": [], "usage": completion["usage"]},
    ]


def encode_event(chunk: JsonObject) -> bytes:
    """Return `chunk` as a server-sent event."""
    return b"data: " + json.dumps(chunk).encode() + b"\n\n"


async def encode_chunks(chunks: AsyncIterable[JsonObject], *, stream: bool) -> AsyncGenerator[bytes]:
    """Yield the response body for `chunks`: an event for each if `stream`, otherwise one completion."""
    if stream:
        async for chunk in chunks:
            yield encode_event(chunk)
        yield DONE_EVENT
    else:
        yield json.dumps(assemble_completion([chunk async for chunk in chunks])).encode()


def build_request(model: str, instructions: str, text: str) -> JsonObject:
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
    return {"model": model, "messages": messages}


def to_chat_request(request: JsonObject) -> JsonObject:
    return request


def decode_completion(body: bytes, *, stream: bool) -> JsonObject:
    return assemble_completion(decode_events(body)) if stream else dict(json.loads(body))


def encode_completion(completion: JsonObject, *, stream: bool) -> bytes:
    if not stream:
        return json.dumps(completion).encode()
    return b"".join(map(encode_event, split_completion(completion))) + DONE_EVENT


def contains_output(event: JsonObject) -> bool:
    for choice in list_objects(event.get("choices")):
        message = as_object(choice.get("delta") or choice.get("message"))
        if any(map(message.get, _OUTPUT_FIELDS)):
            return True
    return False


def is_error(event: JsonObject) -> bool:
    choices = list_objects(event.get("choices"))
    return is_error_object(event) or any(
        choice.get("error") or choice.get("finish_reason") == "error" for choice in choices
    )


def build_error_body(error: JsonObject) -> JsonObject:
    return {"error": error}


def encode_error_event(error: JsonObject) -> bytes:
    return encode_event(build_error_body(error))
