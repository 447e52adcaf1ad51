"""Reads user-written files, and writes and prunes the plugin's JSON records."""

import hashlib
import json
import tempfile
import time
from pathlib import Path
from typing import Any

JsonObject = dict[str, Any]

MAX_FILE_BYTES = 256 * 1024
PRUNE_INTERVAL_SECONDS = 86_400


class ConfigurationError(Exception):
    """An error that the user can correct. The message names the cause and the remedy."""


def read_text(path: Path, root: Path | None = None) -> str:
    """Return the text of the UTF-8 file at `path`, without a BOM.

    Raises ConfigurationError if it is unreadable, is not a regular file, exceeds MAX_FILE_BYTES, or resolves
    to a path outside `root`.
    """
    try:
        if root and not path.resolve().is_relative_to(root.resolve()):
            raise ConfigurationError(f"{path} resolves outside {root}. Use a file inside that directory.")
        if not path.is_file():
            raise ConfigurationError(f"{path} is not a file. Check its name.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigurationError(
                f"{path} is larger than {MAX_FILE_BYTES // 1024} KB. Shorten or split it."
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigurationError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, RuntimeError, ValueError) as error:  # a symlink loop, or a NUL in the name
        raise ConfigurationError(f"{path} cannot be read: {error}") from error


def get_record_path(directory: Path, key: str) -> Path:
    """Return the path in `directory` of the record for `key`. The key is untrusted, so it is hashed."""
    return directory / f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:32]}.json"


def write_record(path: Path, record: JsonObject) -> None:
    """Replace the file at `path` atomically with `record` as JSON. Raises OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as temporary_file:
        temporary_file.write(json.dumps(record))
    Path(temporary_file.name).replace(path)


def prune_records(directory: Path, max_files: int, max_age_seconds: float) -> None:
    """Delete the files in `directory` older than `max_age_seconds`, and the oldest beyond `max_files`.

    Does nothing if it ran for this directory within PRUNE_INTERVAL_SECONDS. Raises OSError.
    """
    now, timestamp_file = time.time(), directory.with_suffix(".pruned")
    if timestamp_file.exists() and now - timestamp_file.stat().st_mtime < PRUNE_INTERVAL_SECONDS:
        return
    timestamp_file.touch()
    newest_first = sorted(((path.stat().st_mtime, path) for path in directory.iterdir()), reverse=True)
    for index, (modified_at, path) in enumerate(newest_first):
        if index >= max_files or now - modified_at > max_age_seconds:
            path.unlink(missing_ok=True)
