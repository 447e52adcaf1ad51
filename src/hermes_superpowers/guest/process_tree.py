"""Starts and kills whole process trees. It imports only psutil and the standard library."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

Command = Sequence[str | Path]
EXEC_WAIT_SECONDS = 0.25


def kill_process_tree(pid: int) -> None:
    """Kill the process group that `pid` leads, and any descendants of `pid` that left the group."""
    descendants: list[psutil.Process] = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()


def _read_environment(process: psutil.Process, deadline: float) -> dict[str, str]:
    """Return the environment of `process`. It reads as empty during `execve`, so retry until `deadline`."""
    while not (environment := process.environ()) and time.monotonic() < deadline:
        if process.status() not in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
            return process.environ()
        time.sleep(0.001)
    return environment


def kill_marked_processes(variable: str, value: str) -> None:
    """Kill each process tree whose environment has `variable` set to `value`, which includes daemons."""
    deadline = time.monotonic() + EXEC_WAIT_SECONDS
    for _ in range(100):  # A process can fork during a pass, so repeat until a pass has no match.
        has_match = False
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if _read_environment(process, deadline).get(variable) == value:
                    has_match = True
                    kill_process_tree(process.pid)
                    process.kill()
        if not has_match:
            return


@contextmanager
def start_process(command: Command, **options: Any) -> Iterator["subprocess.Popen[Any]"]:
    """Start `command` in a new session with `Popen(**options)`, and kill its process tree on exit."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            kill_process_tree(process.pid)
