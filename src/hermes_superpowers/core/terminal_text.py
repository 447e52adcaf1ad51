"""Makes text from users and models safe to print."""

import re

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def strip_control_characters(text: object) -> str:
    """Return `str(text)` without control characters other than tab and newline."""
    return _CONTROL_CHARACTERS.sub("", str(text))
