"""The two ways to observe a project during a turn: through git, or through tool calls alone."""

import os
import posixpath
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from ...gate.detection.source_paths import EXCLUDED_DIRECTORIES
from ..project.file_types import is_source_file
from ..weakening.comparison import TextChange
from .git import find_main_work_tree, read_blobs, run_git
from .snapshot import (
    EMPTY_TREE,
    FileVersion,
    Snapshot,
    can_define_tests,
    compare_snapshots,
    read_file_version,
    read_snapshot,
)

MAX_COMPARED_TEST_FILES = 500
MAX_LISTED_DIRECTORIES = 500


class Workspace(Protocol):
    """A project directory. A state is an opaque value from `capture_state`. Paths are relative to `root`.

    Every method can raise GitCommandError.
    """

    root: str
    project: str
    """The same for all worktrees of a repository."""

    @property
    def initial_state(self) -> Any:
        """The state before the turn's first write."""

    def capture_state(self) -> Any:
        """Return the current state."""

    def is_same_state(self, first: Any, second: Any) -> bool:
        """Return whether a test run on `first` is valid for `second`."""

    def list_changed_files(self, state: Any) -> list[str]:
        """Return the source files that differ between `initial_state` and the current `state`."""

    def list_text_changes(self, state: Any) -> list[TextChange]:
        """Return the changes to files that can define tests, up to the current `state`."""

    def list_files(self, state: Any) -> list[str]:
        """Return the known files of the project in the current `state`."""

    def is_checkout(self, state: Any, started_at: float) -> bool:
        """Return whether all changes come from commits older than `started_at`, as after a pull."""


def _decode(content: bytes | None) -> str:
    is_utf16 = (content or b"")[:2] in (b"\xff\xfe", b"\xfe\xff")
    return (content or b"").decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\r\n", "\n")


class GitWorkspace:
    """A git work tree, in which a change by any route is visible."""

    def __init__(self, initial_state: Snapshot) -> None:
        self.initial_state = initial_state
        self.root = initial_state.root.as_posix()
        self.project = find_main_work_tree(initial_state.root).as_posix()

    def capture_state(self) -> Snapshot:
        return read_snapshot(self.initial_state.root)

    def is_same_state(self, first: Snapshot, second: Snapshot) -> bool:
        return first is second or not compare_snapshots(first, second)

    def list_changed_files(self, state: Snapshot) -> list[str]:
        return sorted(filter(is_source_file, compare_snapshots(self.initial_state, state)))

    def list_text_changes(self, state: Snapshot) -> list[TextChange]:
        all_changes = compare_snapshots(self.initial_state, state).items()
        relevant = (item for item in all_changes if can_define_tests(item[0]))
        changes = dict(islice(relevant, MAX_COMPARED_TEST_FILES))
        blobs: dict[str, bytes] = {"": b""}
        for repository in {change.repository for change in changes.values()}:
            versions = [
                v for change in changes.values() if change.repository == repository for v in change[:2]
            ]
            blobs.update(
                read_blobs(repository, [v.blob_id for v in versions if v.blob_id and not v.signature])
            )
        text_changes = []
        for path, change in changes.items():
            before, after = (v.content if v.signature else blobs.get(v.blob_id) for v in change[:2])
            if before is not None and after is not None:  # None: the file was too large to read.
                text_changes.append(TextChange(path, _decode(before), _decode(after)))
        return text_changes

    def list_files(self, state: Snapshot) -> list[str]:
        tracked = os.fsdecode(run_git(state.root, "ls-files", "-z")).split("\0")[:-1]
        added = [path for path, version in state.dirty.items() if version.blob_id]
        return [path for path in tracked if path not in state.dirty] + added

    def is_checkout(self, state: Snapshot, started_at: float) -> bool:
        if state.head in (self.initial_state.head, EMPTY_TREE):
            return False
        if any(path in state.dirty for path in self.list_changed_files(state)):
            return False
        return int(run_git(state.root, "log", "-1", "--no-show-signature", "--format=%ct")) < int(started_at)


class ToolCallWorkspace:
    """A directory without git, or on a remote terminal. Its state is the number of writes so far."""

    initial_state = 0

    def __init__(self, root: str, *, is_local: bool) -> None:
        self.root = self.project = root
        self._is_local = is_local
        self._write_count = 0
        self._initial_versions: dict[str, FileVersion] = {}
        self._written_paths: set[str] = set()
        self._remote_texts: dict[str, str] = {}
        self._remote_changes: list[TextChange] = []

    def prepare_write(self, paths: list[str]) -> dict[str, FileVersion]:
        """Return the versions of `paths` before a tool call that is predicted to write them."""
        versions = {path: self._read_version(path) for path in paths}
        self._initial_versions = {**versions, **self._initial_versions}
        return versions

    def record_write(
        self, versions: Mapping[str, FileVersion], arguments: Mapping[str, Any], has_error: bool
    ) -> None:
        """Record the tool call for which `prepare_write` returned `versions`."""
        for path, version in versions.items():
            is_readable = self._is_readable(path)
            if version.matches(self._read_version(path)) if is_readable else has_error:
                continue
            self._write_count += 1
            self._written_paths.add(path)
            if not self._is_local and len(versions) == 1 and can_define_tests(path):
                self._record_remote_text(path, arguments)

    def _record_remote_text(self, path: str, arguments: Mapping[str, Any]) -> None:
        old_text, new_text, content = (arguments.get(key) for key in ("old_string", "new_string", "content"))
        previous_content = self._remote_texts.pop(path, None)
        if isinstance(old_text, str) and isinstance(new_text, str):
            self._remote_changes.append(TextChange(path, old_text, new_text, is_fragment=True))
        elif isinstance(content, str):
            self._remote_texts[path] = content
            self._remote_changes.append(TextChange(path, previous_content or "", content))

    def _is_readable(self, path: str) -> bool:
        """A predicted write to an unknown path is a description, and not a source file's name."""
        return self._is_local and is_source_file(path) and "*" not in path

    def _read_version(self, path: str) -> FileVersion:
        return read_file_version(Path(self.root), path) if self._is_readable(path) else FileVersion()

    def capture_state(self) -> int:
        return self._write_count

    def is_same_state(self, first: int, second: int) -> bool:
        return first == second

    def list_changed_files(self, state: int) -> list[str]:
        return sorted(
            path
            for path in self._written_paths
            if not (
                self._is_readable(path) and self._initial_versions[path].matches(self._read_version(path))
            )
        )

    def list_text_changes(self, state: int) -> list[TextChange]:
        if not self._is_local:
            return self._remote_changes
        pairs = {
            path: (self._initial_versions[path], self._read_version(path))
            for path in sorted(self._written_paths)
        }
        return [
            TextChange(path, _decode(before.content), _decode(after.content))
            for path, (before, after) in pairs.items()
            if can_define_tests(path) and (after.content is not None or not after.blob_id)
        ]

    def list_files(self, state: int) -> list[str]:
        files: list[str] = []
        for directory, children, names in islice(
            os.walk(self.root), MAX_LISTED_DIRECTORIES if self._is_local else 0
        ):
            children[:] = [name for name in children if name not in EXCLUDED_DIRECTORIES and name[0] != "."]
            prefix = Path(directory).relative_to(self.root).as_posix()
            files += (posixpath.normpath(f"{prefix}/{name}") for name in names)
        return files

    def is_checkout(self, state: int, started_at: float) -> bool:
        return False
