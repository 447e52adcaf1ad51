"""The ledger for an event loop. SQLite runs in threads, so a slow disk or a lock never blocks a stream."""

import asyncio
import logging
import queue
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from hermes_superpowers.gateway.accounting.ledger import Ledger, Limit, LimitUsage
from hermes_superpowers.gateway.accounting.log_flusher import LogFlusher
from hermes_superpowers.gateway.accounting.reservations import Settlement, settle_reservation

log = logging.getLogger(__name__)
_BUSY_TIMEOUT_MS = 200
_CLOSING_BUSY_TIMEOUT_MS = 10_000
_RETRY_SECONDS = 0.2
_MAX_SETTLEMENT_WAIT_SECONDS = 0.5


class LedgerLockedError(Exception):
    """Another connection has the ledger's write lock."""


class _WriteJob(NamedTuple):
    """Without `operation`, a job writes only the pending settlements."""

    operation: Callable[[Ledger], Any] | None = None
    future: asyncio.Future[Any] | None = None
    undo: Callable[[Any], None] | None = None


_STOP_JOB = _WriteJob()


class AsyncLedger:
    """A writer and a reader on the ledger at `path`, each with its own thread. Opening it blocks.

    The writer uses a plain queue: every call makes two writes, and an executor doubles their latency.
    """

    def __init__(self, path: Path) -> None:
        self.next_settlement = asyncio.Event()
        """Set, and then replaced, when this instance next writes a settlement."""
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[_WriteJob] = queue.SimpleQueue()
        self._pending_settlements: deque[Settlement] = deque()
        self._has_write_failed = False
        with ExitStack() as stack:
            self._writer = stack.enter_context(Ledger(path))
            self._reader = stack.enter_context(Ledger(path))
            for ledger in (self._writer, self._reader):
                ledger.connection.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_MS}")
            self._flusher = stack.enter_context(closing(LogFlusher(self._writer.path)))
            self._read_executor = stack.enter_context(ThreadPoolExecutor(1, "ledger-read"))
            self._exit_stack = stack.pop_all()
        self._write_thread = threading.Thread(target=self._process_jobs, name="ledger-write", daemon=True)
        self._write_thread.start()

    async def aclose(self) -> None:
        """Write the pending settlements, flush them and close the ledger."""
        self._jobs.put(_STOP_JOB)
        await asyncio.to_thread(self._write_thread.join)  # and let the last jobs' `undo` run
        self._flusher.cancel_timer()
        await asyncio.to_thread(self._close_connections)

    def run_write[Result](
        self, operation: Callable[[Ledger], Result] | None, undo: Callable[[Result], None] | None = None
    ) -> asyncio.Future[Result]:
        """Write the pending settlements, then run `operation` in the writer's thread, and return its future.

        If the future is cancelled too late to prevent `operation`, `undo` is called with the result. The
        future raises LedgerLockedError if the write lock is taken, or sqlite3.Error on any other failure.
        """
        future = self._loop.create_future()
        self._jobs.put(_WriteJob(operation, future, undo))
        return future

    async def read_usages(self, limits: Sequence[Limit]) -> list[LimitUsage]:
        """Return the usage of each of `limits`, also while the ledger is locked."""
        return await self._loop.run_in_executor(self._read_executor, self._read_usages, limits)

    def schedule_settlement(self, settlement: Settlement) -> None:
        """Queue `settlement`. It is retried until it is written, and always precedes later reservations."""
        self._pending_settlements.append(settlement)
        self._jobs.put(_WriteJob())

    async def commit_settlement(self, settlement: Settlement) -> None:
        """Queue `settlement` and wait until it is written, but only briefly if the ledger is unavailable."""
        self._pending_settlements.append(settlement)
        with suppress(TimeoutError, LedgerLockedError, sqlite3.Error):
            async with asyncio.timeout(_MAX_SETTLEMENT_WAIT_SECONDS):
                await self.run_write(None)

    def _process_jobs(self) -> None:
        while (job := self._take_job()) is not _STOP_JOB:
            result = error = None
            has_settled = bool(self._pending_settlements)
            try:
                self._write_settlements()
                if job.operation and not (job.future and job.future.cancelled()):
                    result = job.operation(self._writer)
            except Exception as caught:
                is_busy = getattr(caught, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                error = LedgerLockedError() if is_busy else caught
            self._loop.call_soon_threadsafe(self._finish_job, job, result, error, has_settled)

    def _take_job(self) -> _WriteJob:
        try:
            return self._jobs.get(timeout=_RETRY_SECONDS if self._pending_settlements else None)
        except queue.Empty:
            return _WriteJob()

    def _finish_job(self, job: _WriteJob, result: Any, error: Exception | None, has_settled: bool) -> None:
        """Runs on the event loop."""
        self._flusher.schedule_flush()
        if has_settled:
            self.next_settlement.set()
            self.next_settlement = asyncio.Event()
        if isinstance(error, sqlite3.Error) and not self._has_write_failed:
            log.warning("Cannot write the ledger (%s). Calls are refused until it is writable.", error)
        self._has_write_failed = isinstance(error, sqlite3.Error)
        if job.future is None or job.future.cancelled():
            if job.undo and result is not None:
                job.undo(result)
        elif error:
            job.future.set_exception(error)
        else:
            job.future.set_result(result)

    def _write_settlements(self) -> None:
        while self._pending_settlements:
            settle_reservation(self._writer, self._pending_settlements[0])
            self._pending_settlements.popleft()

    def _close_connections(self) -> None:
        with self._exit_stack:
            self._writer.connection.execute(f"PRAGMA busy_timeout = {_CLOSING_BUSY_TIMEOUT_MS}")
            try:
                self._write_settlements()
            except sqlite3.Error:
                count = len(self._pending_settlements)
                log.warning("Cannot write the ledger. %d calls will be charged their reservations.", count)

    def _read_usages(self, limits: Sequence[Limit]) -> list[LimitUsage]:
        with suppress(sqlite3.OperationalError):  # under another process's lock they are reported as reserved
            self._reader.charge_abandoned_reservations()
        return [self._reader.get_usage(limit) for limit in limits]
