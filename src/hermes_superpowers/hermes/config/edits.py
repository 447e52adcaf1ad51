"""The recorded edits of one change to one config file."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from hermes_superpowers.hermes.config.yaml_text import Config, get_config_value

ABSENT: Any = "<absent>"
"""The value of a key that does not exist. Change records store this string."""


class ValueEdit(NamedTuple):
    before: Any
    after: Any


class ConfigEdits(BaseModel, validate_by_name=True):
    """What one change did to one file. The aliases are the stored keys."""

    settings: dict[str, ValueEdit] = {}
    """By dotted key. A key that the change needs is recorded even if it already had the value."""
    members: dict[str, dict[str, bool]] = {}
    """By dotted key of a list: the items that were added (True) or removed (False)."""
    sections: dict[str, Any] = {}
    """The previous value, absent, scalar or empty, of each mapping or list that the change created."""
    comments: dict[str, str] = {}
    """The inline comments of removed keys."""
    original_text: str | None = Field(default=None, alias="original")
    """The text of the file before the change."""
    written_digest: str = Field(default="", alias="written")
    """The digest of the file's text, for as long as only this command has edited it."""


def compute_digest(content: bytes) -> str:
    """Return the SHA-256 of `content` in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def apply_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    """Return a copy of `config` with the dotted keys of `settings` set, or removed for ABSENT."""
    for key, value in settings.items():
        config = set_config_value(config, key, value, {})
    return config


def set_config_value(config: Config, key: str, value: Any, created_sections: dict[str, Any]) -> Config:
    """Return a copy of `config` with the dotted `key` set to `value`, or removed for ABSENT.

    `created_sections` receives the previous value of each parent mapping that had to be created.
    """
    if get_config_value(config, key, ABSENT) == value:
        return config
    *parents, name = key.split(".")
    result = section = dict(config)
    for depth, part in enumerate(parents, 1):
        child = section.get(part, ABSENT)
        if not (child and isinstance(child, dict)):
            created_sections.setdefault(".".join(parents[:depth]), child)
        section[part] = dict(child) if isinstance(child, dict) else {}
        section = section[part]
    if value == ABSENT:
        del section[name]
    else:
        section[name] = value
    return result
