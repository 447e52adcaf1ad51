"""The directory in which an agent works: its project, its instructions, and which of its files changed."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_superpowers.agents.policy import resolve_path
from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError

MAX_FILE_COUNT = 500_000
"""The limit for a workspace that is not in a git repository."""
MAX_INSTRUCTION_CHARACTERS = 40_000

_SKIPPED_DIRECTORIES = frozenset({".git", ".venv", "node_modules", "__pycache__"})
_FIELDS_BEFORE_PATH = frozendict({"1": 8, "u": 10, "?": 1})  # by line type, in `git status --porcelain=v2`
# Edit access is enough to create a bare repository, whose config could name a command for git to run.
_GIT_SETTINGS = (
    "safe.bareRepository=explicit",
    "core.fsmonitor=false",
    "status.renames=no",
    "diff.renames=no",
)
_DEFAULT_INSTRUCTIONS = """\
# Working in this project

- State your assumptions, and ask when the task can be read two ways.
- Write the least code that solves the problem.
- Change only what the task needs, in the style that is already here.
- Decide how you will know that it works, then check it.
"""

type FileSignature = tuple[int, int] | None
"""A file's change time in nanoseconds and its size, or None if it does not exist."""


def find_git_root(directory: Path) -> Path | None:
    """Return the root of the git work tree that contains `directory`, if any."""
    return next((parent for parent in (directory, *directory.parents) if (parent / ".git").exists()), None)


def find_project_root(directory: Path) -> Path:
    """Return the root of the git work tree that contains `directory`, or else `directory`."""
    return find_git_root(directory) or directory


def list_project_directories(directory: Path) -> list[Path]:
    """Return `directory` and its parents, up to and including the project root."""
    root = find_project_root(directory)
    return [parent for parent in (directory, *directory.parents) if parent.is_relative_to(root)]


def initialize_project(directory: Path, instructions_name: str) -> None:
    """Create `directory`, a git repository and the file `instructions_name`, each only if it is missing."""
    directory.mkdir(parents=True, exist_ok=True)
    if not find_git_root(directory):
        git = processes.require_program("git")
        processes.check_output([git, "init", "--quiet"], cwd=directory, timeout=30)
    if not os.path.lexists(directory / instructions_name):
        (directory / instructions_name).write_text(_DEFAULT_INSTRUCTIONS, encoding="utf-8")


def read_instructions(directory: Path, file_names: Sequence[str]) -> str:
    """Return the first of `file_names` in `directory` or the project root, with a heading, or else ""."""
    root = find_project_root(directory)
    for parent in dict.fromkeys((directory, root)):
        for name in file_names:
            path = resolve_path(name, parent)
            if path.is_relative_to(root) and path.is_file():  # a symlink must not leave the project
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    return f"The project's {name}:\n{file.read(MAX_INSTRUCTION_CHARACTERS)}"
    return ""


@dataclass(frozen=True)
class WorkspaceSnapshot:
    """The state of a directory. In a repository it covers only files that differ from HEAD, for speed."""

    directory: Path
    head: str | None
    """None outside a repository."""
    signatures: dict[str, FileSignature]

    @classmethod
    def capture(cls, directory: Path) -> WorkspaceSnapshot:
        """Return the state of `directory`. Raise UserError if it exceeds MAX_FILE_COUNT."""
        root = find_git_root(directory)
        flags = ("--porcelain=v2", "--branch", "--no-ahead-behind", "-uall")
        status = root and _list_git_entries(directory, "status", *flags, ".")
        if not (root and status):
            return cls(directory, None, _read_signatures(_list_files(directory)))
        rows = (line.split(" ", _FIELDS_BEFORE_PATH[line[0]]) for line in status if line[0] != "#")
        signatures = _read_signatures(f"{root}/{fields[-1]}" for fields in rows)
        return cls(directory, status[0].removeprefix("# branch.oid "), signatures)

    def find_changed_files(self) -> set[Path]:
        """Return the files that were created, changed or deleted since this snapshot."""
        if self.head is None:
            current = _read_signatures(_list_files(self.directory))
            paths = current.keys() | self.signatures.keys()
            return {Path(path) for path in paths if current.get(path) != self.signatures.get(path)}
        later = WorkspaceSnapshot.capture(self.directory)
        paths = set(later.signatures)
        if later.head not in (None, self.head):  # the agent made commits
            had_commit = self.head != "(initial)"
            arguments = ["diff", "--relative", "--name-only", self.head] if had_commit else ["ls-files"]
            paths.update(f"{self.directory}/{name}" for name in _list_git_entries(self.directory, *arguments))
        modified = {path for path, signature in self.signatures.items() if _read_signature(path) != signature}
        return set(map(Path, modified | (paths - self.signatures.keys())))


def _list_git_entries(directory: Path, subcommand: str, *arguments: str) -> list[str]:
    """Return the entries that git prints, or none if git is missing or rejects the repository."""
    if not shutil.which("git"):
        return []
    settings = [word for setting in _GIT_SETTINGS for word in ("-c", setting)]
    command = ["git", "--no-optional-locks", *settings, subcommand, "-z", *arguments]
    return processes.run_process(command, cwd=directory, timeout=60).stdout.split("\0")[:-1]


def _list_files(directory: Path) -> list[str]:
    paths: list[str] = []
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = set(subdirectories) - _SKIPPED_DIRECTORIES
        paths += (f"{parent}/{name}" for name in names)
        if len(paths) > MAX_FILE_COUNT:
            raise UserError(
                f"{directory} has more than {MAX_FILE_COUNT:,} files and is not a git repository, so its "
                "changes cannot be tracked. Use a smaller directory."
            )
    return paths


def _read_signatures(paths: Iterable[str]) -> dict[str, FileSignature]:
    return {path: _read_signature(path) for path in paths}


def _read_signature(path: str) -> FileSignature:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size
