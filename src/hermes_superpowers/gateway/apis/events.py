"""Server-sent events, and access to JSON values whose shape a client or provider controls."""

import json
from collections.abc import Iterable
from typing import Any

from hermes_superpowers.core.json_types import JsonObject


def as_object(value: Any) -> JsonObject:
    """Return `value` if it is a JSON object, otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def list_objects(value: Any) -> list[JsonObject]:
    """Return the JSON objects in `value`, which may be a list, a single object or anything else."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def is_error_object(event: JsonObject) -> bool:
    """Return True if `event` has an error shape that is used on every API. `detail` is FastAPI's."""
    return bool(event.get("error") or event.get("detail")) or "error" in (
        event.get("type"),
        event.get("object"),
    )


def encode_named_events(events: Iterable[JsonObject]) -> bytes:
    """Return `events` as a stream in which each event is named after its `type`."""
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def decode_events(body: bytes) -> list[JsonObject]:
    """Return the JSON events in a stream `body`. Raise ValueError or TypeError if one is malformed."""
    payloads = (line[5:].strip() for line in body.splitlines() if line.startswith(b"data:"))
    return [dict(json.loads(payload)) for payload in payloads if payload not in (b"", b"[DONE]")]
