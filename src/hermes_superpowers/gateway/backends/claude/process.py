"""One Claude Code process, reduced to a client that sends one Messages request."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

from hermes_superpowers.claude_code import discovery, protocol
from hermes_superpowers.claude_code.client import ClaudeCodeClient
from hermes_superpowers.core import paths
from hermes_superpowers.core.async_processes import spawn_process
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.backends.claude.account import ClaudeAccount
from hermes_superpowers.gateway.backends.claude.environment import build_environment
from hermes_superpowers.gateway.backends.claude.request import ClaudeRequest, add_cache_marks
from hermes_superpowers.gateway.claude_config import ClaudeUpstream

FLAGS = (
    *protocol.STREAM_FLAGS,
    *("--include-partial-messages", "--thinking-display", "summarized"),
    *("--tools", "", "--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--permission-mode", "dontAsk", "--no-session-persistence"),
    # Despite --max-turns it retries a truncated, empty or refused response, unless its budget is used up.
    *("--max-turns", "1", "--max-budget-usd", "0.0000001"),
)
EXIT_TIMEOUT_SECONDS = 2


class ClaudeProcess(ClaudeCodeClient):
    """A Claude Code process that was started with FLAGS."""

    async def fetch_account(self, system_prompt: str = "") -> ClaudeAccount:
        """Perform the handshake with `system_prompt`, and return the login and its models."""
        return ClaudeAccount.from_handshake(await self.initialize(system_prompt))

    async def send_request(self, request: ClaudeRequest) -> None:
        """Start the model call `request`. Its turns go in the request body, which Claude Code does not edit.

        Turns that are replayed as frames are edited: 2.1.358 adds notes, on a subscription inside the newest
        tool result, so no request would be a prefix of the next and the prompt cache would never be read.
        A settings file is limited to 2 MiB. A control request has no such limit and leaves nothing on disk.
        """
        body = json.dumps(request.body | {"messages": add_cache_marks(request)})
        await self.send_control_request(
            "apply_flag_settings", settings={"env": {"CLAUDE_CODE_EXTRA_BODY": body}}
        )
        # Claude Code derives its first system block from the start of this message.
        await self.send_user_message(
            chat.extract_text(request.turns[0]["content"])[:1000].strip() or "(empty)"
        )

    async def fetch_context_length(self) -> int:
        """Return the context window, in tokens, of the model that the process was started with."""
        return int((await self.send_control_request("get_context_usage", detail="summary"))["maxTokens"])

    async def wait_for_exit(self) -> None:
        """Close stdin and wait up to EXIT_TIMEOUT_SECONDS: the process may be saving a refreshed login."""
        self.child.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.child.process.wait(), EXIT_TIMEOUT_SECONDS)


@asynccontextmanager
async def start_claude(
    upstream: ClaudeUpstream, request: ClaudeRequest | None = None
) -> AsyncIterator[ClaudeProcess]:
    """Start the Claude Code of `upstream`, with the model options of `request`, and kill it on exit."""
    flags, variables = _build_model_options(request) if request else ((), {})
    command = [*discovery.find_claude(upstream.command), *FLAGS, *flags]
    directory = paths.get_state_directory() / "claude/empty"
    directory.mkdir(parents=True, exist_ok=True)
    async with spawn_process(
        command, env={**build_environment(upstream), **variables}, cwd=directory
    ) as child:
        yield ClaudeProcess(child, upstream.idle_timeout)


def _build_model_options(request: ClaudeRequest) -> tuple[Sequence[str], Mapping[str, str]]:
    """Claude Code adapts these to the model, so they must not be forced into the body."""
    variables = {} if request.thinking else {"MAX_THINKING_TOKENS": "0"}
    if request.max_tokens:
        variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(request.max_tokens)
    return ["--model", request.model, *(["--effort", request.effort] if request.effort else [])], variables
