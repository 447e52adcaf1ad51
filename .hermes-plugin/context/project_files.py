"""Lists a project's files, and formats their names, which are untrusted text, for a model."""

import os
import re
from pathlib import Path

from ..verification.changes.git import GitCommandError, run_git

GIT_TIMEOUT_SECONDS = 3
MAX_FILES_FOR_UNTRACKED_SCAN = 20_000
MAX_SEGMENT_LENGTH = 64
# The second alternative excludes the start of a `[/superpowers ...]` directive.
UNSAFE_TEXT = re.compile(r'[<>"`\\:{}]|\[/|\[$')


def list_git_files(root: Path) -> list[str]:
    """Return the sorted paths under `root` that git tracks or would add, relative to `root`.

    Untracked files are omitted above `MAX_FILES_FOR_UNTRACKED_SCAN` tracked files, where finding them is
    slow. The result is empty outside a git repository, and if git fails or times out.
    """
    files = _run_ls_files(root, "--cached")
    if len(files) <= MAX_FILES_FOR_UNTRACKED_SCAN:
        for file in _run_ls_files(root, "--others", "--deleted", "--exclude-standard"):
            # A path that is tracked as well is a deleted file.
            files ^= {file.removesuffix("/")}
    return sorted(files)


def format_path(path: str) -> str | None:
    """Return `path`, quoted if it contains a space, or None if it could be read as markup or a sentence."""
    segments = path.split("/")
    is_too_long = max(map(len, segments)) > MAX_SEGMENT_LENGTH or path.count(" ") > 3
    if is_too_long or not path.isprintable() or UNSAFE_TEXT.search(path):
        return None
    return f'"{path}"' if " " in path else path


def _run_ls_files(root: Path, *options: str) -> set[str]:
    try:
        output = run_git(root, "ls-files", "-z", *options, timeout_seconds=GIT_TIMEOUT_SECONDS)
    except GitCommandError:
        return set()
    return set(os.fsdecode(output).split("\0")[:-1])
