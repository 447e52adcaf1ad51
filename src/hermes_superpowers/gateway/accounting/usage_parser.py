"""Extraction of token counts, cost and status from a response while it is relayed."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.accounting.ledger import Tokens
from hermes_superpowers.gateway.apis import Api, responses
from hermes_superpowers.gateway.apis.events import as_object, list_objects

_DECODER = json.JSONDecoder(parse_float=Decimal)
_MAX_TOKEN_COUNT = 100_000_000
_SSE_METADATA = (b"event:", b"id:", b"retry:", b":")
_UTF8_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class ResponseSummary:
    """What a response, or the part of it that arrived, says about its cost."""

    tokens: Tokens
    has_final_usage: bool
    """False if usage is missing or implausible, or is a running count from a truncated stream."""
    has_ended: bool
    """The model stopped generating, so no later usage can be missing."""
    has_output: bool
    has_error: bool
    usage: JsonObject
    """The provider's own `usage` object."""
    options: JsonObject
    """The `service_tier`, `speed` and `inference_geo` that the provider reported."""
    long_cache_write_tokens: int | None
    """The part of `tokens.cache_write` for the one-hour cache, if the provider reported it."""
    web_search_count: int


def _decode_object(data: bytes | bytearray) -> JsonObject | None:
    try:
        return as_object(_DECODER.decode(data.decode(errors="replace")))
    except ValueError, ArithmeticError, RecursionError:
        return None


def _find_count(*values: Any) -> int:
    """Return the first of `values` that is a positive token count, or 0."""
    counts = (value for value in values if isinstance(value, int | Decimal) and 0 < value < _MAX_TOKEN_COUNT)
    return int(next(counts, 0))


def _count_openai_tokens(usage: JsonObject, prompt_name: str, output_name: str) -> Tokens:
    prompt, output = (_find_count(usage.get(f"{name}_tokens")) for name in (prompt_name, output_name))
    details = as_object(usage.get(f"{prompt_name}_tokens_details"))
    cache_read = _find_count(
        details.get("cached_tokens"),
        usage.get("cache_read_input_tokens"),
        usage.get("prompt_cache_hit_tokens"),
        usage.get("cached_tokens"),
    )
    cache_write = _find_count(
        details.get("cache_write_tokens"),
        details.get("cache_creation_input_tokens"),
        usage.get("cache_creation_input_tokens"),
    )
    if cache_read + cache_write > prompt:  # the provider excludes them from the prompt count
        prompt += cache_read + cache_write
    # xAI and Gemini exclude reasoning from the output count, and bill it as output.
    reasoning = _find_count(as_object(usage.get(f"{output_name}_tokens_details")).get("reasoning_tokens"))
    output += reasoning if reasoning > output else 0
    return Tokens(
        prompt, max(output, _find_count(usage.get("total_tokens")) - prompt), cache_read, cache_write
    )


class UsageParser:
    """Reads a response in the format of `api`. Subclasses interpret its events."""

    _OUTPUT_FIELD = "output_tokens"

    def __init__(self, api: Api, *, stream: bool, hide_usage: bool) -> None:
        self.has_started = False
        self.is_complete = False
        """The last event of the response has arrived."""
        self._api = api
        self._stream = stream
        self._hide_usage = hide_usage
        self._partial_event = bytearray()
        self._has_output = self._has_error = self._has_stopped = False
        self._usage: JsonObject = {}
        self._options: JsonObject = {}
        self._web_search_count = 0

    def feed(self, chunk: bytes) -> bytes:
        """Read `chunk`, which is whole lines of a stream or a whole body. Return what the client receives."""
        content = chunk if self.has_started else chunk.removeprefix(_UTF8_BOM)
        self.has_started = True
        if not self._stream:
            self.is_complete = True
            if not self._read_payload(content):  # some providers stream regardless of the request
                for line in content.splitlines():
                    self._read_line(line)
            return chunk
        return b"".join(line for line in content.splitlines(keepends=True) if self._read_line(line))

    def summarize(self) -> ResponseSummary:
        """Return the summary of the chunks that were read."""
        self._end_event()
        tokens = self._count_tokens()
        # Some providers report 0 for a count that they do not have.
        has_output_count = tokens.output or (
            self._usage.get(self._OUTPUT_FIELD) == 0 and not self._has_output
        )
        has_ended = self.is_complete or self._has_stopped
        return ResponseSummary(
            tokens=tokens,
            has_final_usage=bool(tokens.prompt and has_output_count and has_ended),
            has_ended=has_ended,
            has_output=self._has_output,
            has_error=self._has_error,
            usage=self._usage,
            options=self._options,
            long_cache_write_tokens=self._count_long_cache_writes(),
            web_search_count=self._web_search_count,
        )

    def _read_line(self, line: bytes) -> bool:
        """Return False if the client must not receive `line`."""
        payload = line.removeprefix(b"data:").strip()
        if not line.strip():
            self._end_event()
        elif line.startswith(b"data:") and payload == b"[DONE]":
            self.is_complete = True
        elif line.startswith(b"data:") and not self._partial_event and (event := self._read_payload(payload)):
            return not (self._hide_usage and self._is_usage_event(event))
        elif line.startswith(_SSE_METADATA):
            self._has_error = self._has_error or line.split() in ([b"event:", b"error"], [b"event:error"])
        else:  # an event with several data lines, or a JSON body in place of a stream
            self._partial_event += payload
        return True

    def _end_event(self) -> None:
        if self._partial_event:
            self._read_payload(self._partial_event)
            self._partial_event.clear()

    def _read_payload(self, payload: bytes | bytearray) -> JsonObject | None:
        if event := _decode_object(payload):
            self._has_output = self._has_output or self._api.contains_output(event)
            self._has_error = self._has_error or self._api.is_error(event)
            self._read_event(event)
        return event

    def _read_options(self, source: JsonObject, *keys: str) -> None:
        self._options |= {key: source[key] for key in keys if isinstance(source.get(key), str)}

    def _read_event(self, event: JsonObject) -> None:
        raise NotImplementedError

    def _count_tokens(self) -> Tokens:
        raise NotImplementedError

    def _count_long_cache_writes(self) -> int | None:
        breakdown = as_object(self._usage.get("cache_creation"))
        return _find_count(breakdown.get("ephemeral_1h_input_tokens")) if breakdown else None

    def _is_usage_event(self, event: JsonObject) -> bool:
        return False


