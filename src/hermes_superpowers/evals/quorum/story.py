"""Parses `story.md`: front matter, which is not YAML, instructions for the user, and acceptance criteria."""

import re
from dataclasses import dataclass
from pathlib import Path

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes
from hermes_superpowers.core.suggestions import format_unknown_name_error

TIERS = ("sentinel", "full", "adhoc")
DEFAULT_TIMEOUT = "10m"
MAX_TIMEOUT_SECONDS = 86_400

_SECONDS_PER_UNIT = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}
_CRITERIA_HEADING = re.compile(r"(?im)^## Acceptance Criteria[ \t]*$")


@dataclass(frozen=True)
class Story:
    """The content of a `story.md`."""

    title: str
    is_draft: bool
    tags: list[str]
    """The tags, including the tier."""
    timeout_seconds: float
    brief: str
    criteria: list[str]


def read_text(path: Path) -> str:
    """Return the text at `path` with LF line endings. Raise UserError if it is too large or not UTF-8."""
    try:
        return read_bounded_bytes(path).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not readable text. Save it as UTF-8.") from error


def split_commas(text: str) -> list[str]:
    """Return the non-empty, stripped items of the comma-separated `text`."""
    return [word for word in map(str.strip, text.split(",")) if word]


def read_story(path: Path) -> Story:
    """Parse the file at `path`. Raise UserError if it is malformed."""
    try:
        return parse_story(read_text(path))
    except ValueError as error:
        raise UserError(f"{path}: {error}") from error


def parse_story(text: str) -> Story:
    """Parse `text`. Raise ValueError if it is malformed."""
    preamble, *parts = re.split(r"(?m)^---[ \t]*$", text, maxsplit=2)
    if preamble.strip() or len(parts) != 2:
        raise ValueError("start with front matter: `id:` and `title:` between two `---` lines")
    lines = (line.partition(":") for line in parts[0].split("\n"))
    front_matter = {key.strip().lower(): _remove_quotes(value.strip()) for key, _, value in lines}
    for key in ("id", "title"):
        if not front_matter.get(key):
            raise ValueError(f"the front matter has no `{key}:`. Add one")
    tier = (front_matter.get("quorum_tier") or "full").lower()
    if tier not in TIERS:
        raise ValueError(format_unknown_name_error("quorum_tier", tier, TIERS))
    brief, *rest = _CRITERIA_HEADING.split(parts[1], maxsplit=1)
    if not brief.strip() or not rest:
        raise ValueError("write what the user does, and then an `## Acceptance Criteria` heading")
    return Story(
        title=front_matter["title"],
        is_draft=front_matter.get("status", "").lower() == "draft",
        tags=[*split_commas(front_matter.get("tags", "")), tier],
        timeout_seconds=_parse_duration(front_matter.get("quorum_max_time") or DEFAULT_TIMEOUT),
        brief=brief.strip(),
        criteria=_parse_criteria(rest[0]),
    )


def _remove_quotes(value: str) -> str:
    return value[1:-1].strip() if value[:1] in ("'", '"') and value.endswith(value[0]) else value


def _parse_duration(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,9})(ms|s|m|h|)", text.lower())
    if (
        not match
        or not 0 < (timeout_seconds := int(match[1]) * _SECONDS_PER_UNIT[match[2]]) <= MAX_TIMEOUT_SECONDS
    ):
        raise ValueError(f"quorum_max_time is {text!r}. Write it as 90s, 20m or 2h, up to 24h")
    return timeout_seconds


def _parse_criteria(section: str) -> list[str]:
    """Return one criterion per top-level bullet. Surrounding prose is attached to the nearest bullet."""
    preamble, *bullets = re.split(r"(?m)^(?:[-*+]|\d+[.)])[ \t]", section)
    texts = [" ".join([preamble, *bullets[:1]]), *bullets[1:]]
    return [" ".join(text.split()) for text in texts if text.strip()]
