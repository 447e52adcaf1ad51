"""The differences that a change shows before it is applied. They never contain a secret."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from hermes_superpowers.core.redaction import is_secret_name, redact_url
from hermes_superpowers.hermes.config.yaml_text import Config

HIDDEN = "(hidden)"
MAX_LISTED_FILES = 5

_SECRET_SECTION = re.compile(r"(?:^|\.)(?:\w*headers|env)\.")
_KEY_SOURCE_SUFFIXES = ("key_env", "key_file", "key_header")


class DiffEntry(NamedTuple):
    """A setting, variable or file that is added (+), removed (-) or replaced (~)."""

    sign: Literal["+", "-", "~"]
    key: str
    value: str = ""
    separator: str = ""

    def __str__(self) -> str:
        return f"{self.sign} {self.key}{self.separator}{self.value}"


class DiffSection(NamedTuple):
    title: str
    entries: list[DiffEntry]


def diff_configs(old: Config, new: Config) -> list[DiffEntry]:
    """Return an entry for each value that only `old` or `new` has. A text diff could quote a secret."""
    old_values, new_values = dict(_flatten(old)), dict(_flatten(new))
    entries = []
    for key in sorted(old_values | new_values):
        if key in old_values and key in new_values and old_values[key] == new_values[key]:
            continue
        if key in old_values:
            entries.append(DiffEntry("-", key, _format_value(key, old_values[key]), ": "))
        if key in new_values:
            entries.append(DiffEntry("+", key, _format_value(key, new_values[key]), ": "))
    return entries


def collapse_directories(entries: Iterable[DiffEntry]) -> Iterator[DiffEntry]:
    """Yield file `entries`, with one entry for a directory that gains or loses more than MAX_LISTED_FILES."""
    for (sign, directory), group in groupby(entries, lambda entry: (entry.sign, entry.key.split("/")[:2])):
        files = list(group)
        if len(files) > MAX_LISTED_FILES and sign != "~":
            yield DiffEntry(sign, f"{'/'.join(directory)}/", f"({len(files)} files)", " ")
        else:
            yield from files


def _flatten(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flatten(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def _format_value(key: str, value: Any) -> str:
    name = key.rpartition(".")[2]
    is_secret = _SECRET_SECTION.search(key) or (
        is_secret_name(name) and not name.endswith(_KEY_SOURCE_SUFFIXES)
    )
    if value and is_secret and not re.fullmatch(r"\$\{\w+\}", str(value)):
        return HIDDEN
    return redact_url(
        value if isinstance(value, str) and value else json.dumps(value, default=str, ensure_ascii=False)
    )
