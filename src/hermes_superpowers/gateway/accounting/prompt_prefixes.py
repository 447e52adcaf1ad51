"""A tighter bound on a prompt that continues an earlier one, whose tokens the provider has counted.

Bounded by its bytes, a long conversation would reserve four times its size, which exceeds a small cap.
"""

import hashlib
import json
from typing import Any, NamedTuple

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.accounting import token_bounds
from hermes_superpowers.gateway.accounting.ledger import Ledger
from hermes_superpowers.gateway.accounting.reservations import get_prompt_tokens
from hermes_superpowers.gateway.apis.events import list_objects


class PromptBound(NamedTuple):
    digest: bytes
    """The key under which to save the provider's count for this prompt."""
    max_tokens: int | None
    """None if no prefix of the prompt has been counted."""


def _encode_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="surrogatepass")


def _is_thinking(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in token_bounds.THINKING_PART_TYPES


def _normalize_message(message: Any) -> Any:
    """Remove what Hermes changes in earlier messages on each round: cache marks and thinking blocks."""
    if not isinstance(message, dict):
        return message
    normalized = {key: value for key, value in message.items() if key != "cache_control"}
    if isinstance(content := message.get("content"), list):
        match [_normalize_message(part) for part in content if not _is_thinking(part)]:
            case [{"type": "text", "text": str(text), **other_fields}] if not other_fields:
                normalized["content"] = text
            case parts:
                normalized["content"] = parts
    return normalized


def compute_prompt_bound(ledger: Ledger, settings: object, messages: list[JsonObject]) -> PromptBound:
    """Bound the prompt of `messages` by the longest prefix that `ledger` has a count for.

    `settings` is everything else that affects the count, such as the upstream, model and tools.
    """
    digest = hashlib.sha256(_encode_json(settings))
    uncounted_tokens = token_bounds.HIDDEN_PROMPT_TOKENS
    prefixes = []
    for message in messages:
        data = _encode_json(_normalize_message(message))
        digest.update(data)
        prefixes.append((digest.digest(), len(data) + token_bounds.count_token_adjustment(message)))
        thinking_parts = filter(_is_thinking, list_objects(message.get("content")))
        uncounted_tokens += sum(len(_encode_json(part)) for part in thinking_parts)
    for prefix_digest, last_message_tokens in reversed(prefixes):
        if (counted_tokens := get_prompt_tokens(ledger, prefix_digest)) is not None:
            return PromptBound(digest.digest(), counted_tokens + uncounted_tokens)
        uncounted_tokens += last_message_tokens
    return PromptBound(digest.digest(), None)
