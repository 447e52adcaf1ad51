"""The `cache_control` marks without which some models bill every round at the uncached rate.

Hermes adds them by provider URL and model name. A client that is configured with the gateway's URL cannot.
"""

import re

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.backends.hosts import is_in_domain

_MODEL_PATTERNS = frozendict(
    {"openrouter.ai": "claude|kimi|moonshot", "nousresearch.com": "claude|kimi|moonshot|qwen"}
)


def needs_cache_marks(model_id: str, base_url: str) -> bool:
    """Return True if Hermes would add marks to its own requests to `model_id` at `base_url`."""
    return any(
        is_in_domain(base_url, domain) and re.search(pattern, model_id, re.IGNORECASE)
        for domain, pattern in _MODEL_PATTERNS.items()
    )


def add_cache_marks(request: JsonObject) -> JsonObject:
    """Return `request` with marks on its first and last messages, and where the previous request ended."""
    messages = list(request["messages"])
    assistant_indexes = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    if not assistant_indexes and not request.get("tools"):
        return request  # a single question, such as a summary, has no next round to read the cache
    for index in {0, max([1, *assistant_indexes]) - 1, len(messages) - 1}:
        content = messages[index].get("content")
        parts = [{"type": "text", "text": content}] if content and isinstance(content, str) else content
        if parts and isinstance(parts, list) and isinstance(parts[-1], dict):
            last_part = parts[-1] | {"cache_control": {"type": "ephemeral"}}
            messages[index] = messages[index] | {"content": [*parts[:-1], last_part]}
    return request | {"messages": messages}
