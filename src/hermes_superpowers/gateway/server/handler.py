"""The HTTP handler: authentication, routing and request limits."""

import asyncio
import hmac
import re
from urllib.parse import unquote

from aiohttp import web

from hermes_superpowers.gateway.accounting.async_ledger import AsyncLedger
from hermes_superpowers.gateway.apis import APIS, chat, find_api
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.server.admission import Admission
from hermes_superpowers.gateway.server.budget import compute_budget
from hermes_superpowers.gateway.server.client_request import parse_request
from hermes_superpowers.gateway.server.relay import Relay, build_error_response
from hermes_superpowers.gateway.server.reload import ConfigReloader
from hermes_superpowers.gateway.server.reserver import Reserver

MAX_REQUEST_BYTES = 32 * 1024 * 1024
_MAX_LABEL_CHARS = 200
_BODY_TIMEOUT_SECONDS = 60
_METHODS = frozendict({api.PATH: "POST" for api in APIS.values()} | {"/models": "GET", "/budget": "GET"})
_PATH = re.compile(rf"(?:/b/(?P<bucket>[^/]+))?/v1(?P<route>{'|'.join(_METHODS)})/?")
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


def _validate_label(text: str, label_name: str) -> str:
    if len(text) > _MAX_LABEL_CHARS or not text.isprintable():
        raise GatewayError(400, f"The {label_name} must be at most {_MAX_LABEL_CHARS} printable characters.")
    return text.strip()


def _check_origin(request: web.BaseRequest) -> None:
    """A web page can reach loopback directly, or under its own host name by DNS rebinding."""
    headers = request.headers
    is_from_page = "Origin" in headers or headers.get("Sec-Fetch-Site", "none") != "none"
    if is_from_page or not _LOOPBACK_HOST.fullmatch(headers.get("Host", "")):
        raise GatewayError(403, "The gateway refuses web pages, and any Host but 127.0.0.1 or localhost.")


def _check_request_size(byte_count: int) -> None:
    if byte_count > MAX_REQUEST_BYTES:
        raise GatewayError(413, f"The request exceeds the gateway's limit of {MAX_REQUEST_BYTES:,} bytes.")


async def _read_body(request: web.BaseRequest) -> bytes:
    _check_request_size(request.content_length or 0)
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    chunks, byte_count = [], 0
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
            while chunk := await request.content.readany():
                chunks.append(chunk)
                byte_count += len(chunk)
                _check_request_size(byte_count)
        return b"".join(chunks)
    except TimeoutError as error:
        raise GatewayError(
            408, f"The request body did not arrive within {_BODY_TIMEOUT_SECONDS} s."
        ) from error


class RequestHandler:
    """Serves the config in `reloader` to clients that present `token`."""

    def __init__(self, reloader: ConfigReloader, ledger: AsyncLedger, token: str) -> None:
        self._reloader = reloader
        self._ledger = ledger
        self._token = token.encode()
        self._reserver = Reserver(ledger)
        self._admission = Admission(reloader, self._reserver, ledger)
        self.relay = Relay(reloader, self._reserver)

    async def handle_request(self, request: web.BaseRequest) -> web.StreamResponse:
        """Return the response to `request`. An error has the format of the API that was called."""
        try:
            return await self._dispatch_request(request)
        except Exception as error:
            return build_error_response(find_api(request.rel_url.raw_path) or chat, error)

    async def _dispatch_request(self, request: web.BaseRequest) -> web.StreamResponse:
        _check_origin(request)
        if request.path == "/healthz":
            return web.json_response({"ok": True})
        # Hermes probes for LM Studio and others first, and reads our prices only if those return 404.
        match = _PATH.fullmatch(request.rel_url.raw_path)
        if match is None or request.method != _METHODS[match["route"]]:
            routes = ", ".join(f"{method} /v1{path}" for path, method in _METHODS.items())
            raise GatewayError(404, f"The gateway serves only {routes}.")
        self._check_token(request)

        headers = request.headers
        bucket = _validate_label(
            unquote(match["bucket"] or "") or headers.get("X-Superpowers-Bucket", ""), "bucket"
        )
        api = find_api(match["route"])
        if api is None:
            return (
                self._list_models()
                if match["route"] == "/models"
                else await self._get_budget(request, bucket)
            )
        client_request = parse_request(
            api,
            await _read_body(request),
            bucket=bucket,
            session=_validate_label(headers.get("X-Superpowers-Session", ""), "session"),
            upstream=_validate_label(headers.get("X-Superpowers-Upstream", ""), "upstream"),
        )
        return await self.relay.relay_call(await self._admission.admit_request(client_request), request)

    def _check_token(self, request: web.BaseRequest) -> None:
        scheme, _, bearer_token = request.headers.get("Authorization", "").partition(" ")
        tokens = (bearer_token if scheme.lower() == "bearer" else "", request.headers.get("x-api-key", ""))
        if not any(hmac.compare_digest(token.encode(errors="replace"), self._token) for token in tokens):
            message = (
                "The gateway's token is missing or wrong. `superpowers gateway status` shows its location."
            )
            raise GatewayError(401, message, kind="superpowers_token")

    def _list_models(self) -> web.Response:
        entries = [route.build_list_entry(name) for name, route in self._reloader.active.routes.items()]
        return web.json_response({"object": "list", "data": entries})

    async def _get_budget(self, request: web.BaseRequest, bucket: str) -> web.Response:
        model = request.query.get("model", "")
        budget = await compute_budget(
            self._reloader.active, self._ledger, self._reserver.histories, bucket, model
        )
        budget = budget.model_copy(update={"config_error": self._reloader.error})
        return web.json_response(budget.model_dump(exclude_defaults=True))
