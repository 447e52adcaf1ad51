"""Sends Hermes's model calls to the gateway. `superpowers connect gateway` copies it into Hermes's home.

Hermes adapts a request to the provider's name and host in more than a hundred places. This module therefore
leaves both as they are, and changes the destination in the HTTP client, after the request is complete. It is
installed as a model provider plugin, which Hermes imports before any model call, though it registers none.
"""

import asyncio
import importlib
import importlib.util
import json
import re
from pathlib import Path
from typing import Any

from hermes_constants import get_hermes_home  # type: ignore[import-not-found]

from .gateway_starter import GatewayStartError, ensure_gateway

SETTINGS_PATH = "plugins/model-providers/superpowers-gateway/settings.json"
# Hermes shows the message of this status at once. It would retry a connection error for 40 seconds, and after
# a 401 or 402 it would suspend the user's API key for up to an hour and advise buying credits.
REFUSAL_STATUS = 424

_API_PATH = re.compile(r"/(chat/completions|messages|responses)$")
_UNSUPPORTED_API_PATH = re.compile(
    r"(:generateContent|:streamGenerateContent|/invoke(-with-response-stream)?)$"
)
_KEY_HEADERS = ("authorization", "x-api-key", "api-key")


class _CallRefusedError(Exception):
    """A model call that would not be metered."""


def _load_settings() -> dict[str, Any] | None:
    """One Hermes process may serve several profiles, and `--undo` applies to those that are running."""
    try:
        return dict(json.loads(Path(get_hermes_home(), SETTINGS_PATH).read_bytes()))
    except FileNotFoundError:
        return None


def _redirect_request(httpx: Any, request: Any) -> Any:
    """Return `request` addressed to the gateway, which is then running, or None if it is not a model call."""
    url = str(request.url.copy_with(query=None, userinfo=b""))
    api_path = _API_PATH.search(url)
    settings = _load_settings() if request.method == "POST" else None
    if settings is None:
        return None
    upstream = settings["upstreams"].get(url)
    if not api_path or not (upstream or url == settings["url"] + api_path[0]):
        _refuse_model_call(request, url)
        return None
    ensure_gateway(settings)
    headers = httpx.Headers(request.headers)
    for name in _KEY_HEADERS:
        headers.pop(name, None)
    headers["Authorization"] = f"Bearer {settings['token']}"
    if upstream:
        headers["X-Superpowers-Upstream"] = upstream
    gateway_url = httpx.URL(settings["url"] + api_path[0]).copy_with(query=request.url.query or None)
    headers["Host"] = gateway_url.netloc.decode()
    return httpx.Request(
        "POST", gateway_url, headers=headers, stream=request.stream, extensions=request.extensions
    )


def _refuse_model_call(request: Any, url: str) -> None:
    """Messaging platforms, MCP servers and search tools use the same paths, but no model SDK."""
    is_sdk_call = "x-stainless-lang" in request.headers or "anthropic-version" in request.headers
    if is_sdk_call or url.endswith("enerateContent"):
        raise _CallRefusedError(
            f"Superpowers blocked a model call to {url}: the gateway has no upstream for it, so no cap would "
            "apply. Select that provider in `hermes model`, then run `superpowers connect gateway` again."
        )


def _build_error_response(httpx: Any, error: Exception) -> Any:
    details = {"type": "superpowers_connection", "message": str(error)}
    return httpx.Response(REFUSAL_STATUS, json={"type": "error", "error": details})


def _relabel_refusal(response: Any) -> None:
    """Pipelines run their own gateway, and need its statuses."""
    is_own_error = re.search(rb'"type": ?"superpowers_(cap|token)"', response.content)
    if is_own_error and "start" in (_load_settings() or {}):
        response.status_code = REFUSAL_STATUS


class _RedirectingTransport:
    """An httpx transport that passes model calls to `direct_transport`, which uses no proxy."""

    def __init__(self, httpx: Any, transport: Any, direct_transport: Any) -> None:
        self._httpx = httpx
        self._transport = transport
        self._direct_transport = direct_transport

    def handle_request(self, request: Any) -> Any:
        try:
            redirected = _redirect_request(self._httpx, request)
        except (_CallRefusedError, GatewayStartError) as error:
            return _build_error_response(self._httpx, error)
        if redirected is None:
            return self._transport.handle_request(request)
        response = self._direct_transport.handle_request(redirected)
        if response.status_code in (401, 402):
            response.read()
            _relabel_refusal(response)
        return response

    async def handle_async_request(self, request: Any) -> Any:
        try:
            redirected = await asyncio.to_thread(_redirect_request, self._httpx, request)
        except (_CallRefusedError, GatewayStartError) as error:
            return _build_error_response(self._httpx, error)
        if redirected is None:
            return await self._transport.handle_async_request(request)
        response = await self._direct_transport.handle_async_request(redirected)
        if response.status_code in (401, 402):
            await response.aread()
            _relabel_refusal(response)
        return response


def _patch_client(httpx: Any, client_class: Any) -> None:
    select_transport = client_class._transport_for_url

    def select_redirecting_transport(client: Any, url: Any) -> Any:
        transport = select_transport(client, url)
        if _API_PATH.search(url.path) or _UNSUPPORTED_API_PATH.search(url.path):
            # Hermes interrupts a call by closing the sockets of the client's own transport.
            return _RedirectingTransport(httpx, transport, client._transport)
        return transport

    client_class._transport_for_url = select_redirecting_transport
    client_class.superpowers_redirect = True


for _module in map(importlib.import_module, filter(importlib.util.find_spec, ("httpx", "httpx2"))):
    for _client_class in (_module.Client, _module.AsyncClient):
        if not hasattr(_client_class, "superpowers_redirect"):
            _patch_client(_module, _client_class)
