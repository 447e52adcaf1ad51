"""Snapshots of a git work tree, compared by content so that staging and committing change nothing.

A snapshot is the HEAD commit plus the version of each dirty file. Taking one writes nothing.
"""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..project.file_types import can_affect_tests, is_configuration_file, is_source_file, is_test_file
from .git import GitCommandError, find_work_tree, run_git

MAX_FILE_BYTES = 1024 * 1024
"""A larger file is compared by size and modification time."""
MAX_READ_BYTES = 32 * 1024 * 1024
"""The total that one snapshot reads. Further files are compared by size and modification time."""
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_SUBMODULE_MODE = "160000"
_PATH_FIELD_INDEX = {"1": 8, "u": 10}


class FileVersion(NamedTuple):
    """One version of a file. `blob_id` is empty if the file does not exist."""

    blob_id: str = ""
    normalized_blob_id: str = ""
    """For a file on disk, its id with LF line endings, which is what `core.autocrlf` commits."""
    content: bytes | None = None
    """Kept only for files on disk that can define or configure tests."""
    signature: str = ""
    """For a file on disk, its size and modification time."""

    def matches(self, other: "FileVersion") -> bool:
        """Return whether both versions have the same content."""
        if self.signature and other.signature:
            are_hashed = self.normalized_blob_id and other.normalized_blob_id
            return self.blob_id == other.blob_id if are_hashed else self.signature == other.signature
        on_disk, committed = (self, other) if self.signature else (other, self)
        return committed.blob_id in (on_disk.blob_id, on_disk.normalized_blob_id or on_disk.blob_id)


class FileChange(NamedTuple):
    """The versions of a file in two snapshots, and the root of the repository that stores them."""

    before: FileVersion
    after: FileVersion
    repository: Path


@dataclass(frozen=True)
class Snapshot:
    """The state of the files that can affect tests in the work tree at `root`."""

    root: Path
    head: str
    dirty: Mapping[str, FileVersion] = field(default_factory=dict)
    committed: Mapping[str, FileVersion] = field(default_factory=dict)
    """The version in `head` of each dirty file."""
    submodules: Mapping[str, "Snapshot"] = field(default_factory=dict)
    """The dirty submodules."""
    submodule_commits: Mapping[str, str] = field(default_factory=dict)
    """The commit that `head` records for each dirty submodule."""


def can_define_tests(path: str) -> bool:
    """Return whether `path` can define or configure tests. Rust keeps unit tests in source files."""
    return is_test_file(path) or is_configuration_file(path) or path.endswith(".rs")


def read_file_version(
    root: Path, path: str, max_bytes: int = MAX_FILE_BYTES, hash_name: str = "sha1"
) -> FileVersion:
    """Return the version on disk of `path` under `root`, hashing it if it has at most `max_bytes`."""
    file = root / path
    try:
        status = file.lstat()
        signature = f"{status.st_size}:{status.st_mtime_ns}"
        if stat.S_ISLNK(status.st_mode):
            content = os.fsencode(file.readlink())
        elif stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes:
            content = file.read_bytes()
        else:
            return FileVersion(signature, signature=signature)
    except OSError:
        return FileVersion()
    blob_id = _hash_blob(content, hash_name)
    normalized_id = _hash_blob(content.replace(b"\r\n", b"\n"), hash_name) if b"\r\n" in content else blob_id
    return FileVersion(blob_id, normalized_id, content if can_define_tests(path) else None, signature)


