"""The keys of Hermes's config that together select a provider. They are changed and reverted as one unit."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from hermes_superpowers.hermes.config.edits import ABSENT, ValueEdit

ADDRESS_KEYS = ("provider", "base_url")
ROUTE_KEYS = (*ADDRESS_KEYS, "api_key", "api_key_env", "key_env", "api_mode")
_MODEL_NAME_KEYS = ("default", "model")
_MODEL_PROPERTY_KEYS = ("context_length", "supports_vision", "superpowers_gateway")
_ROUTE_KEY = re.compile(rf"(model|delegation|auxiliary\.[^.]+)\.(?:{'|'.join(ROUTE_KEYS)})")


def find_route_sections(keys: Iterable[str]) -> list[str]:
    """Return the sections, such as `model` or `auxiliary.vision`, in which one of `keys` is a route key."""
    return sorted({match[1] for key in keys if (match := _ROUTE_KEY.fullmatch(key))})


def list_unit_keys(section: str) -> list[str]:
    """Return the dotted keys of `section` that are valid only with its provider."""
    names = (*_MODEL_NAME_KEYS, *_MODEL_PROPERTY_KEYS) if section == "model" else ("model",)
    return [f"{section}.{name}" for name in (*ROUTE_KEYS, *names)]


def revert_unit(section: str, edits: Mapping[str, ValueEdit], current: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of the keys of `section` once `edits` are reverted, given their `current` values.

    If the user has since selected another provider or address, nothing is restored, so that the previous API
    key never ends up beside it. Only the values that the change itself wrote are removed.
    """
    names = {key: key.removeprefix(f"{section}.") for key in edits}
    edited_keys = {key for key, edit in edits.items() if current[key] != edit.after}
    if not any(names[key] in ADDRESS_KEYS and current[key] not in (ABSENT, "", None) for key in edited_keys):
        changes_route = any(
            edit.before != edit.after for key, edit in edits.items() if names[key] in ROUTE_KEYS
        )
        return {
            key: current[key]
            if key in edited_keys and (names[key] in _MODEL_PROPERTY_KEYS or not changes_route)
            else edit.before
            for key, edit in edits.items()
        }
    values = dict(current)
    for key, edit in edits.items():
        if key not in edited_keys and edit.before != edit.after and names[key] not in _MODEL_NAME_KEYS:
            values[key] = "custom" if key == "model.provider" else ABSENT
    return values
