"""Answers each model call with a new Claude Code process, which makes one upstream request."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, contextmanager, suppress

from hermes_superpowers.claude_code.protocol import StreamEndedError
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.backends.base import CallContext, GatewayError
from hermes_superpowers.gateway.backends.claude.account import ClaudeAccount, NotLoggedInError
from hermes_superpowers.gateway.backends.claude.environment import redact_upstream_secrets
from hermes_superpowers.gateway.backends.claude.process import ClaudeProcess, start_claude
from hermes_superpowers.gateway.backends.claude.request import translate_request
from hermes_superpowers.gateway.backends.claude.response import ResponseTranslator
from hermes_superpowers.gateway.backends.claude.thinking import ThinkingCache, delete_expired_thinking
from hermes_superpowers.gateway.claude_config import ClaudeUpstream

MAX_PROCESSES = 16  # about 130 MB each
HEARTBEAT_SECONDS = 10

# By Claude Code's error code. The API reports an empty balance as 400, which Hermes takes for a bad request.
_STATUS_OVERRIDES = {"billing_error": 402}
_DEFAULT_STATUSES = {
    "authentication_failed": 401,
    "rate_limit": 429,
    "overloaded": 529,
    "invalid_request": 400,
}


class ClaudeBackend:
    """The backend of an upstream of kind `claude-cli`."""

    def __init__(self, upstream: ClaudeUpstream) -> None:
        self._upstream = upstream
        self._account: ClaudeAccount | None = None
        self._account_lock = asyncio.Lock()
        self._process_slots = asyncio.Semaphore(MAX_PROCESSES)
        delete_expired_thinking()

    async def is_on_subscription(self, model: str) -> bool:
        """Return True if a subscription pays for calls to `model`. Raise GatewayError on failure."""
        async with self._account_lock:
            if self._account is None:
                with convert_errors(self._upstream):
                    async with start_claude(self._upstream) as claude:
                        self._account = await claude.fetch_account()
                        await claude.wait_for_exit()
            return self._account.is_covered_by_plan(model)

    async def complete(self, request: JsonObject, _: CallContext | None = None) -> AsyncGenerator[bytes]:
        """Yield the response body for the Chat Completions `request`. Raise GatewayError on failure."""
        async with aclosing(self._generate_chunks(request)) as chunks:
            async for data in chat.encode_chunks(chunks, stream=bool(request.get("stream"))):
                yield data

    async def _generate_chunks(self, chat_request: JsonObject) -> AsyncGenerator[JsonObject]:
        await asyncio.to_thread(delete_expired_thinking)
        cache = ThinkingCache(translate_request(chat_request))
        request = cache.request
        call = _ClaudeCall(request.model)
        try:
            with convert_errors(self._upstream):
                async with self._process_slots, start_claude(self._upstream, request) as claude:
                    is_covered = self._update_account(
                        await claude.fetch_account(request.system), request.model
                    )
                    await claude.send_request(request)
                    while not call.is_finished:
                        if chunk := call.feed_frame(await claude.read_frame()):
                            yield chunk
                    for chunk in await call.finish(claude, cache, is_covered=is_covered):
                        yield chunk
        except GatewayError as error:
            error.maybe_billed = call.maybe_billed
            raise

    def _update_account(self, account: ClaudeAccount, model: str) -> bool:
        """Return whether `account`'s plan covers `model`. Raise GatewayError if it no longer does."""
        previous_account, self._account = self._account, account
        is_covered = account.is_covered_by_plan(model)
        if previous_account and previous_account.is_covered_by_plan(model) and not is_covered:
            # The call was admitted as free, so it has no reservation.
            raise GatewayError(503, f"Claude Code's login is now: {account.login}. Try again to use it.")
        return is_covered


class _ClaudeCall:
    """The frames that Claude Code sends between a request and its result."""

    def __init__(self, model: str) -> None:
        self.is_finished = False
        self._response = ResponseTranslator(model)
        self._result_frame: JsonObject = {}
        self._error_frame: JsonObject = {}
        self._is_requested = False
        self._last_chunk_time = time.monotonic()

    @property
    def maybe_billed(self) -> bool:
        is_pending = self._is_requested and not self._result_frame
        return self._response.has_started or self._is_non_streaming or is_pending

    @property
    def _is_non_streaming(self) -> bool:
        """After a 404, Claude Code retries without streaming whatever its settings, and may succeed."""
        return not self._response.has_started and bool(self._result_frame.get("total_cost_usd"))

    def feed_frame(self, frame: JsonObject) -> JsonObject | None:
        match frame:
            case {"type": "stream_event", "event": event}:
                return self._add_heartbeat(self._response.feed_event(event))
            case {"type": "assistant", "error": str()}:
                self._error_frame = self._error_frame or frame
            case {"type": "system", "status": "requesting"}:
                self.is_finished, self._is_requested = self._is_requested, True  # stop at a second request
            case {"type": "result"}:
                self.is_finished, self._result_frame = True, frame
        return None

    def _add_heartbeat(self, chunk: JsonObject | None) -> JsonObject | None:
        """A long tool call yields no chunk for minutes, which would exceed a client's idle timeout."""
        if not chunk and time.monotonic() - self._last_chunk_time < HEARTBEAT_SECONDS:
            return None
        self._last_chunk_time = time.monotonic()
        return chunk or self._response.build_chunk({})

    async def finish(
        self, claude: ClaudeProcess, cache: ThinkingCache, *, is_covered: bool
    ) -> list[JsonObject]:
        if self._result_frame:
            await claude.wait_for_exit()
        if not self._response.is_complete:
            error = self._build_error()
            if error.status == 400 and re.search("signature|thinking", error.message):
                cache.delete_restored_responses()
            raise error
        if not self._response.is_truncated:
            with suppress(
                ValueError, OSError
            ):  # the response is paid for, and is usable without its thinking
                cache.save_response(self._response.build_content_blocks())
        usage = {"list_price_usd": self._result_frame["total_cost_usd"]} if self._result_frame else {}
        return self._response.build_final_chunks(usage | ({"subscription": True} if is_covered else {}))

    def _build_error(self) -> GatewayError:
        if self._is_non_streaming:
            return GatewayError(
                400, "Claude Code's endpoint answers only without streaming. Use one that streams."
            )
        frame = self._error_frame
        code, api_status = frame.get("error", ""), self._result_frame.get("api_error_status") or 0
        status = _STATUS_OVERRIDES.get(code) or (
            api_status if api_status >= 400 else _DEFAULT_STATUSES.get(code, 503)
        )
        message = chat.extract_text(frame.get("message", {}).get("content")) or "The response was cut off."
        # Claude Code rewords errors, but Hermes compacts or shrinks an image on the API's message or code.
        api_message = (
            (frame.get("api_error_params") or {}).get("server_message") or frame.get("api_error") or ""
        )
        return GatewayError(
            status, f"Claude Code: {message}" + ("" if api_message in message else f" ({api_message})")
        )


@contextmanager
def convert_errors(upstream: ClaudeUpstream) -> Generator[None]:
    """Raise each failure as a GatewayError with the status that Hermes expects, without `upstream`'s keys."""
    try:
        yield
    except TimeoutError as error:
        message = f"Claude Code was silent for {upstream.idle_timeout:g} s (`idle_timeout`) and was ended."
        raise GatewayError(503, message) from error
    except (GatewayError, UserError, StreamEndedError) as error:
        status = error.status if isinstance(error, GatewayError) else 503
        message = redact_upstream_secrets(str(error), upstream)
        raise GatewayError(401 if isinstance(error, NotLoggedInError) else status, message) from None
