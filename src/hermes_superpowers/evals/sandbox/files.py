"""Sets of files in memory, as they are copied into a sandbox."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from hermes_superpowers.core.errors import UserError

MAX_DIRECTORY_BYTES = 200_000_000


class FileEntry(NamedTuple):
    """The content and mode of one file."""

    content: bytes
    is_executable: bool = False


FileMap = dict[str, FileEntry]
"""Files by relative POSIX path."""


def read_directory(directory: Path, excluded_names: Iterable[str] = ()) -> FileMap:
    """Return the regular files under `directory`, without `excluded_names` at any depth.

    Symlinks are omitted, because they could lead to the user's keys. Raise UserError if the files exceed
    MAX_DIRECTORY_BYTES.
    """
    files: FileMap = {}
    excluded = {".git", "__pycache__", *excluded_names}
    total_bytes = 0
    for parent, subdirectories, names in directory.walk():
        subdirectories[:] = [name for name in subdirectories if name not in excluded]
        for path in (parent / name for name in names if name not in excluded):
            if path.is_file(follow_symlinks=False):
                total_bytes += path.stat().st_size
                if total_bytes > MAX_DIRECTORY_BYTES:
                    raise UserError(
                        f"{directory} exceeds {MAX_DIRECTORY_BYTES:,} bytes. Use a smaller directory."
                    )
                files[path.relative_to(directory).as_posix()] = FileEntry(
                    path.read_bytes(), os.access(path, os.X_OK)
                )
    return files


def encode_texts(texts: Mapping[str, str]) -> FileMap:
    """Return `texts` as UTF-8 files. A text that starts with `#!` is executable."""
    return {path: FileEntry(text.encode(), text.startswith("#!")) for path, text in texts.items()}


def prefix_paths(directory: str, files: FileMap) -> FileMap:
    """Return `files` with each path placed under `directory`."""
    return {f"{directory}/{path}": file for path, file in files.items()}


def hash_files(files: FileMap, *settings: str | float | list[str] | None) -> str:
    """Return the digest of `files` and `settings` that a run stores, to detect a change when it is resumed.

    The hashed text is a stored format: any change to it makes earlier runs impossible to resume.
    """
    entries = (
        f"({path!r}, File(content={file.content!r}, executable={file.is_executable}))"
        for path, file in sorted(files.items())
    )
    text = f"[{', '.join(entries)}]"
    if settings:
        text = f"({', '.join(map(repr, settings))}, {text})"
    return hashlib.sha256(text.encode()).hexdigest()[:16]
