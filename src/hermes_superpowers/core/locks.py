"""Advisory file locks. The kernel releases a lock when the last copy of its descriptor is closed."""

import fcntl
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hermes_superpowers.core.errors import UserError

POLL_SECONDS = 0.005


class LockTimeoutError(UserError):
    """Another process held a lock for the whole timeout."""


def try_lock(file: IO[str] | IO[bytes] | int, *, shared: bool = False) -> bool:
    """Lock an open `file` or descriptor without waiting. Return False if a conflicting lock exists."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def lock_file(path: Path, *, timeout_seconds: float = 60, shared: bool = False) -> Generator[IO[bytes]]:
    """Create and lock `path`, and yield the open file, whose descriptor a child process may inherit.

    Raise LockTimeoutError if the lock is not free within `timeout_seconds`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + timeout_seconds
    with path.open("ab") as file:
        while not try_lock(file, shared=shared):
            if time.monotonic() >= deadline:
                raise LockTimeoutError(f"Another process has locked {path}. Try again when it has finished.")
            time.sleep(POLL_SECONDS)
        yield file
