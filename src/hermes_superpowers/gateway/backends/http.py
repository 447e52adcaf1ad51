"""The backend that forwards a call to a provider over HTTP."""

import json
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import aiohttp

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.redaction import MIN_SECRET_LENGTH
from hermes_superpowers.gateway.apis.events import as_object
from hermes_superpowers.gateway.backends import forwarding
from hermes_superpowers.gateway.backends.api_keys import ApiKeySource
from hermes_superpowers.gateway.backends.base import CallContext, GatewayError
from hermes_superpowers.gateway.backends.hosts import find_proxy
from hermes_superpowers.gateway.config import HttpUpstream

MAX_RESPONSE_BYTES = 64 * 1024 * 1024
_MAX_ERROR_CHARS = 4000
_PROXY_TIMEOUT_STATUSES = (504, 524)
_ERRORS_BEFORE_SENDING = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
)


def create_session() -> aiohttp.ClientSession:
    """Return a session with no connection limit and no cookies."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
        cookie_jar=aiohttp.DummyCookieJar(),
        max_field_size=65_536,
    )


def _build_url(upstream: HttpUpstream, client_query: str) -> str:
    """A parameter in `base_url` overrides the client's."""
    configured_query = urlsplit(upstream.base_url).query
    configured_names = {name for name, _ in parse_qsl(configured_query, keep_blank_values=True)}
    parameters = [item for item in client_query.split("&") if item.partition("=")[0] not in configured_names]
    query = "&".join(filter(None, [configured_query, *parameters]))
    return f"{upstream.endpoint_url}?{query}" if query else upstream.endpoint_url


def _check_size(body: bytearray) -> None:
    if len(body) > MAX_RESPONSE_BYTES:
        raise GatewayError(
            502, f"The provider's response exceeds {MAX_RESPONSE_BYTES:,} bytes.", maybe_billed=True
        )


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for data in response.content.iter_any():
        body += data
        _check_size(body)
    return bytes(body)


async def _read_lines(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes]:
    """Yield the body as it arrives, in chunks that end at a line ending."""
    buffer = bytearray()
    async for data in response.content.iter_any():
        end = data.rfind(b"\n") + 1
        if end:
            yield bytes(buffer) + data[:end]
            buffer.clear()
        buffer += data[end:]
        _check_size(buffer)
    if buffer:
        yield bytes(buffer)


class HttpBackend:
    """Sends calls to the upstream `name` through `session`, with that upstream's key."""

    def __init__(self, name: str, upstream: HttpUpstream, session: aiohttp.ClientSession) -> None:
        self.key_source = ApiKeySource(name, upstream)
        self._name = name
        self._upstream = upstream
        self._session = session
        self._find_proxy = cache(find_proxy)

    async def complete(self, request: JsonObject, context: CallContext) -> AsyncGenerator[bytes]:
        url = _build_url(self._upstream, context.query_string)
        headers = forwarding.filter_headers(context.request_headers)
        if "json" not in headers.get("content-type", ""):
            headers["content-type"] = "application/json"
        try:
            response, key = await self._send_with_key(url, headers, json.dumps(request).encode())
            async with response:
                for name, value in forwarding.filter_headers(response.headers).items():
                    if len(key) < MIN_SECRET_LENGTH or key not in value:
                        context.response_headers[name] = value
                await self._check_status(response, key)
                if not request.get("stream"):
                    yield forwarding.redact_success_body(
                        await _read_body(response), key, context.api, stream=False
                    )
                    return
                async for lines in _read_lines(response):
                    yield forwarding.redact_success_body(lines, key, context.api, stream=True)
        except _ERRORS_BEFORE_SENDING as error:
            cause = f"Cannot connect to upstream {self._name!r} ({type(error).__name__})."
            raise GatewayError(502, f"{cause} Check its base_url, the network and any proxy.") from error
        except aiohttp.ClientError as error:
            message = f"The response from upstream {self._name!r} was interrupted ({type(error).__name__})."
            raise GatewayError(502, message, maybe_billed=True) from error

    async def fetch_json(self, url: str) -> Any:
        """Return the JSON at `url`. Raise GatewayError, aiohttp.ClientError or ValueError on failure."""
        response, key = await self._send_with_key(url, {}, None)
        async with response:
            await self._check_status(response, key)
            return json.loads(await _read_body(response), parse_float=Decimal)

    async def _send_with_key(
        self, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> tuple[aiohttp.ClientResponse, str]:
        """Return the response and the key that was used. After a 401, retry once if the key has changed."""
        key = await self.key_source.get_key()
        response = await self._send_request(url, headers, body, key)
        if response.status == 401:
            try:
                new_key = await self.key_source.get_key(rejected_key=key)
            except BaseException:
                response.close()
                raise
            if new_key != key:
                response.close()
                return await self._send_request(url, headers, body, new_key), new_key
        return response, key

    async def _send_request(
        self, url: str, headers: Mapping[str, str], body: bytes | None, key: str
    ) -> aiohttp.ClientResponse:
        upstream = self._upstream
        headers = {**headers, **{name.lower(): value for name, value in upstream.extra_headers.items()}}
        if key:
            name = upstream.api_key_header or ("x-api-key" if upstream.api == "messages" else "authorization")
            headers[name] = f"Bearer {key}" if name == "authorization" else key
        proxy = self._find_proxy(url.partition("?")[0])
        if proxy and not proxy.startswith(("http://", "https://")):
            raise GatewayError(502, "The gateway supports only HTTP proxies. Set https_proxy or no_proxy.")
        return await self._session.request(
            "GET" if body is None else "POST",
            url,
            data=body,
            headers=headers,
            allow_redirects=False,
            proxy=proxy,
        )

    async def _check_status(self, response: aiohttp.ClientResponse, key: str) -> None:
        """Raise the provider's error with its status and body, from which Hermes decides how to recover."""
        status = response.status
        if status < 300 and response.content_type != "text/html":
            return
        if status < 400:
            cause = f"Upstream {self._name!r} returned a redirect or a web page (status {status})."
            raise GatewayError(502, f"{cause} Check its base_url.")
        text = forwarding.redact_key(await _read_body(response), key).decode(errors="replace").strip()
        body: JsonObject = {}
        with suppress(ValueError, RecursionError):
            body = as_object(json.loads(text))
        error = as_object(body.get("error"))
        message = str(error.get("message") or text)[:_MAX_ERROR_CHARS]
        if status == 401:
            cause = f"Upstream {self._name!r} rejected the key. Check {self.key_source.origin}."
            raise GatewayError(401, f"{cause} {message[:300]}".strip(), kind="superpowers_key")
        if str(error.get("type")).startswith("superpowers_"):  # only this gateway reports its caps
            error["type"] = "api_error"
        raise GatewayError(
            status,
            message or f"Upstream {self._name!r} returned status {status}.",
            maybe_billed=status in _PROXY_TIMEOUT_STATUSES,
            upstream_body=body or None,
        )
