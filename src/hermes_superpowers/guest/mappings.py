"""Merges nested mappings."""

from collections.abc import Mapping
from typing import Any


def merge_mappings(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `base` updated with `overrides` at every depth."""
    merged = dict(base)
    for key, value in overrides.items():
        base_value = merged.get(key)
        are_mappings = isinstance(base_value, Mapping) and isinstance(value, Mapping)
        merged[key] = merge_mappings(merged[key], value) if are_mappings else value
    return merged
