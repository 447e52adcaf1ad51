"""The type of JSON payloads whose schema belongs to another program."""

from typing import Any

type JsonObject = dict[str, Any]
