"""Delivery of responses and errors to clients, and the calls that are in flight."""

import asyncio
import logging
import sqlite3
import traceback
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote

from aiohttp import web

from hermes_superpowers.gateway.apis import Api
from hermes_superpowers.gateway.backends.base import CallContext, GatewayError
from hermes_superpowers.gateway.server.admission import AdmittedCall
from hermes_superpowers.gateway.server.call import execute_call
from hermes_superpowers.gateway.server.reload import ConfigReloader
from hermes_superpowers.gateway.server.reserver import Reservation, Reserver

log = logging.getLogger(__name__)


def _to_gateway_error(error: Exception) -> GatewayError:
    if isinstance(error, GatewayError):
        return error
    if isinstance(error, sqlite3.Error):
        return GatewayError(
            503, f"The ledger is unusable ({error}). Check its disk.", kind="superpowers_ledger"
        )
    # An exception's message can quote a prompt or a key.
    log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return GatewayError(500, f"The gateway failed with {type(error).__name__}. Its log has the traceback.")


def build_error_response(
    api: Api, error: Exception, headers: Mapping[str, str] = frozendict()
) -> web.Response:
    """Return the response for `error` in the format of `api`, with the provider's `headers`."""
    error = _to_gateway_error(error)
    headers = {name: value for name, value in headers.items() if name != "content-type"}
    if error.retry_after:
        headers["retry-after"] = error.retry_after
    body = error.upstream_body or api.build_error_body(error.details)
    return web.json_response(body, status=error.status, headers=headers)


class Relay:
    """Runs each admitted call in a task of its own, which can outlive the client's connection."""

    def __init__(self, reloader: ConfigReloader, reserver: Reserver) -> None:
        self._reloader = reloader
        self._reserver = reserver
        self._is_stopping = False
        self._in_flight: dict[asyncio.Task[web.StreamResponse], Reservation] = {}

    async def relay_call(self, call: AdmittedCall, request: web.BaseRequest) -> web.StreamResponse:
        """Execute `call` and return the response to `request`. Raise GatewayError during shutdown."""
        if self._is_stopping:
            await self._reserver.settle_call(call.reservation, None)
            raise GatewayError(503, "The gateway is stopping.", retry_after="5")
        # Started eagerly: a task that is cancelled before its first step would never settle.
        task = asyncio.create_task(self._send_response(call, request), eager_start=True)
        self._in_flight[task] = call.reservation
        task.add_done_callback(self._in_flight.pop)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:  # the client has disconnected
            self._schedule_cancellation(task, call.reservation)
            raise

    async def drain_calls(self) -> None:
        """Refuse new calls, and wait until those in flight have settled."""
        self._is_stopping = True
        for task, reservation in self._in_flight.items():
            self._schedule_cancellation(task, reservation)
        if self._in_flight:
            await asyncio.wait(list(self._in_flight))

    def _schedule_cancellation(
        self, task: asyncio.Task[web.StreamResponse], reservation: Reservation
    ) -> None:
        """Providers report usage last, so a paid call that is cancelled at once is charged its maximum."""
        is_paid = reservation.usd and reservation.call.route.http
        delay_seconds = self._reloader.active.config.gateway.drain_seconds if is_paid else 0
        timer = asyncio.get_running_loop().call_later(
            delay_seconds, lambda: task.cancelling() or task.cancel()
        )
        task.add_done_callback(lambda _: timer.cancel())

    async def _send_response(self, call: AdmittedCall, request: web.BaseRequest) -> web.StreamResponse:
        """The status is sent with the first chunk, so that an earlier error keeps its own status."""
        client_request = call.reservation.call.request
        api, stream = client_request.api, client_request.stream
        context = CallContext(api, request.headers, request.rel_url.raw_query_string)
        response = web.StreamResponse() if stream else web.Response()

        async def send_chunk(chunk: bytes) -> None:
            if not response.prepared:
                response.headers.update(context.response_headers)
                response.headers.update(
                    {name: quote(text, safe=" $,:/[]") for name, text in call.notices.items()}
                )
                response.headers["Content-Type"] = "text/event-stream" if stream else "application/json"
                response.headers["Cache-Control"] = "no-store"
            if isinstance(response, web.Response):
                response.body = chunk
            elif chunk:
                with suppress(ConnectionError):
                    await response.prepare(request)
                    await response.write(chunk)

        try:
            await execute_call(call.reservation, context, self._reserver, send_chunk)
        except Exception as error:
            if not response.prepared:
                return build_error_response(api, error, context.response_headers)
            await send_chunk(b"\n" + api.encode_error_event(_to_gateway_error(error).details))
        return response
