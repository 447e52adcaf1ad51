"""The behaviour that both kinds of sandbox share."""

import os
import secrets
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from hermes_superpowers.evals.sandbox import client
from hermes_superpowers.evals.sandbox.docker import open_docker_sandbox
from hermes_superpowers.evals.sandbox.files import FileEntry
from hermes_superpowers.evals.sandbox.image import get_image_name
from hermes_superpowers.evals.sandbox.local import open_local_sandbox
from hermes_superpowers.guest.sandbox.rpc import RpcError
from support.lab import require_docker_engine
from support.tools import wait_until

CREATE_REPOSITORY = (
    "git init -q && echo build > .gitignore && echo 1 > a.py && git add -A && git commit -qm first"
)


@pytest.fixture(params=["local", "docker"])
def open_sandbox(request):
    if request.param == "local":
        return partial(open_local_sandbox, "hermes")
    require_docker_engine()
    return partial(open_docker_sandbox, get_image_name(), 300)


def is_process_running(argument):
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if argument in process.cmdline():
                return True
    return False


def test_files_are_copied_exactly_and_commands_return_output(open_sandbox, monkeypatch):
    monkeypatch.setattr(client, "CHUNK_BYTES", 1_100_000)
    data = os.urandom(3_000_000)
    script = FileEntry(b"#!/bin/sh\necho out; echo err >&2; exit 3", is_executable=True)
    with open_sandbox() as sandbox:
        sandbox.write_files({"w/a b/é.bin": FileEntry(data), "w/run": script})
        assert sandbox.run_command("wc -c < 'a b/é.bin'", "w").output.strip() == str(len(data))
        assert sandbox.read_bytes("w/a b/é.bin") == data
        result = sandbox.run_command("./run", "w")
        assert (result.exit_code, result.output) == (3, "out\nerr\n")
        assert sandbox.list_files("w") == ["run", "a b/é.bin"]
        assert sandbox.run_command("sleep 100", "w", timeout_seconds=0.2).exit_code is None
        assert sandbox.run_command("yes | head -c 5000000; echo end", "w").output.endswith("y\nend\n")
        with pytest.raises(RpcError, match="`write_files` failed"):
            sandbox.write_files({"w/run/below": FileEntry(b"")})


def test_runner_environment_is_not_inherited(open_sandbox, monkeypatch, home):
    monkeypatch.setenv("PROVIDER_KEY", "dummy-provider-key")
    with open_sandbox() as sandbox:
        output = sandbox.run_command("export", "w").output
    assert "HOME=" in output
    assert "dummy-provider-key" not in output
    assert str(home) not in output


def test_each_kind_of_change_is_reported_once(open_sandbox):
    with open_sandbox() as sandbox:
        sandbox.run_command(f"{CREATE_REPOSITORY} && echo dirty > before.py", "w")
        sandbox.start_watcher("w")
        for command, expected_paths in [
            ("touch a.py; mkdir build __pycache__; touch build/x __pycache__/y", []),
            ("echo 2 > a.py", ["a.py"]),
            ("true", []),
            ("echo 3 > a.py && echo > 'n é.py' && git add -A && git commit -qm hide", ["a.py", "n é.py"]),
            ("git mv a.py b.py", ["a.py", "b.py"]),
            ("git init -q app && echo 1 > app/c.py", ["app/c.py"]),
            ("echo 2 > app/c.py; echo 1 > app/d.py", ["app/c.py", "app/d.py"]),
            ("git worktree add -q .worktrees/one", []),
            ("echo 4 > .worktrees/one/a.py", ["a.py"]),
            ("git worktree add -q --lock ../two && echo 1 > ../two/e.py", ["e.py"]),
            ("git worktree remove -ff ../two; touch \"$(printf 'bad\\377')\"", ["bad\ufffd"]),
            ("rm -rf .git .worktrees; echo 5 > b.py; mkdir .venv; touch .venv/x run.log", ["b.py"]),
        ]:
            assert sandbox.run_command(command, "w").exit_code == 0
            assert sandbox.scan_changes() == expected_paths, command
        assert "+++ b/b.py" in sandbox.get_diff()


def test_daemons_and_files_are_removed_on_exit(open_sandbox):
    duration = f"1000.{secrets.randbelow(10**9)}"
    with open_sandbox() as sandbox:
        code = f"import subprocess; subprocess.Popen(['sleep', '{duration}'], start_new_session=True)"
        output = sandbox.run_command(f'python3 -c "{code}"; pwd; ps -A -o args', "w").output
        assert f"sleep {duration}" in output
    wait_until(lambda: not is_process_running(duration))
    assert not Path(output.splitlines()[0]).exists()
