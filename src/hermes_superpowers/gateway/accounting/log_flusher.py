"""Durability without latency: commits do not wait for the disk, and a thread flushes them just afterwards."""

import asyncio
import fcntl
import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

log = logging.getLogger(__name__)
_DELAY_SECONDS = 0.002  # so that the flush does not compete with sending the request


def _flush_path(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":  # where fsync leaves data in the drive's cache
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)
    except OSError as error:
        log.warning("Cannot flush %s (%s). Check its disk.", path, error.strerror)


class LogFlusher:
    """Flushes the write-ahead log of the SQLite file `database_path`, which the caller keeps open."""

    def __init__(self, database_path: Path) -> None:
        # Closing a descriptor of the database itself would release SQLite's locks. It takes none on the log.
        self._log_path = database_path.with_name(f"{database_path.name}-wal")
        self._executor = ThreadPoolExecutor(1, "ledger-flush")
        self._timer: asyncio.TimerHandle | None = None
        self._is_scheduled = False
        self._executor.submit(_flush_path, database_path.parent)

    def schedule_flush(self) -> None:
        """Schedule a flush of what has been committed. Call this on the event loop."""
        if not self._is_scheduled:
            self._is_scheduled = True
            self._timer = asyncio.get_running_loop().call_later(
                _DELAY_SECONDS, self._executor.submit, self._flush_log
            )

    def cancel_timer(self) -> None:
        """Prepare for `close`. Call this on the event loop."""
        if self._timer:
            self._timer.cancel()

    def close(self) -> None:
        """Flush the log a last time, and wait for that."""
        self._executor.shutdown()
        self._flush_log()

    def _flush_log(self) -> None:
        self._is_scheduled = False
        _flush_path(self._log_path)
