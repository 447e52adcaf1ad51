"""A model request as the client sent it."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis import Api
from hermes_superpowers.gateway.apis.events import as_object
from hermes_superpowers.gateway.backends.base import GatewayError, build_invalid_request_error
from hermes_superpowers.gateway.server.routes import LONG_CACHE_PATTERN

_MODEL_SELECTION_FIELDS = ("models", "fallbacks", "preset")


@dataclass(frozen=True)
class ClientRequest:
    api: Api
    body: JsonObject
    byte_count: int
    has_cache_marks: bool
    uses_long_cache: bool
    bucket: str = ""
    session: str = ""
    upstream: str = ""
    """Set by a client that built the request for this provider, and so needs no adaptation to it."""

    @property
    def stream(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def requests_usage(self) -> bool:
        return bool(as_object(self.body.get("stream_options")).get("include_usage"))


def _decode_json(data: bytes) -> Any:
    try:
        return from_json(data, cache_strings=False)  # seven times faster than `json` on a long prompt
    except ValueError:  # it rejects a BOM, and the unpaired surrogates that truncated tool output contains
        return json.loads(data.decode("utf-8-sig"))


def _validate_conversation(api: Api, body: JsonObject) -> None:
    if api.NAME == "responses":
        items = body.get("input", "")
        if not isinstance(items, str) and not (
            isinstance(items, list) and all(isinstance(i, dict) for i in items)
        ):
            raise build_invalid_request_error("`input` must be a string or a list of objects.")
        if not (items or body.get("previous_response_id") or body.get("conversation") or body.get("prompt")):
            raise build_invalid_request_error("`input` must not be missing or empty.")
        return
    messages = body.get("messages")
    if not (messages and isinstance(messages, list)) or not all(
        isinstance(as_object(message).get("role"), str) for message in messages
    ):
        raise build_invalid_request_error(
            "`messages` must be a list of at least one object, each with a `role`."
        )


def parse_request(
    api: Api, data: bytes, *, bucket: str = "", session: str = "", upstream: str = ""
) -> ClientRequest:
    """Parse the body `data` on `api`, with labels from the headers. Raise GatewayError if invalid."""
    try:
        body = _decode_json(data)
    except (ValueError, RecursionError) as error:
        raise build_invalid_request_error(
            "The request body must be JSON, in UTF-8 and not nested too deeply."
        ) from error
    if not isinstance(body, dict) or not isinstance(body.get("model"), str):
        raise build_invalid_request_error("The request body must be a JSON object with a `model`.")
    _validate_conversation(api, body)
    if not isinstance(body.get("stream"), bool | None):
        raise build_invalid_request_error("`stream` must be true or false.")
    for field in _MODEL_SELECTION_FIELDS:
        if body.get(field):
            message = f"`{field}` could select a model that is not on the allow-list. Remove it."
            raise GatewayError(403, message, kind="superpowers_model")
    has_cache_marks = b'"cache_control"' in data
    uses_long_cache = has_cache_marks and bool(LONG_CACHE_PATTERN.search(data))
    return ClientRequest(api, body, len(data), has_cache_marks, uses_long_cache, bucket, session, upstream)
