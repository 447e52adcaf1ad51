"""The wire formats of the three model APIs. Each is a module of pure functions that satisfies `Api`.

The Chat Completions view of a request or response is for code that inspects or scripts a conversation.
The gateway never translates what it sends to a provider.
"""

from typing import Literal, Protocol
from urllib.parse import urlsplit

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis import chat, messages, responses

ApiName = Literal["chat", "messages", "responses"]


class Api(Protocol):
    """One wire format."""

    @property
    def NAME(self) -> ApiName:
        """The value of `upstreams.*.api`."""

    @property
    def PATH(self) -> str:
        """The route, relative to a base URL that ends in `/v1`."""

    def build_request(self, model: str, instructions: str, text: str) -> JsonObject:
        """Return a request to `model` with the system prompt `instructions` and one user message."""

    def to_chat_request(self, request: JsonObject) -> JsonObject:
        """Return the Chat Completions view of `request`."""

    def decode_completion(self, body: bytes, *, stream: bool) -> JsonObject:
        """Return the Chat Completions view of a response `body`.

        It has an `error` if the provider reported one, and no `finish_reason` if the stream was truncated.
        Raise ValueError, LookupError, TypeError or AttributeError if `body` is not in this format.
        """

    def encode_completion(self, completion: JsonObject, *, stream: bool) -> bytes:
        """Return the response body for the text, tool calls and usage of a chat `completion`."""

    def contains_output(self, event: JsonObject) -> bool:
        """Return True if a stream event or response contains generated text, reasoning or a tool call."""

    def is_error(self, event: JsonObject) -> bool:
        """Return True if a stream event or response reports a failure."""

    def build_error_body(self, error: JsonObject) -> JsonObject:
        """Return the response body for an `error` that has a `message`, `type` and `code`."""

    def encode_error_event(self, error: JsonObject) -> bytes:
        """Return the event that ends a stream with `error`."""


APIS: frozendict[ApiName, Api] = frozendict[ApiName, Api](
    {"chat": chat, "messages": messages, "responses": responses}
)


def find_api(url: str) -> Api | None:
    """Return the API whose route ends the path of `url`, or None."""
    path = urlsplit(url).path.rstrip("/")
    return next((api for api in APIS.values() if path.endswith(api.PATH)), None)
