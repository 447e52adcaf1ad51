"""OpenAI's Responses format. `apis.Api` documents the functions that every format has."""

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

NAME: Final = "responses"
PATH: Final = "/responses"
FINAL_EVENT_TYPES = ("response.completed", "response.incomplete", "response.failed")


def _to_chat_part(part: JsonObject) -> JsonObject:
    if "text" in part or "refusal" in part:
        return {"type": "text", "text": part.get("text") or part.get("refusal") or ""}
    if part.get("type") == "input_image":
        return {"type": "image_url", "image_url": {"url": part.get("image_url")}}
    return part


def _to_chat_content(content: Any) -> str | list[JsonObject]:
    if isinstance(content, str):
        return content
    return chat.build_content([_to_chat_part(part) for part in list_objects(content)])


def _add_assistant_item(message: JsonObject, item: JsonObject) -> None:
    if item.get("type") == "reasoning":
        if summary := chat.extract_text(item.get("summary")):
            message["reasoning_content"] = message.get("reasoning_content", "") + summary
    elif "call_id" in item:
        arguments = item.get("arguments") or item.get("input") or "{}"
        tool_call = chat.build_tool_call(item["call_id"], item.get("name") or item["type"], arguments)
        message.setdefault("tool_calls", []).append(tool_call)
    elif text := chat.extract_text(_to_chat_content(item.get("content"))):
        message["content"] = "\n".join(filter(None, (message["content"], text)))


def _to_chat_messages(items: list[JsonObject]) -> list[JsonObject]:
    """Consecutive output items, such as reasoning, text and function calls, are one assistant message."""
    messages: list[JsonObject] = []
    for item in items:
        if "output" in item:
            content = _to_chat_content(item["output"])
            messages.append({"role": "tool", "tool_call_id": item.get("call_id"), "content": content})
        elif item.get("role", "assistant") != "assistant":
            messages.append({"role": item["role"], "content": _to_chat_content(item.get("content"))})
        else:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            _add_assistant_item(messages[-1], item)
    return messages


def _assemble_response(events: list[JsonObject]) -> JsonObject:
    response: JsonObject = {}
    items = []
    for event in events:
        response |= as_object(event.get("response"))
        if event.get("type") == "response.output_item.done":
            items.append(event["item"])
        elif is_error_object(event):
            response["error"] = event.get("error") or event
    # Some providers send the items only in their own events.
    return response | {"output": response.get("output") or items}


def _build_item_events(index: int, item: JsonObject) -> list[JsonObject]:
    location = {"item_id": item["id"], "output_index": index}
    events: list[JsonObject]
    initial_fields: JsonObject
    if item["type"] == "message":
        (part,) = item["content"]
        location["content_index"] = 0
        initial_fields = {"content": []}
        events = [
            {"type": "response.content_part.added", "part": part | {"text": ""}},
            {"type": "response.output_text.delta", "delta": part["text"]},
            {"type": "response.output_text.done", "text": part["text"]},
            {"type": "response.content_part.done", "part": part},
        ]
    else:
        initial_fields = {"arguments": ""}
        events = [
            {"type": "response.function_call_arguments.delta", "delta": item["arguments"]},
            {"type": "response.function_call_arguments.done", "arguments": item["arguments"]},
        ]
    initial_item = item | initial_fields | {"status": "in_progress"}
    return [
        {"type": "response.output_item.added", "output_index": index, "item": initial_item},
        *(event | location for event in events),
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]


def build_events(response: JsonObject) -> list[JsonObject]:
    """Return the stream events for a `response` of message and function_call items."""
    initial_response: JsonObject = response | {"status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": initial_response}]
    for index, item in enumerate(response["output"]):
        events += _build_item_events(index, item)
    events.append({"type": f"response.{response['status']}", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def build_request(model: str, instructions: str, text: str) -> JsonObject:
    items = [{"role": "user", "content": text}]
    return {"model": model, "instructions": instructions, "input": items, "store": False}


def to_chat_request(request: JsonObject) -> JsonObject:
    instructions, items = request.get("instructions"), request.get("input")
    messages = [{"role": "system", "content": instructions}] if instructions else []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    messages += _to_chat_messages(list_objects(items))
    view = {key: request[key] for key in ("model", "stream") if key in request}
    tools = [chat.build_tool(tool, "parameters") for tool in list_objects(request.get("tools"))]
    return view | {"messages": messages} | ({"tools": tools} if tools else {})


def decode_completion(body: bytes, *, stream: bool) -> JsonObject:
    response = _assemble_response(decode_events(body)) if stream else dict(json.loads(body))
    message: JsonObject = {"role": "assistant", "content": None}
    for item in list_objects(response.get("output")):
        _add_assistant_item(message, item)
    completed_reason = "tool_calls" if "tool_calls" in message else "stop"
    finish_reasons = {"completed": completed_reason, "incomplete": "length", "failed": "error"}
    usage = as_object(response.get("usage"))
    cached_tokens = as_object(usage.get("input_tokens_details")).get("cached_tokens") or 0
    chat_usage = chat.build_usage(
        usage.get("input_tokens") or 0, usage.get("output_tokens") or 0, cached_tokens
    )
    completion = chat.build_completion(response, message, finish_reasons.get(response.get("status", "")))
    return completion | {"usage": chat_usage}


def encode_completion(completion: JsonObject, *, stream: bool) -> bytes:
    choice, usage, suffix = completion["choices"][0], completion["usage"], uuid.uuid4().hex
    items: list[JsonObject] = []
    if text := choice["message"].get("content"):
        part = {"type": "output_text", "text": text, "annotations": []}
        items.append({"type": "message", "id": f"msg_{suffix}", "role": "assistant", "content": [part]})
    items += [
        {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"]} | call["function"]
        for call in choice["message"].get("tool_calls") or []
    ]
    response = {
        "id": f"resp_{suffix}",
        "object": "response",
        "model": completion["model"],
        "status": "incomplete" if choice["finish_reason"] == "length" else "completed",
        "output": [item | {"status": "completed"} for item in items],
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "output_tokens": usage["completion_tokens"],
            "total_tokens": usage["prompt_tokens"] + usage["completion_tokens"],
        },
    }
    return encode_named_events(build_events(response)) if stream else json.dumps(response).encode()


def contains_output(event: JsonObject) -> bool:
    if "response" not in event and "output" not in event:  # in a whole response, `text` is a setting
        part = as_object(event.get("part", event))
        if any(map(part.get, ("delta", "text", "arguments", "refusal"))):
            return True
    items = list_objects(event.get("item") or as_object(event.get("response", event)).get("output"))
    return any(item.get("type") != "message" or item.get("content") for item in items)


def is_error(event: JsonObject) -> bool:
    response = as_object(event.get("response", event))
    return is_error_object(event) or is_error_object(response) or response.get("status") == "failed"


def build_error_body(error: JsonObject) -> JsonObject:
    return {"error": error}


def encode_error_event(error: JsonObject) -> bytes:
    # The API documents the flat fields. OpenAI's SDK raises an exception only for a nested `error`.
    return encode_named_events([error | {"type": "error", "error": error}])
