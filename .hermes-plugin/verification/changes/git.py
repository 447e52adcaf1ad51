"""Read-only access to a git work tree."""

import os
import subprocess
from pathlib import Path

TIMEOUT_SECONDS = 10
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class GitCommandError(Exception):
    """git is missing, failed or timed out."""


def run_git(
    root: Path, *arguments: str, stdin: bytes = b"", timeout_seconds: float = TIMEOUT_SECONDS
) -> bytes:
    """Return the standard output of git, run in `root` without taking the index lock.

    Raises GitCommandError if git cannot start, fails, or exceeds `timeout_seconds`.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(root), *arguments]
    try:
        return subprocess.run(
            command, input=stdin, capture_output=True, env=environment, timeout=timeout_seconds, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise GitCommandError(f"git {arguments[0]} failed in {root}: {error}") from error


def find_work_tree(path: Path) -> Path | None:
    """Return the root of the work tree that contains `path`, which need not exist.

    A repository at the home directory holds dotfiles and is not a project.
    """
    real_path = Path(os.path.realpath(path))
    for directory in (real_path, *real_path.parents):
        if os.path.exists(directory / ".git"):  # noqa: PTH110 - Path.exists raises on a name too long
            return None if directory in (Path.home(), Path(directory.anchor)) else directory
    return None


def find_git_directory(root: Path) -> Path:
    """Return the git directory of the work tree at `root`, following a `.git` file."""
    path = root / ".git"
    if path.is_file():
        return (root / os.fsdecode(path.read_bytes()).removeprefix("gitdir:").strip()).resolve()
    return path


def find_main_work_tree(root: Path) -> Path:
    """Return the main work tree of a linked worktree, or else `root`. It identifies the project."""
    directory = find_git_directory(root)
    if directory.parent.name != "worktrees":
        return root
    return directory.parents[2] if directory.parents[1].name == ".git" else directory.parents[1]


def read_creation_commit(root: Path) -> str | None:
    """Return the commit at which a clone or linked worktree was created, or None after `git init`."""
    try:
        with (find_git_directory(root) / "logs/HEAD").open(errors="replace") as reflog:
            first_entry = reflog.readline()
    except OSError:
        return None
    return first_entry.split()[1] if first_entry and "\tcommit" not in first_entry else None


def list_files(root: Path) -> list[str]:
    """Return the tracked and the untracked, unignored paths under `root`, relative to it."""
    output = run_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return os.fsdecode(output).split("\0")[:-1]


def read_blobs(root: Path, blob_ids: list[str]) -> dict[str, bytes]:
    """Return the content of each of `blob_ids` that exists, using one git process."""
    if not blob_ids:
        return {}
    output = run_git(root, "cat-file", "--batch", stdin="\n".join([*blob_ids, ""]).encode())
    blobs, offset = {}, 0
    for blob_id in blob_ids:
        header_end = output.index(b"\n", offset)
        size = output[offset:header_end].split()[-1]
        offset = header_end + 1
        if size.isdigit():
            blobs[blob_id] = output[offset : offset + int(size)]
            offset += int(size) + 1
    return blobs
