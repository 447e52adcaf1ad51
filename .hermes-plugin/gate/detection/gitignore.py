"""Evaluates git's ignore rules in-process, because starting git takes longer than a whole prediction."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

MAX_BYTES = 64 * 1024
EXCLUDES_FILE = re.compile(r'(?im)^[ \t]*excludesfile[ \t]*=[ \t]*"?([^"#;\r\n]*[^"#;\s])')


class IgnoreRule(NamedTuple):
    segments: tuple[str, ...]
    required_substring: str
    """A substring of every matching name. Testing it first avoids compiling most patterns."""
    negated: bool
    directories_only: bool


def matches_segments(segments: Sequence[str], names: Sequence[str]) -> bool:
    """Return True if the path `names` matches the pattern `segments`. `**` matches any number of names."""
    matched_lengths = {0}
    for segment in segments:
        if segment == "**":
            matched_lengths = set(range(min(matched_lengths), len(names) + 1))
        else:
            matched_lengths = {
                n + 1 for n in matched_lengths if n < len(names) and fnmatchcase(names[n], segment)
            }
        if not matched_lengths:
            return False
    return len(names) in matched_lengths


def evaluate_rules(rules: Sequence[IgnoreRule], names: Sequence[str], is_directory: bool) -> bool | None:
    """Return whether the last matching rule ignores the path `names`, or None if no rule matches."""
    for rule in reversed(rules):
        if (
            rule.required_substring in names[-1]
            and (is_directory or not rule.directories_only)
            and matches_segments(rule.segments, names)
        ):
            return not rule.negated
    return None


def read_rules(file: str) -> tuple[IgnoreRule, ...]:
    """Return the rules of the ignore file `file`, or no rules if it is not a readable regular file."""
    return _parse_rules(_read_file(file))


def list_exclude_files(work_tree: str, home: str) -> list[str]:
    """Return the user's and the repository's exclude files for `work_tree`, lowest precedence first."""
    git_directory = Path(work_tree, _read_file(f"{work_tree}/.git").removeprefix("gitdir:").strip() or ".git")
    common_directory = git_directory / _read_file(f"{git_directory}/commondir").strip()
    user_directory = f"{os.environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git"
    user_file = f"{user_directory}/ignore"
    for config in (f"{user_directory}/config", f"{home}/.gitconfig", f"{common_directory}/config"):
        for value in EXCLUDES_FILE.findall(_read_file(config)):
            user_file = home + value[1:] if value.startswith("~/") else str(Path(work_tree, value))
    return [user_file, f"{common_directory}/info/exclude"]


def _read_file(file: str) -> str:
    try:
        if S_ISREG(os.stat(file).st_mode):  # noqa: PTH116
            with open(file, "rb") as stream:  # noqa: PTH123
                return stream.read(MAX_BYTES).decode("utf-8-sig", errors="replace")
    except (OSError, ValueError):
        pass
    return ""


@lru_cache(maxsize=64)
def _parse_rules(text: str) -> tuple[IgnoreRule, ...]:
    lines = (line.rstrip(" ") for line in text.splitlines())
    return tuple(_parse_rule(line) for line in lines if line.strip("!/") and not line.startswith("#"))


def _parse_rule(line: str) -> IgnoreRule:
    pattern = line.removeprefix("!").removesuffix("/").replace("\\", "").replace("[^", "[!")
    segments = pattern.removeprefix("/").split("/")
    if "/" not in pattern:
        segments.insert(0, "**")
    elif segments[-1] == "**":
        segments.append("*")
    required_substring = max(segments[-1].partition("[")[0].replace("?", "*").split("*"), key=len)
    return IgnoreRule(tuple(segments), required_substring, line.startswith("!"), line.endswith("/"))
