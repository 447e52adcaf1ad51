"""Starting and stopping a gateway."""

import asyncio
import logging
import os
import secrets
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from pathlib import Path

from aiohttp import web

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.accounting.async_ledger import AsyncLedger
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.backends.base import Backend
from hermes_superpowers.gateway.backends.http import create_session
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.active_config import ServerResources
from hermes_superpowers.gateway.server.handler import RequestHandler
from hermes_superpowers.gateway.server.reload import ConfigReloader

_START_STOP_TIMEOUT_SECONDS = 120


@asynccontextmanager
async def _listen_on_port(handler: RequestHandler, port: int) -> AsyncGenerator[int]:
    # aiohttp's own log quotes the bytes of a malformed request, including its token and prompt.
    null_logger = logging.Logger("null", logging.CRITICAL + 1)
    server = web.Server(
        handler.handle_request, handler_cancellation=True, access_log=None, logger=null_logger
    )
    runner = web.ServerRunner(server, shutdown_timeout=0.01)
    await runner.setup()
    site = web.TCPSite(runner, "127.0.0.1", port, backlog=1024)
    try:
        await site.start()
    except OSError as error:
        raise UserError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. `superpowers gateway status` "
            "shows whether a gateway is running; --port chooses another port."
        ) from error
    try:
        yield runner.addresses[0][1]
    finally:
        await site.stop()
        await handler.relay.drain_calls()
        await runner.cleanup()


@contextmanager
def serve_in_thread(
    config: GatewayConfig,
    *,
    ledger: Path,
    backends: Mapping[str, Backend] = frozendict(),
    port: int = 0,
    token: str | None = None,
    reload_config: Callable[[], GatewayConfig] | None = None,
) -> Generator[GatewayAddress]:
    """Serve `config` on loopback with the ledger file `ledger`, and yield the gateway's address.

    `backends` maps upstream names to backends that the caller provides. `port` defaults to a free port, and
    `token` to a random one. `reload_config` is called whenever the config file changes; its result
    replaces `config`, unless it raises. On exit, every call in flight is settled. Raise UserError if the
    gateway cannot start.
    """
    token = token or secrets.token_hex(24)
    started: Future[GatewayAddress] = Future()
    stop_requested: Future[None] = Future()

    async def run_server() -> None:
        try:
            async with AsyncExitStack() as stack:
                async_ledger = await stack.enter_async_context(aclosing(AsyncLedger(ledger)))
                session = await stack.enter_async_context(create_session())
                reloader = ConfigReloader(config, ServerResources(async_ledger, session, backends))
                handler = RequestHandler(reloader, async_ledger, token)
                bound_port = await stack.enter_async_context(_listen_on_port(handler, port))
                if reload_config:
                    stack.callback(asyncio.create_task(reloader.watch_file(reload_config)).cancel)
                started.set_result(GatewayAddress.on_port(bound_port, token))
                await asyncio.wrap_future(stop_requested)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=lambda: asyncio.run(run_server()), name="gateway", daemon=True)
    thread.start()
    try:
        yield started.result(timeout=_START_STOP_TIMEOUT_SECONDS)
    finally:
        stop_requested.set_result(None)
        thread.join(timeout=config.gateway.drain_seconds + _START_STOP_TIMEOUT_SECONDS)
