"""The HTTP client for this package's own gateway. It never uses a proxy: requests contain the token."""

import http.client
import json
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from pydantic import BaseModel, ValidationError

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.apis import APIS, ApiName, messages
from hermes_superpowers.gateway.apis.events import as_object

CAP_ERROR_TYPE = "superpowers_cap"
"""The `error.type` of a refusal at a cap. `error.code` is then the cap's scope, such as `day` or `bucket`."""


class GatewayConnectionError(Exception):
    """No complete HTTP response arrived. `__cause__` is the socket or protocol error."""


class Budget(BaseModel, frozen=True):
    """The body of `GET /v1/budget`. Installed plugins read these keys."""

    remaining_usd: float | None
    """The least that remains under any cap, or None if no cap applies."""
    low: bool
    """A cap has reached `caps.low_at`."""
    warning: bool
    """A cap has reached `caps.warn_at`."""
    lane: str
    """A sentence for each model whose `cheaper` model is in use."""
    message: str
    config_error: str | None = None
    """Why the latest edit of the config was rejected. The key is absent if it was accepted."""


class ErrorDetails(NamedTuple):
    """The fields of an error response. Each is empty if the response lacks it."""

    type: str
    code: str
    message: str


@dataclass(frozen=True)
class GatewayResponse:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def error(self) -> ErrorDetails:
        """The error in `body`, on any API. If it has no message, the message is the whole body."""
        error: JsonObject = {}
        with suppress(ValueError, RecursionError):
            error = as_object(as_object(json.loads(self.body)).get("error"))
        error_type, code, message = (str(error.get(field) or "") for field in ErrorDetails._fields)
        return ErrorDetails(error_type, code, message or self.body.decode(errors="replace"))


def _send_request(
    address: GatewayAddress, path: str, body: bytes | None, headers: Mapping[str, str], timeout_seconds: float
) -> GatewayResponse:
    url = urlsplit(address.url)
    headers = {**headers, "Authorization": f"Bearer {address.token}"}
    try:
        with closing(http.client.HTTPConnection(url.netloc, timeout=timeout_seconds)) as connection:
            connection.request("GET" if body is None else "POST", url.path + path, body, headers)
            response = connection.getresponse()
            return GatewayResponse(response.status, response.headers, response.read())
    except (OSError, http.client.HTTPException) as error:
        raise GatewayConnectionError(f"No response from {address.url} ({type(error).__name__}).") from error


def post_model_request(
    address: GatewayAddress,
    api_name: ApiName,
    body: JsonObject,
    *,
    headers: Mapping[str, str] = frozendict(),
    timeout_seconds: float = 1200,
) -> GatewayResponse:
    """Send `body` and `headers` to the route of `api_name`, and return the whole response, of any status.

    Raise GatewayConnectionError if the connection fails or is idle for `timeout_seconds`.
    """
    defaults = {
        "content-type": "application/json",
        **(messages.VERSION_HEADER if api_name == "messages" else {}),
    }
    headers = defaults | {name.lower(): value for name, value in headers.items()}
    return _send_request(address, APIS[api_name].PATH, json.dumps(body).encode(), headers, timeout_seconds)


def fetch_budget(address: GatewayAddress, model: str = "") -> Budget | None:
    """Return the budget for calls to `model`, or to any model. Return None if nothing listens at `address`.

    Raise UserError if the listener is not a gateway that accepts the token.
    """
    try:
        response = _send_request(address, f"/budget?{urlencode({'model': model})}", None, {}, 30)
        if response.status == 200:
            return Budget.model_validate_json(response.body)
        cause = f"status {response.status}"
    except GatewayConnectionError as error:
        if isinstance(error.__cause__, ConnectionRefusedError):
            return None
        cause = type(error.__cause__).__name__
    except ValidationError:
        cause = "unexpected response body"
    raise UserError(
        f"The server at {address.url} is not a gateway with this token ({cause}). "
        f"Check SUPERPOWERS_GATEWAY_TOKEN, or set another gateway.port in {paths.get_config_path()}."
    )
