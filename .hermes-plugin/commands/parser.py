"""Parses `/superpowers` commands in a session's messages."""

import re
from typing import Any, NamedTuple

from ..settings import Mode

SUBCOMMANDS = ("status", "report", *Mode)
ARGUMENT_HINT = f"[{'|'.join(SUBCOMMANDS)}|<skill> [task]]"

_COMMAND = re.compile(r"\s*(\[)?/(?i:superpowers)(?:@\w+)?(?:(:| +)([\w-]+))?(?(1)\]|(?=\s|$))(.*)", re.S)
# A messaging gateway puts the sender's name or a quoted message before the user's text.
_SKILL_MARKER = re.compile(r"^(?:\[[^\n]{0,200}?\] )?\[/superpowers:([\w-]+)\]", re.M)
_SYNTHETIC_PREFIXES = ("[ASYNC DELEGATION", "[IMPORTANT: Background process")
# Hermes also sends summaries, attached files and background results in the user role.
_GENERATED_TEXT = re.compile(
    r"^\[CONTEXT COMPACTION.*?(?:END OF CONTEXT SUMMARY|\Z)"
    rf"|^(?:--- Attached Context ---|{'|'.join(map(re.escape, _SYNTHETIC_PREFIXES))}).*",
    re.M | re.S,
)


class SlashCommand(NamedTuple):
    name: str
    """One of SUBCOMMANDS, or the name of a skill."""
    is_skill: bool
    task: str

    def to_message(self) -> str:
        """Return the bracketed form, which Hermes passes to the turn as an ordinary message."""
        return f"[/superpowers{':' if self.is_skill else ' '}{self.name}] {self.task}".strip()


def parse_command(message: Any) -> SlashCommand | None:
    """Return the command at the start of `message`, if it is a string that has one."""
    match = _COMMAND.match(message) if isinstance(message, str) else None
    if not match:
        return None
    name = (match[3] or "status").lower()
    return SlashCommand(name, match[2] == ":" or name not in SUBCOMMANDS, match[4].strip())


def find_requested_skills(message: str) -> list[str]:
    """Return the names of the skills that the user requests in `message`, without duplicates."""
    names = _SKILL_MARKER.findall(_GENERATED_TEXT.sub("", message)) if "[/superpowers:" in message else []
    if (command := parse_command(message)) and command.is_skill:
        names.insert(0, command.name)
    return list(dict.fromkeys(names))


def is_synthetic_message(message: Any) -> bool:
    """Return True if Hermes generated `message` to report a background subagent or process."""
    return isinstance(message, str) and message.lstrip().startswith(_SYNTHETIC_PREFIXES)
