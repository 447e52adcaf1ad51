"""Records the files and lines that a patch changes."""

import re

from .change_set import ChangeSet
from .source_paths import UNKNOWN

# The headers that Hermes's V4A parser accepts. A leading newline matches much faster than `^`.
V4A_HEADER = re.compile(r"\n\*\*\*[ \t]*(?:(?:Update|Add|Delete|Move)[ \t]+File|Move to):(.+)")
DIFF_HEADER = re.compile(r"\n(?:--- (.+)\n\+\+\+ (.+)|rename from (.+)\nrename to (.+))")


def record_v4a_patch(changes: ChangeSet, text: str, cwd: str) -> None:
    """Record in `changes` the files of the V4A patch `text`, whose paths are relative to `cwd`."""
    sections = V4A_HEADER.split(f"\n{text}")
    for names, hunks in zip(sections[1::2], sections[2::2], strict=True):
        _record_hunks(changes, [name.strip() for name in names.split("->", 1)], hunks, cwd)


def record_unified_diff(changes: ChangeSet, text: str, cwd: str) -> None:
    """Record in `changes` the files of the unified diff `text`. An unknown diff counts as a write."""
    if text.startswith(UNKNOWN):
        changes.record_directory_write("the files of a patch", cwd)
    sections = DIFF_HEADER.split(f"\n{text}")
    for index in range(1, len(sections), 5):
        names = [name.partition("\t")[0].strip().strip('"') for name in sections[index : index + 4] if name]
        _record_hunks(changes, [re.sub(r"^[ab]/", "", name) for name in names], sections[index + 4], cwd)


def _record_hunks(changes: ChangeSet, names: list[str], hunks: str, cwd: str) -> None:
    """Record a write to each of `names`. The lines of `hunks` belong to the last name."""
    changes.consume_steps()
    paths = [changes.paths.resolve(name, cwd) for name in names]
    changes.record_write(paths[0])
    old_text, new_text = ("\n".join(re.findall(rf"\n[{sign}](.*)", hunks)) for sign in "-+")
    changes.record_replacement(paths[-1], old_text, new_text)
