"""Child processes. Each has its own session and a timeout, and is killed with all its descendants."""

import secrets
import shutil
import subprocess
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.guest.process_tree import Command as Command
from hermes_superpowers.guest.process_tree import kill_marked_processes as kill_marked_processes
from hermes_superpowers.guest.process_tree import kill_process_tree as kill_process_tree
from hermes_superpowers.guest.process_tree import start_process as start_process


def require_program(program: str) -> str:
    """Return the path of `program`. Raise UserError, with an install command, if it is not on PATH."""
    if path := shutil.which(program):
        return path
    installer = "brew install" if sys.platform == "darwin" else "apt-get install"
    raise UserError(f"{program} is not on PATH. Install it with: {installer} {program}")


def create_process_marker() -> dict[str, str]:
    """Return an environment variable that identifies a child's tree. Its name is unique, so markers nest."""
    return {f"SUPERPOWERS_TREE_{secrets.token_hex(8)}": "1"}


@contextmanager
def supervise_process_tree(
    pid: int, marker: Mapping[str, str], lock_fds: Sequence[int] = ()
) -> Generator[None]:
    """On exit, kill the tree of `pid` and every process that has `marker` in its environment.

    If this process is killed first, a watchdog shell sees its pipe close and does the same. The watchdog
    keeps `lock_fds` open until then, so those locks outlast every process that ran under them.
    """
    [variable] = marker
    cleanup_command = [sys.executable, "-P", "-m", __name__, str(pid), variable]
    watchdog_command = ["/bin/sh", "-c", 'read -r _; exec "$@"', "sh", *cleanup_command]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with start_process(watchdog_command, pass_fds=lock_fds, **streams):
        try:
            yield
        finally:
            _kill_supervised_processes(pid, variable)


def _kill_supervised_processes(pid: int, variable: str) -> None:
    kill_process_tree(pid)
    kill_marked_processes(variable, "1")


def run_process(
    command: Command,
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> subprocess.CompletedProcess[str]:
    """Run `command` and capture its output. Raise `subprocess.TimeoutExpired` after `timeout` seconds."""
    pipe = subprocess.PIPE
    with start_process(
        command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace"
    ) as process:
        stdout, stderr = process.communicate(stdin, timeout=timeout)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def check_output(command: Command, *, timeout: float, **options: Any) -> str:
    """Return the stdout of `command`. Raise UserError if it fails or runs longer than `timeout` seconds."""
    command_line = " ".join(map(str, command))
    try:
        completed = run_process(command, timeout=timeout, **options)
    except subprocess.TimeoutExpired as error:
        raise UserError(f"`{command_line}` did not finish in {timeout:g} s.") from error
    if completed.returncode:
        output_tail = (completed.stderr or completed.stdout)[-2000:].strip()
        raise UserError(f"`{command_line}` exited with {completed.returncode}:\n{output_tail}")
    return completed.stdout


if __name__ == "__main__":
    _kill_supervised_processes(int(sys.argv[1]), sys.argv[2])
