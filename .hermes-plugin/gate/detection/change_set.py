"""Accumulates the file system effects that are predicted for one tool call."""

# source_paths.py explains why paths are strings.
# ruff: noqa: PTH112, PTH113, PTH114, PTH123

import os
import posixpath
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress

from .gitignore import matches_segments
from .source_paths import (
    EXCLUDED_DIRECTORIES,
    UNKNOWN,
    SourcePaths,
    WorkspaceContext,
    get_extension,
    has_source_name,
)

MAX_STEPS = 4000
MAX_REPORTED = 20
MAX_READ_CHARACTERS = 1024 * 1024
DOCUMENT_EXTENSIONS = ("html", "htm", "sql")


class AnalysisLimitExceeded(Exception):
    """The analysis reached `MAX_STEPS` or `MAX_REPORTED`. The writes recorded so far remain valid."""


class ChangeSet:
    """Predicted writes. Paths are absolute; one with `*` is a pattern, expanded only when written."""

    def __init__(self, context: WorkspaceContext) -> None:
        self.paths = SourcePaths(context)
        self.source_writes: dict[str, None] = {}
        self.written_files: dict[str, str] = {}
        """The text of files that the call itself writes, such as a script that it then runs."""
        self.created_directories: set[str] = set()
        """Directories that the tool call creates."""
        self.search_terms: dict[str, str] = {}
        """For a pattern that a search command produced, a lower-case substring of each matching file."""
        self._text_edits: list[tuple[str, str | None, str]] = []
        """Path, replaced text (None for the whole file) and new text."""
        self._step_count = 0

    def consume_steps(self, steps: int = 1) -> None:
        """Add `steps` to the step count. Raise AnalysisLimitExceeded once it exceeds `MAX_STEPS`."""
        self._step_count += steps
        if self._step_count > MAX_STEPS:
            raise AnalysisLimitExceeded

    def record_directory_write(self, description: str, directory: str) -> None:
        """Record `description` for a write to unknown files in `directory`."""
        if self.paths.is_in_project(directory, is_directory=True):
            self._add_source_write(description)

    def record_write(self, path: str, text: str = UNKNOWN) -> None:
        """Record that the content of `path` becomes `text`."""
        self.written_files[path] = text
        self._text_edits.append((path, None, text))
        if "*" in path and has_source_name(path) and "*" in posixpath.dirname(path):
            self.record_edit(path)
        elif (has_source_name(path) or self._is_script(path)) and self._is_in_project(path):
            self._add_source_write(path)

    def record_replacement(self, path: str, old_text: str, new_text: str) -> None:
        """Record that `new_text` replaces `old_text`, which is a part of the file at `path`."""
        self._text_edits.append((path, old_text, new_text))
        self.record_write(path)

    def count_added_lines(self, paths: list[str]) -> int:
        """Return the number of non-blank lines that the call adds to `paths`, ignoring indentation."""
        line_count = 0
        for path, old_text, new_text in self._text_edits:
            if path in paths and new_text != UNKNOWN:
                old_lines = _count_lines(self._read_file(path) if old_text is None else old_text)
                line_count += (_count_lines(new_text) - old_lines).total()
        return line_count

    def record_creation(self, path: str) -> None:
        """Record the creation of an empty file at `path`, unless it exists."""
        if "*" not in path and not self._exists(path):
            self.record_write(path, "")

    def record_edit(self, path: str) -> None:
        """Record a change to the existing files that match `path`."""
        for file in self._list_source_files(path, recursive=False):
            self._add_source_write(file)

    def record_tree_edit(self, path: str, extensions: frozenset[str] | None = None) -> None:
        """Record a change to every file under `path` that has one of `extensions` (None for all)."""
        for file in self._list_source_files(path, recursive=True):
            if extensions is None or get_extension(file) in extensions:
                self._add_source_write(file)

    def record_removal(self, path: str, *, recursive: bool = False) -> None:
        """Record the deletion of `path`, and of the files under it if `recursive`."""
        # A script that is written, run and deleted in one call changes nothing.
        transient_files = [file for file in self.written_files if file == path or file.startswith(f"{path}/")]
        for file in transient_files:
            del self.written_files[file]
            self.source_writes.pop(file, None)
        if self.paths.local or not transient_files:
            for file in self._list_source_files(path, recursive=recursive):
                self._add_source_write(file)

    def record_copy(self, source: str, target: str) -> None:
        """Record a copy of `source`. `target` is the new path, not its parent directory."""
        directory, name = posixpath.split(target)
        if "*" in source:
            keeps_name = name == posixpath.basename(source)
            if self.paths.is_in_project(directory, is_directory=True):
                for file in self._list_candidates(source, recursive=True, include_external=True):
                    self.record_write(f"{directory}/{posixpath.basename(file)}" if keeps_name else target)
        elif not self.is_directory(source):
            self.record_write(target, self.written_files.get(source, UNKNOWN))
        elif self.paths.is_in_project(target, is_directory=True):
            for file in self._list_candidates(source, recursive=True, include_external=True):
                self.record_write(target + file.removeprefix(source))

    def is_document_change(self, path: str) -> bool:
        """Return True if `path` is a page or SQL dump outside git whose content the call does not contain."""
        if get_extension(path) not in DOCUMENT_EXTENSIONS or not self.paths.local:
            return False
        in_git = self.paths.find_work_tree(self.paths.resolve_symlinks(posixpath.dirname(path)))
        return not in_git and self.written_files.get(path, UNKNOWN) == UNKNOWN

    def is_directory(self, path: str) -> bool:
        return path in self.created_directories or (self.paths.local and os.path.isdir(path))

    def read_text(self, path: str) -> str:
        """Return the content of `path` at this point of the tool call, or `UNKNOWN`."""
        if path in self.written_files:
            return self.written_files[path]
        text = self._read_file(path)
        self.consume_steps(4 + len(text) // 1024)
        return text

    def _read_file(self, path: str) -> str:
        if self.paths.local and os.path.isfile(path):
            with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as stream:
                return stream.read(MAX_READ_CHARACTERS)
        return UNKNOWN

    def _exists(self, path: str) -> bool:
        return self.paths.local and os.path.lexists(path)

    def _is_script(self, path: str) -> bool:
        """Return True if `path` has no extension and its current or new content starts with `#!`."""
        if "." in posixpath.basename(path):
            return False
        if self.written_files.get(path, "").startswith("#!"):
            return True
        if self.paths.local and os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as stream:
                return stream.read(2) == b"#!"
        return False

    def _is_in_project(self, path: str) -> bool:
        self.consume_steps(8)
        return self.paths.is_in_project(path, is_directory=False)

    def _add_source_write(self, description: str) -> None:
        self.source_writes[description.replace(UNKNOWN, "*")] = None
        if len(self.source_writes) >= MAX_REPORTED:
            raise AnalysisLimitExceeded

    def _list_source_files(self, path: str, *, recursive: bool) -> Iterator[str]:
        search_term = self.search_terms.get(path) if self.paths.local else None
        for file in self._list_candidates(path, recursive=recursive):
            if self._is_in_project(file) and (not search_term or search_term in self.read_text(file).lower()):
                yield file

    def _list_candidates(
        self, path: str, *, recursive: bool, include_external: bool = False
    ) -> Iterator[str]:
        """Yield the files that match `path` and have a source file name."""
        if not self.paths.local or UNKNOWN in path:
            if has_source_name(path):
                yield path
        elif "*" in path:
            name = posixpath.basename(path)
            if has_source_name(name) or (
                name not in EXCLUDED_DIRECTORIES and ("*" in get_extension(name) or not get_extension(name))
            ):
                yield from self._expand_pattern(path, recursive, include_external)
        elif os.path.isdir(path):
            if recursive and not os.path.islink(path):
                yield from self._expand_pattern(f"{path}/*", recursive, include_external)
        elif (has_source_name(path) or self._is_script(path)) and os.path.lexists(path):
            yield path

    def _expand_pattern(self, pattern: str, recursive: bool, include_external: bool) -> Iterator[str]:
        base_directory = pattern[: pattern.index("*")].rpartition("/")[0]
        segments = pattern[len(base_directory) + 1 :].replace("[", "[[]").split("/")
        expected_segments = [*segments, "**"] if recursive else segments
        queue = deque([base_directory])
        while queue:
            directory = queue.popleft()
            if not (include_external or self.paths.is_in_project(directory, is_directory=True)):
                continue
            try:
                for entry in self._scan_directory(directory):
                    path = f"{directory}/{entry.name}"
                    relative_segments = path[len(base_directory) + 1 :].split("/")
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name not in EXCLUDED_DIRECTORIES and _can_contain_match(
                            expected_segments, relative_segments
                        ):
                            queue.append(path)
                    elif has_source_name(path) and matches_segments(expected_segments, relative_segments):
                        yield path
            except AnalysisLimitExceeded:
                # The tree exceeds MAX_STEPS, so classify the pattern by its name.
                if not include_external and has_source_name(pattern):
                    self._add_source_write(pattern)
                raise

    def _scan_directory(self, directory: str) -> Iterator[os.DirEntry[str]]:
        self.consume_steps(10)
        with suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                self.consume_steps()
                yield entry


def _count_lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.split("\n"))))


def _can_contain_match(segments: list[str], directory: list[str]) -> bool:
    start = segments[: len(directory)]
    return "**" in start or (len(directory) < len(segments) and matches_segments(start, directory))
