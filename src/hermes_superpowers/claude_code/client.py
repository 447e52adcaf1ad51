"""The host's side of one headless Claude Code process: the handshake, control requests and user messages."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from hermes_superpowers.claude_code import protocol
from hermes_superpowers.core.async_processes import ChildProcess
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject


class ControlRequestError(UserError):
    """Claude Code rejected a control request, or reported a failure before it responded to one."""


@dataclass(frozen=True)
class ClaudeCodeClient:
    """A connection to `child`, which was started with `protocol.STREAM_FLAGS`.

    Every method raises `protocol.StreamEndedError` if the process has exited, and TimeoutError if one read or
    write takes longer than `idle_timeout_seconds`. With None, the caller must apply its own timeout.
    """

    child: ChildProcess
    idle_timeout_seconds: float | None = None

    async def read_frame(self) -> JsonObject:
        """Return the next frame."""
        async with asyncio.timeout(self.idle_timeout_seconds):
            return await protocol.read_frame(self.child)

    async def write_frame(self, frame: JsonObject) -> None:
        """Send `frame`."""
        async with asyncio.timeout(self.idle_timeout_seconds):
            await protocol.write_frame(self.child, frame)

    async def send_control_request(self, subtype: str, **fields: object) -> JsonObject:
        """Send the request `subtype` with `fields` and return its response, or raise ControlRequestError."""
        await self.write_frame(protocol.build_control_request(subtype, **fields))
        while (frame := await self.read_frame())["type"] != "control_response":
            if frame["type"] == "result":
                raise ControlRequestError(get_result_error(frame))
        response = frame["response"]
        if response["subtype"] != "success":
            raise ControlRequestError(
                f"Claude Code refused `{subtype}` ({response.get('error')}). Update it with `claude update`."
            )
        return dict(response.get("response") or {})

    async def initialize(self, system_prompt: str | None = None) -> JsonObject:
        """Perform the handshake, and return its `account`, `agents` and `models`.

        `system_prompt`, unless it is None, replaces Claude Code's own system prompt.
        """
        fields = {} if system_prompt is None else {"systemPrompt": [system_prompt]}
        return await self.send_control_request("initialize", **fields)

    async def send_user_message(self, content: str | Sequence[JsonObject]) -> None:
        """Start a turn with `content`, which is text or a list of Messages API content blocks."""
        # Without `client_composed`, Claude Code reads the file for `@/path` and runs a leading `/` command.
        message = {"role": "user", "content": content}
        await self.write_frame({"type": "user", "message": message, "client_composed": True})


def get_result_error(result: JsonObject) -> str:
    """Return the error message of a `result` frame."""
    return str(result.get("result") or "; ".join(result.get("errors", [])) or result["subtype"])
