"""The scripted model: a function from a prompt to a reply, served on every API."""

import asyncio
import json
import uuid
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from functools import cached_property

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.backends.base import CallContext

CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class Prompt:
    """The Chat Completions view of a request on any API."""

    request: JsonObject

    @property
    def messages(self) -> list[JsonObject]:
        return list(self.request["messages"])

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.request.get("tools") or []]

    def list_texts(self, *roles: str) -> list[str]:
        """Return the text of each message, or of each message with one of `roles`."""
        return [chat.extract_text(m.get("content")) for m in self.messages if not roles or m["role"] in roles]

    @cached_property
    def text(self) -> str:
        return "\n".join(self.list_texts())

    @property
    def results(self) -> list[str]:
        """The tool results after the last assistant message."""
        messages = self.messages
        start = max((i for i, m in enumerate(messages) if m["role"] == "assistant"), default=0)
        return [chat.extract_text(m.get("content")) for m in messages[start:] if m["role"] == "tool"]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: JsonObject
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:16]}")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    delay: float = 0
    """Seconds to wait before replying."""


Script = Callable[[Prompt], Reply]
"""May raise GatewayError to respond with an HTTP error."""


def build_scripted_completion(reply: Reply, prompt: Prompt) -> JsonObject:
    """Return `reply` as a chat completion, with token counts estimated from the length of the text."""
    message: JsonObject = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            chat.build_tool_call(call.id, call.name, json.dumps(call.arguments)) for call in reply.calls
        ]
    prompt_tokens, output_tokens = (
        len(json.dumps(part)) // CHARS_PER_TOKEN for part in (prompt.request, message)
    )
    header = {"id": "scripted", "created": 0, "model": prompt.request.get("model")}
    completion = chat.build_completion({}, message, "tool_calls" if reply.calls else "stop")
    return header | completion | {"usage": chat.build_usage(prompt_tokens, output_tokens, 0)}


@dataclass(frozen=True)
class ScriptedBackend:
    """A backend that replies with `script`, in the format of whichever API the client called."""

    script: Script

    async def complete(self, request: JsonObject, context: CallContext) -> AsyncGenerator[bytes]:
        prompt = Prompt(context.api.to_chat_request(request))
        reply = self.script(prompt)
        await asyncio.sleep(reply.delay)
        completion = build_scripted_completion(reply, prompt)
        yield context.api.encode_completion(completion, stream=bool(request.get("stream")))
