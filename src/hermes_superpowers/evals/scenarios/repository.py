"""Reads a user's git repository, without changing it, and packs one tree of it for a sandbox."""

import os
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.scenarios.exclusions import exclude_eval_files

GIT_TIMEOUT_SECONDS = 300
MAX_TREE_BYTES = 200_000_000
MAX_TREE_FILES = 100_000
_FAST_COMPRESSION = ("-c", "pack.compression=1")


class GitError(UserError):
    """A git command failed or timed out."""


@dataclass(frozen=True)
class TreePack:
    """The objects of one tree, with no commit and no history."""

    tree: str
    content: bytes


def run_git(directory: Path, *arguments: str | Path, stdin: bytes = b"") -> bytes:
    """Return the stdout of `git ARGUMENTS` in `directory`. Raise GitError if it fails."""
    # In a git hook, GIT_DIR and GIT_INDEX_FILE would redirect the command to another repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env.update({name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG")})
    command = [processes.require_program("git"), "-C", directory, "--literal-pathspecs", *arguments]
    try:
        completed = subprocess.run(
            command, input=stdin, env=env, capture_output=True, timeout=GIT_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git did not finish in {GIT_TIMEOUT_SECONDS} s in {directory}.") from error
    if completed.returncode:
        raise GitError(f"git failed in {directory}: {completed.stderr.decode(errors='replace').strip()}")
    return completed.stdout


def split_paths(output: bytes) -> list[str]:
    """Return the items of the `output` of a git command that was given `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


@dataclass(frozen=True)
class Repository:
    """A git repository, or a subdirectory of one that is treated as the project's root."""

    directory: Path
    git_directory: Path
    prefix: str

    @classmethod
    def open(cls, directory: Path) -> Self:
        """Return the repository that contains `directory`. Raise GitError if there is none."""
        directory = directory.expanduser().resolve()
        try:
            output = run_git(directory, "rev-parse", "--absolute-git-dir", "--show-prefix")
        except GitError as error:
            raise GitError(f"{error}\nGive the directory of a git repository.") from error
        git_directory, prefix = os.fsdecode(output).split("\n")[:2]
        return cls(directory, Path(git_directory), prefix)

    def run_command(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Return the stdout of a git command. Its paths are relative to the trees that it names."""
        return run_git(self.git_directory, "--git-dir=.", *arguments, stdin=stdin)

    def resolve_commit(self, revision: str) -> str:
        """Return the full hash of the commit `revision`. Raise GitError if there is no such commit."""
        try:
            output = self.run_command("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError as error:
            raise GitError(
                f"{self.directory} has no commit {revision!r}. Check the name, or fetch more history."
            ) from error
        return output.decode().strip()

    def format_tree_revision(self, commit: str) -> str:
        """Return the revision that names the project's root directory in `commit`."""
        return f"{commit}:{self.prefix}"


def list_working_files(directory: Path) -> list[str]:
    """Return the files and symbolic links of a checkout, except ignored files, scenarios and results."""
    names = split_paths(run_git(directory, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    paths = {name: directory / name for name in sorted(names)}
    existing = [name for name, path in paths.items() if path.is_file() or path.is_symlink()]
    kept = exclude_eval_files(
        existing, lambda name: paths[name].read_bytes() if paths[name].exists() else b""
    )
    _check_size(directory, [paths[name].lstat().st_size for name in kept])
    return kept


def pack_working_files(directory: Path) -> TreePack:
    """Return the pack of `list_working_files(directory)`. Raise UserError if they are too large."""
    statuses = ((name, (directory / name).lstat()) for name in list_working_files(directory))
    return _pack_files(directory, tuple((name, status.st_ctime_ns) for name, status in statuses))


@lru_cache(maxsize=4)
def _pack_files(directory: Path, versions: tuple[tuple[str, int], ...]) -> TreePack:
    names = b"".join(os.fsencode(name) + b"\0" for name, _ in versions)
    with _create_scratch_repository() as scratch:
        # With this threshold git writes one pack instead of a file for each object.
        settings = ("-c", "core.bigFileThreshold=1", "-c", "core.autocrlf=false", *_FAST_COMPRESSION)
        options = (f"--git-dir={scratch}", "--work-tree=.", *settings)
        run_git(directory, *options, "update-index", "--add", "-z", "--stdin", stdin=names)
        return _pack_tree(scratch, run_git(scratch, "write-tree").decode().strip())


@lru_cache(maxsize=4)
def pack_commit(repository: Repository, commit: str, excluded_path: Path | None = None) -> TreePack:
    """Return the pack of the files of `commit`, a full hash, without the file or directory `excluded_path`.

    Raise UserError if the files are too large.
    """
    tree = repository.run_command("rev-parse", repository.format_tree_revision(commit)).decode().strip()
    entries = {
        path: (details.split(), f"{' '.join(details.split()[:3])}\t{path}\0")
        for details, _, path in (
            line.partition("\t") for line in split_paths(repository.run_command("ls-tree", "-rlz", tree))
        )
    }
    _check_size(repository.directory, [int(fields[3].replace("-", "0")) for fields, _ in entries.values()])
    prefix = f"{os.path.relpath(excluded_path, repository.directory)}/" if excluded_path else "\0"
    kept = [line for path, (_, line) in entries.items() if not f"{path}/".startswith(prefix)]
    if len(kept) == len(entries):
        return _pack_tree(repository.git_directory, tree)
    objects = repository.run_command("rev-parse", "--path-format=absolute", "--git-path", "objects")
    with _create_scratch_repository(get_object_format(tree)) as scratch:
        (scratch / "objects/info/alternates").write_bytes(objects)
        run_git(scratch, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(kept)))
        return _pack_tree(scratch, run_git(scratch, "write-tree").decode().strip())


def get_object_format(object_id: str) -> str:
    """Return the name of the hash function that produced `object_id`."""
    return "sha256" if len(object_id) == 64 else "sha1"


@contextmanager
def _create_scratch_repository(object_format: str = "sha1") -> Generator[Path]:
    with tempfile.TemporaryDirectory(prefix="fixture-") as directory:
        run_git(Path(directory), "init", "--quiet", "--bare", f"--object-format={object_format}")
        yield Path(directory)


def _pack_tree(git_directory: Path, tree: str) -> TreePack:
    options = ("--revs", "--stdout", "--quiet", "--window=0")
    return TreePack(
        tree,
        run_git(
            git_directory,
            "--git-dir=.",
            *_FAST_COMPRESSION,
            "pack-objects",
            *options,
            stdin=f"{tree}\n".encode(),
        ),
    )


def _check_size(directory: Path, file_sizes: list[int]) -> None:
    if len(file_sizes) > MAX_TREE_FILES or sum(file_sizes) > MAX_TREE_BYTES:
        raise UserError(
            f"{directory} has {len(file_sizes):,} files of {sum(file_sizes):,} bytes. A fixture is "
            f"limited to {MAX_TREE_FILES:,} files and {MAX_TREE_BYTES:,} bytes. Use a subdirectory of it."
        )
