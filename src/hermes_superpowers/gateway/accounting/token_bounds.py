"""The most prompt tokens that a request can be billed for, and what makes its cost unbounded."""

import re
from collections.abc import Iterator

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis import ApiName
from hermes_superpowers.gateway.apis.events import as_object, list_objects

HIDDEN_PROMPT_TOKENS = 1024  # chat templates, and the text that providers put before tools
IMAGE_TOKENS = 50_000  # gpt-4o-mini counts up to 48,169 for one image
THINKING_PART_TYPES = ("thinking", "redacted_thinking")
_STORED_REASONING_TOKENS = 16_384

_UNBOUNDED_FIELDS = (
    # Fees other than tokens.
    *("plugins", "web_search_options", "search_parameters", "enable_search", "prediction", "audio"),
    # Work that the provider does, or context that it stores.
    *("mcp_servers", "container", "previous_response_id", "conversation", "prompt", "background"),
)
_TEXT_PART_TYPES = (
    *("text", "input_text", "output_text", "reasoning_text", "refusal", *THINKING_PART_TYPES),
    *("tool_use", "tool_result", "tool_reference"),
)
_CLIENT_TOOL_TYPE = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|(bash|text_editor|computer|memory)_\d+"
)


def get_conversation_field(api_name: ApiName) -> str:
    """Return the request field that contains the conversation on `api_name`."""
    return "input" if api_name == "responses" else "messages"


def list_messages(api_name: ApiName, request: JsonObject) -> list[JsonObject]:
    """Return the messages, or Responses items, of `request`."""
    messages = request.get(get_conversation_field(api_name))
    return [{"role": "user", "content": messages}] if isinstance(messages, str) else list_objects(messages)


def _iterate_parts(message: JsonObject) -> Iterator[JsonObject]:
    """Yield the content parts of `message`, including those inside tool results."""
    for part in list_objects(message.get("content") or message.get("output")):
        yield part
        if part.get("type") == "tool_result":
            yield from list_objects(part.get("content"))


def _get_image_data(part: JsonObject) -> str | None:
    """Return the URL or base64 data in `part`, or None if it is not an image."""
    if part.get("type") == "image":
        source = as_object(part.get("source"))
        return str(source.get("data") or source.get("url") or "")
    if part.get("type") not in ("image_url", "input_image"):
        return None
    image = part.get("image_url") or ""
    url = str(as_object(image).get("url", image))
    return url if re.match("data:image/|http", url) or "file_id" in part else None


def count_token_adjustment(message: JsonObject) -> int:
    """Return what to add to the size of `message` in bytes to bound its tokens.

    No tokenizer produces more tokens than bytes, but images and stored reasoning are not billed by size.
    """
    if message.get("type") == "reasoning" and not (
        message.get("encrypted_content") or message.get("content")
    ):
        return _STORED_REASONING_TOKENS
    images = (_get_image_data(part) for part in _iterate_parts(message))
    return sum(IMAGE_TOKENS - len(data) for data in images if data is not None)


def find_unbounded_feature(api_name: ApiName, request: JsonObject) -> str | None:
    """Return a description of what in `request` has a cost that cannot be bounded, or None."""
    for field in _UNBOUNDED_FIELDS:
        if request.get(field) not in (None, False, []):
            return f"`{field}`"
    if request.get("modalities") not in (None, ["text"]):
        return "`modalities` other than text"
    management = request.get("context_management")
    edits = list_objects(as_object(management).get("edits", management))
    if any(str(edit.get("type")).startswith("compact") for edit in edits):
        return "compaction in `context_management`"
    for tool in list_objects(request.get("tools")):
        if not _CLIENT_TOOL_TYPE.fullmatch(tool_type := str(tool.get("type") or "function")):
            return f"the provider-run tool {tool_type[:40]!r}"
    for message in list_messages(api_name, request):
        if message.get("type") == "item_reference":
            return "an `item_reference`"
        for part in _iterate_parts(message):
            if part.get("type") not in _TEXT_PART_TYPES and _get_image_data(part) is None:
                return f"content of type {str(part.get('type'))[:40]!r}"
    return None
