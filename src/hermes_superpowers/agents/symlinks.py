"""Symlinks that leave a project. A repository can contain one, and agents follow it to load instructions."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hermes_superpowers.agents.policy import resolve_path
from hermes_superpowers.agents.workspace import find_project_root
from hermes_superpowers.core.errors import UserError

MAX_ENTRY_COUNT = 2_000_000


def list_symlinks(workspace: Path) -> list[Path]:
    """Return the symlinks under `workspace`. Raise UserError if it has more than MAX_ENTRY_COUNT entries."""
    entries = _scan_tree(workspace)
    symlinks = [Path(entry) for entry in islice(entries, MAX_ENTRY_COUNT) if entry.is_symlink()]
    if next(entries, None):
        raise UserError(f"{workspace} has more than {MAX_ENTRY_COUNT:,} files. Use a smaller directory.")
    return symlinks


def describe_linked_instructions(instruction_paths: Iterable[Path], workspace: Path) -> str | None:
    """Return an error message if one of `instruction_paths` resolves outside the project of `workspace`."""
    root = find_project_root(workspace)
    for path in instruction_paths:
        if not resolve_path(path).is_relative_to(root):
            return (
                f"{path} is a link that leads out of the project, and the agent would send that file to its "
                "model. Remove the link, or have the user add the project to delegation.trusted_projects."
            )
    return None


def _scan_tree(root: Path) -> Iterator[os.DirEntry[str]]:
    directories = [str(root)]
    while directories:
        with suppress(OSError), os.scandir(directories.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    directories.append(entry.path)
                yield entry
