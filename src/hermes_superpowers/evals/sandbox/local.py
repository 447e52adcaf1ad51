"""The `local` sandbox: a temporary home directory on this machine, with no isolation."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from hermes_superpowers.core import processes
from hermes_superpowers.evals.sandbox.client import Sandbox
lazy from hermes_superpowers.guest.sandbox.driver import SandboxDriver

CLEANUP_TIMEOUT_SECONDS = 60


@contextmanager
def open_local_sandbox(hermes_program: Path | str) -> Generator[Sandbox]:
    """Yield a sandbox that runs `hermes_program`. Its files and processes are removed on exit."""
    env = {"LANG": "C.UTF-8", **{name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}}
    command = [sys.executable, "-I", "-m", SandboxDriver.__module__]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as stderr,
        processes.start_process(command, env=env, stdin=pipe, stdout=pipe, stderr=stderr) as driver,
    ):
        stdin, stdout = driver.stdin, driver.stdout
        assert stdin and stdout

        def write_line(line: bytes) -> None:
            stdin.write(line)
            stdin.flush()

        def read_stderr() -> bytes:
            with suppress(OSError, ValueError):  # The file is closed once the sandbox has been left.
                stderr.seek(0)
                return stderr.read()
            return b""

        try:
            yield Sandbox(
                hermes_program=str(hermes_program),
                write=write_line,
                lines=stdout,
                read_stderr=read_stderr,
                open_sibling=partial(open_local_sandbox, hermes_program),
            )
        finally:
            with suppress(OSError):
                stdin.close()
            with suppress(subprocess.TimeoutExpired):
                driver.wait(CLEANUP_TIMEOUT_SECONDS)
