"""Anthropic's Messages format. `apis.Api` documents the functions that every format has."""

import json
import uuid
from typing import Any, Final

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.apis.events import (
    as_object,
    decode_events,
    encode_named_events,
    is_error_object,
    list_objects,
)

NAME: Final = "messages"
PATH: Final = "/messages"
VERSION_HEADER = frozendict({"anthropic-version": "2023-06-01"})
_DEFAULT_MAX_TOKENS = 4096  # the API has no default
_FINISH_REASONS = frozendict(
    tool_use="tool_calls",
    max_tokens="length",
    model_context_window_exceeded="length",
    refusal="content_filter",
)
_STOP_REASONS = frozendict(tool_calls="tool_use", length="max_tokens")


def _list_blocks(content: Any) -> list[JsonObject]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list_objects(content)


def _to_chat_part(block: JsonObject) -> JsonObject:
    if block.get("type") != "image":
        return block
    source = as_object(block.get("source"))
    url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
    return {"type": "image_url", "image_url": {"url": url}}


def _to_chat_content(content: Any) -> str | list[JsonObject]:
    return chat.build_content([_to_chat_part(block) for block in _list_blocks(content)])


def _to_assistant_message(blocks: list[JsonObject]) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": chat.extract_text(blocks) or None}
    if reasoning := "".join(block.get("thinking") or "" for block in blocks):
        message["reasoning_content"] = reasoning
    tool_calls = [
        # `partial_json` remains only where the output limit truncated the arguments.
        chat.build_tool_call(
            block["id"],
            block["name"],
            block.get("partial_json") or json.dumps(block.get("input") or {}, ensure_ascii=False),
        )
        for block in blocks
        if block.get("type") == "tool_use"
    ]
    return message | {"tool_calls": tool_calls} if tool_calls else message


def _to_chat_messages(message: JsonObject) -> list[JsonObject]:
    blocks = _list_blocks(message.get("content"))
    if message["role"] == "assistant":
        return [_to_assistant_message(blocks)]
    results = [
        {
            "role": "tool",
            "tool_call_id": block["tool_use_id"],
            "content": _to_chat_content(block.get("content")),
        }
        for block in blocks
        if block.get("type") == "tool_result"
    ]
    other_blocks = [block for block in blocks if block.get("type") != "tool_result"]
    if results and not other_blocks:
        return results
    return [*results, {"role": message["role"], "content": _to_chat_content(other_blocks)}]


def _assemble_message(events: list[JsonObject]) -> JsonObject:
    message: JsonObject = {}
    usage: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                message |= event["message"]
                usage |= as_object(message.get("usage"))
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                block = blocks[event["index"]]
                for key in event["delta"].keys() & {"text", "thinking", "partial_json"}:
                    block[key] = block.get(key, "") + event["delta"][key]
            case "message_delta":
                message |= event["delta"]
                usage |= {key: count for key, count in as_object(event.get("usage")).items() if count}
            case _ if is_error_object(event):
                message["error"] = event.get("error") or event
    return message | {"content": list(blocks.values()), "usage": usage}


def build_events(message: JsonObject) -> list[JsonObject]:
    """Return the stream events for a `message` of text, thinking and tool_use blocks."""
    events: list[JsonObject] = [
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    ]
    for index, block in enumerate(message["content"]):
        initial_fields: JsonObject
        if block["type"] == "tool_use":
            initial_fields = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            initial_fields = {key: "" for key in block if key != "type"}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in initial_fields]
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | initial_fields}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    return [
        *events,
        {"type": "message_delta", "delta": stop, "usage": message["usage"]},
        {"type": "message_stop"},
    ]


def build_message(model: str, blocks: list[JsonObject], stop_reason: str, usage: JsonObject) -> JsonObject:
    """Return a response from `model` with a unique id. Claude Code merges responses that share an id."""
    header = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    return header | {"content": blocks, "stop_reason": stop_reason, "usage": usage}


def build_request(model: str, instructions: str, text: str) -> JsonObject:
    messages = [{"role": "user", "content": text}]
    return {"model": model, "system": instructions, "messages": messages, "max_tokens": _DEFAULT_MAX_TOKENS}


def to_chat_request(request: JsonObject) -> JsonObject:
    system = request.get("system")
    messages = [{"role": "system", "content": chat.extract_text(system)}] if system else []
    messages += [converted for message in request["messages"] for converted in _to_chat_messages(message)]
    view = {key: request[key] for key in ("model", "stream", "max_tokens") if key in request}
    tools = [chat.build_tool(tool, "input_schema") for tool in list_objects(request.get("tools"))]
    return view | {"messages": messages} | ({"tools": tools} if tools else {})


def decode_completion(body: bytes, *, stream: bool) -> JsonObject:
    response = _assemble_message(decode_events(body)) if stream else dict(json.loads(body))
    stop_reason = response.get("stop_reason")
    finish_reason = _FINISH_REASONS.get(stop_reason, "stop") if stop_reason else None
    message = _to_assistant_message(_list_blocks(response.get("content")))
    usage = as_object(response.get("usage"))
    uncached, cache_write, cache_read, output = (
        usage.get(f"{kind}_tokens") or 0
        for kind in ("input", "cache_creation_input", "cache_read_input", "output")
    )
    chat_usage = chat.build_usage(uncached + cache_write + cache_read, output, cache_read)
    return chat.build_completion(response, message, finish_reason) | {"usage": chat_usage}


def encode_completion(completion: JsonObject, *, stream: bool) -> bytes:
    choice, usage = completion["choices"][0], completion["usage"]
    text = choice["message"].get("content")
    blocks: list[JsonObject] = [{"type": "text", "text": text}] if text else []
    for call in choice["message"].get("tool_calls") or []:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    message = build_message(
        completion["model"],
        blocks,
        _STOP_REASONS.get(choice["finish_reason"], "end_turn"),
        {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]},
    )
    return encode_named_events(build_events(message)) if stream else json.dumps(message).encode()


def contains_output(event: JsonObject) -> bool:
    if event.get("type") == "content_block_delta":
        return True
    blocks = list_objects(event.get("content_block") or event.get("content"))
    return any(block.get("type") != "text" or block.get("text") for block in blocks)


def is_error(event: JsonObject) -> bool:
    return is_error_object(event)


def build_error_body(error: JsonObject) -> JsonObject:
    return {"type": "error", "error": error}


def encode_error_event(error: JsonObject) -> bytes:
    return encode_named_events([build_error_body(error)])
