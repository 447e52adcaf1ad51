"""A bounded mapping for per-conversation data in a long-running process."""

from collections import OrderedDict
from typing import Generic, TypeVar

MAX_ENTRIES = 256

Value = TypeVar("Value")


class LruCache(OrderedDict[str, Value], Generic[Value]):
    """Keeps the MAX_ENTRIES entries that were most recently `put`."""

    def put(self, key: str, value: Value) -> Value | None:
        """Store `value` under `key`, and return the evicted value, if any."""
        self[key] = value
        self.move_to_end(key)
        return self.popitem(last=False)[1] if len(self) > MAX_ENTRIES else None