def _hash_blob(content: bytes, hash_name: str) -> str:
    return hashlib.new(hash_name, b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _parse_blob_id(blob_id: str) -> FileVersion:
    return FileVersion(blob_id if blob_id.strip("0") else "")


def take_snapshot(directory: Path) -> Snapshot | None:
    """Return a snapshot of the work tree that contains `directory`, or None if git cannot read one."""
    root = find_work_tree(directory)
    try:
        return read_snapshot(root) if root else None
    except GitCommandError:
        return None


def read_snapshot(root: Path) -> Snapshot:
    """Return a snapshot of the work tree at `root`. Raises GitCommandError if `git status` fails."""
    options = ("--branch", "--no-ahead-behind", "--untracked-files=all", "--no-renames")
    entries = os.fsdecode(run_git(root, "status", "--porcelain=v2", "-z", *options)).split("\0")[:-1]
    head, submodule_commits = EMPTY_TREE, {}
    committed: dict[str, FileVersion] = {}
    for entry in entries:
        if entry.startswith("# branch.oid ") and not entry.endswith("(initial)"):
            head = entry.split()[-1]
        elif entry[0] == "?" and can_affect_tests(entry[2:], is_tracked=False):
            committed.setdefault(entry[2:], FileVersion())
        elif entry[0] in _PATH_FIELD_INDEX:
            fields = entry.split(" ", _PATH_FIELD_INDEX[entry[0]])
            path, version = fields[-1], _parse_blob_id(fields[-3])
            if fields[2].startswith("S"):
                submodule_commits[path] = version.blob_id or EMPTY_TREE
            elif can_affect_tests(path, is_tracked=bool(version.blob_id)):
                committed[path] = version
    dirty, remaining_bytes = {}, MAX_READ_BYTES
    hash_name = "sha1" if len(head) == len(EMPTY_TREE) else "sha256"
    for path in committed:
        dirty[path] = version = read_file_version(root, path, min(MAX_FILE_BYTES, remaining_bytes), hash_name)
        if version.normalized_blob_id:
            remaining_bytes -= int(version.signature.partition(":")[0])
    submodules = {
        path: read_snapshot(root / path) for path in submodule_commits if (root / path / ".git").exists()
    }
    return Snapshot(root, head, dirty, committed, submodules, submodule_commits)


def compare_snapshots(before: Snapshot, after: Snapshot) -> dict[str, FileChange]:
    """Return the files whose content differs, by path relative to the root.

    Raises GitCommandError if the commits of the two snapshots cannot be compared.
    """
    old_versions = {**after.committed, **before.committed}
    new_versions = {**before.committed, **after.committed}
    submodule_commits = {
        path: (commit, commit)
        for path, commit in {**before.submodule_commits, **after.submodule_commits}.items()
    }
    for path, is_submodule, old, new in _compare_commits(before, after):
        if is_submodule:
            submodule_commits[path] = (old.blob_id or new.blob_id, new.blob_id)
        # Committing an untracked artifact, which no snapshot lists, is not a change.
        elif can_affect_tests(path, is_tracked=bool(old.blob_id)):
            old_versions[path], new_versions[path] = old, new
    old_versions.update(before.dirty)
    new_versions.update(after.dirty)
    changes = {
        path: FileChange(old, new_versions[path], after.root)
        for path, old in old_versions.items()
        if not old.matches(new_versions[path])
    }
    for path, (old_commit, new_commit) in submodule_commits.items():
        root = after.root / path
        if new_commit and (root / ".git").exists():
            old_snapshot = before.submodules.get(path) or Snapshot(root, old_commit)
            new_snapshot = after.submodules.get(path) or Snapshot(root, new_commit)
            for name, change in compare_snapshots(old_snapshot, new_snapshot).items():
                changes[f"{path}/{name}"] = change
    return changes


def _compare_commits(
    before: Snapshot, after: Snapshot
) -> Iterator[tuple[str, bool, FileVersion, FileVersion]]:
    if before.head == after.head:
        return
    output = run_git(after.root, "diff-tree", "-r", "-z", "--no-renames", before.head, after.head)
    fields = os.fsdecode(output).split("\0")[:-1]
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = header[1:].split()
        yield path, _SUBMODULE_MODE in (old_mode, new_mode), _parse_blob_id(old_id), _parse_blob_id(new_id)


def list_changed_source_files(before: Snapshot, after: Snapshot) -> list[str]:
    """Return the sorted relative paths of the source files that differ, or [] if git cannot tell."""
    try:
        return sorted(filter(is_source_file, compare_snapshots(before, after)))
    except GitCommandError:
        return []
