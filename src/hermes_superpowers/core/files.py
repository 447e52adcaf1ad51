"""Size-limited reads and atomic writes."""

import os
import tempfile
from pathlib import Path

from hermes_superpowers.core.errors import UserError

MAX_BYTES = 1_000_000


def read_bounded_bytes(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    """Return the content of `path`. Raise UserError if it is unreadable or larger than `max_bytes`."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error
    if len(content) > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes. Make it smaller.")
    return content


def write_atomic(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """Replace `path` with `content` and permissions `mode`, creating its parent directories.

    A reader sees either the old content or the new content, also after a power failure.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    temporary_path = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(descriptor)
        temporary_path.chmod(mode)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
