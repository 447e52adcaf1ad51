"""Executors for trials: local threads, or the workers of a dask.distributed scheduler."""

import threading
import time
from collections.abc import Generator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

lazy import distributed

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.sandbox.client import interrupt_sandboxes

CONNECT_TIMEOUT_SECONDS = 20
WORKER_TIMEOUT_SECONDS = 120
CLEANUP_TIMEOUT_SECONDS = 30


@contextmanager
def open_thread_pool(jobs: int) -> Generator[Executor]:
    """Yield a pool of `jobs` threads. On exit, interrupt the sandboxes of any unfinished tasks."""
    executor = ThreadPoolExecutor(jobs)
    try:
        yield executor
    finally:
        # After Ctrl-C, each trial's next call to its sandbox fails, so the trial unwinds and cleans up.
        shutdown = threading.Thread(target=executor.shutdown, kwargs={"cancel_futures": True}, daemon=True)
        shutdown.start()
        shutdown.join(0.2)
        deadline = time.monotonic() + CLEANUP_TIMEOUT_SECONDS
        while shutdown.is_alive() and time.monotonic() < deadline:
            interrupt_sandboxes()
            shutdown.join(0.05)


@contextmanager
def connect_to_cluster(scheduler: str) -> Generator[Executor]:
    """Yield an executor for the dask `scheduler` address. Raise UserError if it or its workers are absent."""
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise UserError(
            "--scheduler needs dask. In the clone, run: pipx install --force '.[cluster]' "
            "(or pip install, in a virtual environment)"
        ) from error
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(
            f"No scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise UserError(
                f"{scheduler} has no workers. Start one with `dask worker {scheduler}`."
            ) from error
        yield client.get_executor(pure=False)  # dask would otherwise merge repeats, which are equal calls


def claim_on_cluster(name: str) -> bool:
    """Return True only the first time that any worker of the cluster calls this with `name`."""
    event = distributed.Event(name)
    if event.is_set():
        return False
    event.set()
    return True
