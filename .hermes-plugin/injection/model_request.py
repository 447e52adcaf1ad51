"""An outgoing model request in the format of Chat Completions, Messages, Responses or Bedrock Converse."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ..files import JsonObject

JsonPath = tuple[str | int, ...]


class TextSegment(NamedTuple):
    role: Literal["system", "user", "tool"]
    message_index: int
    """-1 for a system prompt outside the message list."""
    path: JsonPath
    """Empty for a tool result, which is never edited."""
    text: str


class OutgoingRequest:
    """Edits are copy-on-write, because Hermes keeps the original payload for retries and its history."""

    def __init__(self, payload: JsonObject) -> None:
        self.payload = payload
        self._messages_key = "messages" if "messages" in payload else "input"

    @property
    def messages(self) -> list[JsonObject]:
        messages: list[JsonObject] = self.payload[self._messages_key]
        return messages

    def has_tool(self, name: str) -> bool:
        """Return True if the request offers the tool `name`."""
        tools = self.payload.get("tools") or self.payload.get("toolConfig", {}).get("tools") or ()
        names = (name, f"mcp__{name}")  # Hermes adds this prefix for a Claude subscription
        return any((t.get("function") or t.get("toolSpec") or t).get("name") in names for t in tools)

    def find_first_user_index(self) -> int | None:
        """Return the index of the first user message, if any."""
        return next((i for i, message in enumerate(self.messages) if message.get("role") == "user"), None)

    def find_first_unanswered_index(self) -> int:
        """Return the index of the first message after the model's last message."""
        for index in range(len(self.messages), 0, -1):
            message = self.messages[index - 1]
            if message.get("role") == "assistant" or message.get("type") == "function_call":
                return index
        return 0

    def find_segments(self, search_term: str, result_prefix: str) -> list[TextSegment]:
        """Return system texts, user texts with `search_term` and tool results starting with `result_prefix`.

        This scans the whole history on every request, so string content has a fast path.
        """
        segments = [
            TextSegment("system", -1, path, text)
            for key in ("system", "instructions")
            for path, text in _iterate_texts(self.payload.get(key), (key,))
        ]
        for index, message in enumerate(self.messages):
            role = message.get("role")
            if role == "assistant":
                continue
            if role is None or role == "tool":
                result = message.get("content" if role else "output")
                text = result if isinstance(result, str) else _get_first_text(result)
                if text.startswith(result_prefix):
                    segments.append(TextSegment("tool", index, (), text))
                continue
            content, content_path = message.get("content"), (self._messages_key, index, "content")
            if role != "user":
                segments += [TextSegment("system", index, *i) for i in _iterate_texts(content, content_path)]
            elif isinstance(content, str):
                if search_term in content:
                    segments.append(TextSegment("user", index, content_path, content))
            else:
                for part_index, part in enumerate(content or ()):
                    if "text" not in part:
                        result = part.get("content") or part.get("toolResult", part).get("content")
                        text = result if isinstance(result, str) else _get_first_text(result)
                        if text.startswith(result_prefix):
                            segments.append(TextSegment("tool", index, (), text))
                    elif search_term in part["text"]:
                        path = (*content_path, part_index, "text")
                        segments.append(TextSegment("user", index, path, part["text"]))
        return segments

    def set_value(self, path: JsonPath, value: Any) -> None:
        """Replace the payload with a copy that has `value` at `path`."""
        self.payload = _copy_with_value(self.payload, path, value)

    def append_to_first_user_message(self, text: str) -> None:
        """Append `text`, producing the same bytes for string content and for a list of parts."""
        index = self.find_first_user_index()
        if index is None:
            return
        content, content_path = self.messages[index].get("content"), (self._messages_key, index, "content")
        for path, original_text in _iterate_texts(content, content_path):
            self.set_value(path, f"{original_text}\n\n{text}")
            return
        part_type = "input_text" if self._messages_key == "input" else "text"
        part = {"text": text} if "modelId" in self.payload else {"type": part_type, "text": text}
        self.set_value(content_path, [*(content or ()), part])


def _iterate_texts(content: Any, path: JsonPath) -> Iterator[tuple[JsonPath, str]]:
    if isinstance(content, str):
        yield path, content
    elif isinstance(content, list):
        for index, part in enumerate(content):
            if isinstance(part, dict) and isinstance(part.get("text"), str):
                yield (*path, index, "text"), part["text"]


def _get_first_text(parts: Any) -> str:
    return str(parts[0].get("text", "")) if parts and isinstance(parts, list) else ""


def _copy_with_value(node: Any, path: JsonPath, value: Any) -> Any:
    copy = node.copy()
    copy[path[0]] = _copy_with_value(node[path[0]], path[1:], value) if path[1:] else value
    return copy
