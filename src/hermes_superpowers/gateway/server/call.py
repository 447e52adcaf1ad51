"""The execution of one admitted call, from its reservation to its settlement."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from contextlib import aclosing

from hermes_superpowers.gateway.accounting.usage_parser import create_usage_parser
from hermes_superpowers.gateway.backends.base import CallContext, GatewayError
from hermes_superpowers.gateway.server.reserver import Reservation, Reserver
from hermes_superpowers.gateway.server.routes import Route

_CLOSE_TIMEOUT_SECONDS = 1  # after the last event, reading to the end lets the connection be reused


async def _join_chunks(chunks: AsyncIterable[bytes]) -> AsyncGenerator[bytes]:
    yield b"".join([chunk async for chunk in chunks])


def _build_timeout_error(route: Route, *, is_total: bool) -> GatewayError:
    key = "timeout_seconds" if is_total else "idle_seconds"
    seconds = route.model.timeout_seconds if is_total else route.model.idle_seconds
    cause = "the call did not finish in" if is_total else "no data for"
    message = f"Upstream timeout: {cause} {seconds:g} s. Increase models.{route.name}.{key}."
    return GatewayError(504, message, kind="superpowers_timeout")


async def execute_call(
    reservation: Reservation,
    context: CallContext,
    reserver: Reserver,
    send_chunk: Callable[[bytes], Awaitable[None]],
) -> None:
    """Call the backend and pass each chunk of its response to `send_chunk`. Raise GatewayError if it fails.

    However the call ends, `reservation` is settled exactly once.
    """
    call = reservation.call
    request, model = call.request, call.route.model
    parser = create_usage_parser(request.api, stream=request.stream, hide_usage=not request.requests_usage)
    loop = asyncio.get_running_loop()
    deadline = loop.time() + model.timeout_seconds
    idle_seconds = model.idle_seconds if request.stream else model.timeout_seconds
    maybe_billed = True
    final_chunk = b""  # sent after settlement, so that a client with a whole response finds it in the ledger
    try:
        async with (
            asyncio.timeout_at(min(deadline, loop.time() + idle_seconds)) as timeout,
            aclosing(call.backend.complete(call.upstream_body, context)) as chunks,
        ):
            async for chunk in chunks if request.stream else _join_chunks(chunks):
                client_chunk = parser.feed(chunk)
                if parser.is_complete:
                    final_chunk += client_chunk
                    timeout.reschedule(min(deadline, loop.time() + _CLOSE_TIMEOUT_SECONDS))
                else:
                    timeout.reschedule(min(deadline, loop.time() + idle_seconds))
                    await send_chunk(client_chunk)
    except GatewayError as error:
        maybe_billed = parser.has_started or error.maybe_billed
        if not parser.is_complete:
            raise
    except TimeoutError as error:
        if not parser.is_complete:
            raise _build_timeout_error(call.route, is_total=timeout.when() == deadline) from error
    finally:
        await reserver.settle_call(reservation, parser.summarize() if maybe_billed else None)
    await send_chunk(final_chunk)
