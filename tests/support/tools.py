"""The repository, the `superpowers` command, and the private installs that `make test` puts in `.tools/`."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from hermes_superpowers.core import processes

ROOT = Path(__file__).resolve().parents[2]
SUPERPOWERS = Path(sys.executable).with_name("superpowers")


def find_tool(pattern):
    """Return the program under `.tools/` that matches the glob `pattern`, or skip the test."""
    for path in sorted((ROOT / ".tools").glob(pattern)):
        return path
    return pytest.skip(f".tools/{pattern} is not installed: `make test` installs it (agent CLIs need npm)")


def run_superpowers(*arguments, timeout=240, **options):
    """Run the real command and return the completed process."""
    return processes.run_process([SUPERPOWERS, *map(str, arguments)], timeout=timeout, **options)


def wait_until(condition, timeout_seconds=120):
    """Poll `condition` and return its first true value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_seconds} s"
        time.sleep(0.05)
    return value


def list_processes_under(directory):
    """Return the command lines of the live processes whose HOME, TMPDIR or arguments are in `directory`."""
    command_lines = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = [*process.cmdline(), *(process.environ().get(key, "") for key in ("HOME", "TMPDIR"))]
            if process.pid != os.getpid() and any(Path(word).is_relative_to(directory) for word in words):
                command_lines.append(" ".join(process.cmdline()))
    return command_lines
