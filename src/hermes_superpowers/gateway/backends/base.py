"""The interface between the server and whatever produces a model's response."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis import Api


class GatewayError(Exception):
    """An HTTP error response to a call. Hermes decides from `status` whether to retry, compact or stop.

    `kind` and `code` are sent as `error.type` and `error.code`. `maybe_billed` means that the provider may
    have processed the request, as after a timeout. `upstream_body` is a provider's own error response,
    which is sent in place of a generated one.
    """

    def __init__(
        self,
        status: int,
        message: str,
        *,
        kind: str = "api_error",
        code: str | None = None,
        retry_after: str | None = None,
        maybe_billed: bool = False,
        upstream_body: JsonObject | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.kind = kind
        self.code = code
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed
        self.upstream_body = upstream_body

    @property
    def details(self) -> JsonObject:
        """The `error` object of the response."""
        return {"message": self.message, "type": self.kind, "code": self.code}


def build_invalid_request_error(message: str) -> GatewayError:
    """Return a 400 error with `message`."""
    return GatewayError(400, message, kind="invalid_request_error")


@dataclass(frozen=True)
class CallContext:
    """The parts of an HTTP exchange other than its bodies."""

    api: Api
    request_headers: Mapping[str, str] = frozendict()
    """The client's headers, including its gateway token."""
    query_string: str = ""
    response_headers: dict[str, str] = field(default_factory=dict)
    """A backend adds the provider's headers here before it yields a chunk or raises."""


class Backend(Protocol):
    def complete(self, request: JsonObject, context: CallContext, /) -> AsyncGenerator[bytes]:
        """Yield the response body for `request`, both in the format of `context.api`.

        The body is server-sent events if `request["stream"]` is true, and each chunk then ends with a line
        ending. Raise GatewayError on failure. The caller closes the generator to cancel the call.
        """


@runtime_checkable
class SubscriptionBackend(Protocol):
    """A backend whose calls a subscription may cover."""

    async def is_on_subscription(self, model: str, /) -> bool:
        """Return True if a call to `model` costs no money."""
