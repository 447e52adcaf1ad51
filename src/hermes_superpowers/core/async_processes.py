"""Child processes under asyncio: the whole tree is killed on exit, on cancellation and with its owner."""

import asyncio
import os
import tempfile
from asyncio.subprocess import Process, SubprocessStreamProtocol
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.processes import Command, create_process_marker, supervise_process_tree

MAX_LINE_BYTES = 64 * 2**20  # asyncio's default of 64 KB is less than one tool result


@dataclass(frozen=True)
class ChildProcess:
    process: Process
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    _stderr: IO[bytes]

    async def describe_exit(self) -> str:
        """Return the exit code and the last 2,000 bytes of stderr. Call this after EOF on stdout."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.process.wait(), 1)
        descriptor, code = self._stderr.fileno(), self.process.returncode
        tail = os.pread(descriptor, 2000, max(0, os.fstat(descriptor).st_size - 2000)).decode(
            errors="replace"
        )
        status = "closed its output" if code is None else f"exited with {code}"
        return f"{status}: {tail.strip()}" if tail.strip() else status


@asynccontextmanager
async def spawn_process(
    command: Command, *, env: Mapping[str, str], cwd: Path | None = None
) -> AsyncIterator[ChildProcess]:
    """Start `command` in a new session, with only `env` and a process marker. Raise UserError on failure."""
    loop = asyncio.get_running_loop()
    marker = create_process_marker()
    with tempfile.TemporaryFile() as stderr:
        try:
            transport, protocol = await loop.subprocess_exec(
                lambda: SubprocessStreamProtocol(MAX_LINE_BYTES, loop),
                *map(str, command),
                stderr=stderr,
                cwd=cwd,
                env={**env, **marker},
                start_new_session=True,
            )
        except OSError as error:
            raise UserError(
                f"Cannot start {command[0]}: {error}. Check the path and its permissions."
            ) from error
        process = Process(transport, protocol, loop)
        assert process.stdin and process.stdout
        try:
            with supervise_process_tree(process.pid, marker):
                yield ChildProcess(process, process.stdin, process.stdout, stderr)
        finally:
            # Reaping waits for the pipes, which unread output would keep open.
            for stream_fd in (0, 1):
                if pipe := transport.get_pipe_transport(stream_fd):
                    pipe.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 5)
            transport.close()
