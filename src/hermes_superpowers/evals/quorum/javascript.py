"""JavaScript's semantics of patterns, numbers and strings, since quorum is written in TypeScript."""

import json
import math
import operator
import re
import struct
from collections.abc import Callable
from typing import Any

import regress

from hermes_superpowers.core.suggestions import format_unknown_name_error

TextPredicate = Callable[[str], bool]

_POSIX_CLASSES = {
    "space": r"\s",
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "upper": "A-Z",
    "lower": "a-z",
    "blank": r" \t",
    "punct": r"!-/:-@\[-`{-~",
    "xdigit": "0-9a-fA-F",
}
_OPERATORS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


def compile_pattern(pattern: str, *, ignore_case: bool = False) -> TextPredicate:
    """Return a function that searches a text for `pattern`. Raise ValueError if the pattern is invalid."""
    expanded_pattern = re.sub(r"\[:(\w+):\]", lambda match: _POSIX_CLASSES.get(match[1], match[0]), pattern)
    try:
        regex = regress.Regex(_encode_utf16_units(expanded_pattern), "i" * ignore_case)
    except regress.RegressError as error:
        raise ValueError(f"{pattern!r} is not a JavaScript regular expression ({error})") from error
    return lambda text: regex.find(_encode_utf16_units(text)) is not None


def _encode_utf16_units(text: str) -> str:
    """JavaScript matches UTF-16 code units. `regress` rejects surrogates, so map them to private use."""

    def encode_units(match: re.Match[str]) -> str:
        units = struct.iter_unpack("<H", match[0].encode("utf-16-le", "surrogatepass"))
        return "".join(chr(0xF0000 + unit) for [unit] in units)

    return re.sub("[\ud800-\udfff\U00010000-\U0010ffff]+", encode_units, text)


def compile_comparison(name: str, number: str) -> Callable[[int], bool]:
    """Return a predicate for the operator `name`. As in `parseInt`, a `number` with no digits is NaN."""
    if name not in _OPERATORS:
        raise ValueError(format_unknown_name_error("operator", name, _OPERATORS))
    digits = re.match(r"\s*[-+]?[0-9]+", number)
    return lambda count: _OPERATORS[name](count, float(digits[0]) if digits else math.nan)


def parse_json(text: str) -> Any:
    """Parse `text` with a single number type, so that 1.0 becomes 1."""
    return json.loads(text, parse_float=lambda n: int(float(n)) if float(n).is_integer() else float(n))


def to_json(value: Any) -> str:
    """Return `JSON.stringify(value)`."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def to_text(value: Any) -> str:
    """Return `String(value ?? "")`."""
    if isinstance(value, list):
        return ",".join(map(to_text, value))
    if isinstance(value, dict):
        return "[object Object]"
    return value if isinstance(value, str) else "" if value is None else to_json(value)
