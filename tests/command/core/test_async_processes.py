import asyncio
import os
import subprocess
import sys
import time

import psutil
import pytest

from hermes_superpowers.claude_code.discovery import find_claude
from hermes_superpowers.claude_code.protocol import StreamEndedError, read_frame
from hermes_superpowers.core.async_processes import spawn_process
from hermes_superpowers.core.errors import UserError

# Prints the id of a grandchild that has left the session and lost its parent, then its own.
DAEMON_SCRIPT = """
import os, subprocess, sys, time
subprocess.run(["sh", "-c", "sleep 600 >/dev/null & echo $!"], start_new_session=True)
print(os.getpid(), flush=True)
time.sleep(600)
"""
OWNER_SCRIPT = """
import asyncio, os, sys
from hermes_superpowers.core.async_processes import spawn_process
async def main():
    async with spawn_process([sys.executable, "-c", sys.argv[1]], env=os.environ) as child:
        print(int(await child.stdout.readline()), int(await child.stdout.readline()), flush=True)
        await asyncio.sleep(600)
asyncio.run(main())
"""


def assert_processes_exit(pids):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(is_alive, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_cancellation_kills_a_daemonized_grandchild():
    pids = []

    async def main():
        async with spawn_process([sys.executable, "-c", DAEMON_SCRIPT], env=os.environ) as child:
            pids.extend([int(await child.stdout.readline()), int(await child.stdout.readline())])
            asyncio.current_task().cancel()
            await asyncio.sleep(600)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert len(pids) == 2
    assert_processes_exit(pids)


def test_tree_is_killed_with_its_owner():
    with subprocess.Popen(
        [sys.executable, "-c", OWNER_SCRIPT, DAEMON_SCRIPT], stdout=subprocess.PIPE
    ) as owner:
        pids = [int(word) for word in owner.stdout.readline().split()]
        owner.kill()
    assert len(pids) == 2
    assert_processes_exit(pids)


def test_read_frame_skips_other_lines_reads_10_mb_and_reports_stderr_at_eof():
    script = "import json; print('hello'); print(json.dumps({'type': 'x' * 10**7})); exit('broken')"

    async def main():
        async with spawn_process([sys.executable, "-c", script], env={}) as child:
            assert len((await read_frame(child))["type"]) == 10**7
            with pytest.raises(StreamEndedError, match="broken"):
                await read_frame(child)

    asyncio.run(main())


def test_find_claude_searches_install_directories_or_raises(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    program = tmp_path / ".local/bin/claude"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    assert find_claude() == [str(program)]
    assert find_claude(["~/.local/bin/claude", "--x"]) == [str(program), "--x"]
    with pytest.raises(UserError, match="npm install"):
        find_claude(["~/elsewhere/claude"])
