"""Translates a Messages event stream to Chat Completions chunks."""

import json
import time

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.backends.claude.request import TOOL_PREFIX

_FINISH_REASONS = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_STREAMED_FIELDS = {"text": "content", "thinking": "reasoning_content"}


class ResponseTranslator:
    """Streams text and reasoning. Tool calls are sent at the end, so that a partial batch is never run."""

    def __init__(self, model: str) -> None:
        self.has_started = self.is_complete = False
        self._common_fields: JsonObject = {
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": model,
        }
        self._blocks: dict[int, JsonObject] = {}
        self._fragments: dict[tuple[int, str], list[str]] = {}
        self._final_delta: JsonObject = {}
        self._usage: JsonObject = {}
        self._pending_role = {"role": "assistant"}

    def feed_event(self, event: JsonObject) -> JsonObject | None:
        """Process `event`, and return the chunk to send for it, if any."""
        match event["type"]:
            case "message_start":
                self.has_started = True
                self._common_fields["id"] = event["message"]["id"]
                self._usage = dict(event["message"].get("usage") or {})
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta" if field := _DELTA_FIELDS.get(event["delta"]["type"]):
                fragment = event["delta"][field]
                self._fragments.setdefault((event["index"], field), []).append(fragment)
                if fragment and field in _STREAMED_FIELDS:
                    return self.build_chunk({_STREAMED_FIELDS[field]: fragment})
            case "message_delta":
                self._final_delta = event["delta"]
                self._usage |= {key: value for key, value in (event.get("usage") or {}).items() if value}
            case "message_stop":
                self.is_complete = bool(self._final_delta.get("stop_reason"))
        return None

    def build_chunk(self, delta: JsonObject, finish_reason: str | None = None) -> JsonObject:
        """Return a chunk with `delta`. The first has the usage, in case the call is interrupted."""
        role, self._pending_role = self._pending_role, {}
        choice = {"index": 0, "delta": role | delta, "finish_reason": finish_reason}
        return self._common_fields | {"choices": [choice]} | ({"usage": self._build_usage()} if role else {})

    @property
    def is_truncated(self) -> bool:
        """Whether the response ended at a token limit or with a refusal."""
        return self._final_delta["stop_reason"] in _FINISH_REASONS

    def build_content_blocks(self) -> list[JsonObject]:
        """Return the content as the API accepts it. Raise ValueError if a tool's input is not JSON."""
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, field), fragments in self._fragments.items():
            if field == "partial_json":
                blocks[index]["input"] = json.loads("".join(fragments) or "{}")
            else:
                blocks[index][field] = "".join(fragments)
        return [block for block in blocks.values() if block["type"] != "text" or block["text"].strip()]

    def build_final_chunks(self, extra_usage: JsonObject) -> list[JsonObject]:
        """Return the chunks with the tool calls, the finish reason, and the usage with `extra_usage`."""
        finish_reason = _FINISH_REASONS.get(self._final_delta["stop_reason"], "stop")
        delta: JsonObject = {}
        if finish_reason == "content_filter":
            details = self._final_delta.get("stop_details") or {}
            delta["refusal"] = details.get("explanation") or details.get("category") or "The model declined."
            if not any(field == "text" for _, field in self._fragments):
                delta["content"] = delta["refusal"]  # Hermes 0.19.0 reads no `refusal` from a stream
        elif calls := self._build_tool_calls():
            delta["tool_calls"] = calls
            finish_reason = "tool_calls" if finish_reason == "stop" else finish_reason
        usage = self._common_fields | {"choices": [], "usage": self._build_usage() | extra_usage}
        return [self.build_chunk(delta), self.build_chunk({}, finish_reason), usage]

    def _build_tool_calls(self) -> list[JsonObject]:
        calls: list[JsonObject] = []
        for index, block in self._blocks.items():
            if block["type"] == "tool_use":
                arguments = "".join(self._fragments.get((index, "partial_json"), [])) or "{}"
                function = {"name": block["name"].removeprefix(TOOL_PREFIX), "arguments": arguments}
                calls.append(
                    {"index": len(calls), "id": block["id"], "type": "function", "function": function}
                )
        return calls

    def _build_usage(self) -> JsonObject:
        uncached, cache_read, cache_write, output = (
            self._usage.get(f"{part}_tokens") or 0
            for part in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        prompt = uncached + cache_read + cache_write
        return {
            "prompt_tokens": prompt,
            "completion_tokens": output,
            "total_tokens": prompt + output,
            "prompt_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
        }