class _ChatUsageParser(UsageParser):
    _OUTPUT_FIELD = "completion_tokens"

    def _read_event(self, event: JsonObject) -> None:
        choices = list_objects(event.get("choices"))
        self._has_stopped = self._has_stopped or any(choice.get("finish_reason") for choice in choices)
        self._read_options(event, "service_tier")
        # Moonshot streams usage inside the choice, and Groq under its own key.
        for source in (*choices, as_object(event.get("x_groq")), event):
            self._usage = as_object(source.get("usage")) or self._usage

    def _count_tokens(self) -> Tokens:
        return _count_openai_tokens(self._usage, "prompt", "completion")

    def _is_usage_event(self, event: JsonObject) -> bool:
        return event.get("choices") == [] and bool(event.get("usage")) and not event.get("error")


class _MessagesUsageParser(UsageParser):
    def _read_event(self, event: JsonObject) -> None:
        message = as_object(event.get("message")) if event.get("type") == "message_start" else event
        # Counts are cumulative. A later event omits, or gives as null or 0, those that it does not update.
        for key, value in as_object(message.get("usage")).items():
            if value or key not in self._usage:
                self._usage[key] = value
        if event.get("type") == "message_start":
            self._usage.pop("output_tokens", None)  # a placeholder, usually 1
        # Anthropic's `service_tier` names prepaid capacity, and does not change the rates.
        self._read_options(self._usage, "speed", "inference_geo")
        self._web_search_count = _find_count(
            as_object(self._usage.get("server_tool_use")).get("web_search_requests")
        )
        self._has_stopped = self._has_stopped or bool(as_object(event.get("delta", event)).get("stop_reason"))
        self.is_complete = self.is_complete or event.get("type") == "message_stop"

    def _count_tokens(self) -> Tokens:
        # With server-side compaction, only `iterations` includes the tokens that the compaction used.
        iterations = list_objects(self._usage.get("iterations"))
        uncached, output, cache_read, cache_write = (
            max(_find_count(self._usage.get(key)), sum(_find_count(usage.get(key)) for usage in iterations))
            for key in (
                "input_tokens",
                "output_tokens",
                "cache_read_input_tokens",
                "cache_creation_input_tokens",
            )
        )
        return Tokens(uncached + cache_read + cache_write, output, cache_read, cache_write)


class _ResponsesUsageParser(UsageParser):
    def _read_event(self, event: JsonObject) -> None:
        response = as_object(event.get("response", event))
        self._usage = as_object(response.get("usage")) or self._usage
        self._read_options(response, "service_tier")
        if items := list_objects(response.get("output")):
            self._web_search_count = sum(item.get("type") == "web_search_call" for item in items)
        self._has_stopped = self._has_stopped or response.get("status") in ("completed", "incomplete")
        self.is_complete = self.is_complete or event.get("type") in responses.FINAL_EVENT_TYPES

    def _count_tokens(self) -> Tokens:
        return _count_openai_tokens(self._usage, "input", "output")


_PARSERS = frozendict(chat=_ChatUsageParser, messages=_MessagesUsageParser, responses=_ResponsesUsageParser)


def create_usage_parser(api: Api, *, stream: bool, hide_usage: bool = False) -> UsageParser:
    """Return a parser for one response on `api`.

    `hide_usage` removes the usage event of a chat stream, for a client that did not request it.
    """
    return _PARSERS[api.NAME](api, stream=stream, hide_usage=hide_usage)
