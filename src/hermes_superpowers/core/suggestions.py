"""Error messages for misspelled names."""

import difflib
from collections.abc import Iterable


def format_unknown_name_error(kind: str, name: object, known_names: Iterable[str]) -> str:
    """Return an error that `name` is not a known `kind`, with the closest of `known_names` or all of them."""
    names = sorted(known_names)
    matches = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {matches[0]!r}?" if matches else f"use one of: {', '.join(names) or '(none yet)'}"
    return f"unknown {kind} {name!r}; {hint}"
