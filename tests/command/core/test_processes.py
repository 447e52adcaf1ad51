import os
import signal
import subprocess

import psutil
import pytest

from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from support.tools import list_processes_under, wait_until


def test_supervision_kills_a_tree_that_keeps_forking_daemons(tmp_path):
    marker = processes.create_process_marker()
    env = {"PATH": os.defpath, "HOME": str(tmp_path), **marker}
    fork_script = "set -m; for n in $(seq 300); do (sleep 600 &); done; sleep 600"
    with (
        processes.start_process(["bash", "-c", fork_script], env=env) as shell,
        processes.supervise_process_tree(shell.pid, marker),
    ):
        wait_until(lambda: len(list_processes_under(tmp_path)) > 3)
    wait_until(lambda: not list_processes_under(tmp_path), timeout_seconds=30)


def test_timeout_kills_the_command_and_its_children(tmp_path):
    with pytest.raises(subprocess.TimeoutExpired):
        processes.run_process(
            ["sh", "-c", "sleep 600 & wait"], env={"PATH": os.defpath, "HOME": str(tmp_path)}, timeout=0.5
        )
    wait_until(lambda: not list_processes_under(tmp_path), timeout_seconds=30)


def test_errors_name_the_cause_and_the_remedy():
    with pytest.raises(UserError, match="exited with 3:\ndisk full"):
        processes.check_output(["sh", "-c", "echo disk full >&2; exit 3"], timeout=60)
    with pytest.raises(UserError, match="install no-such-program"):
        processes.require_program("no-such-program")


def test_marked_process_is_killed_although_its_environment_first_reads_as_empty(monkeypatch):
    """Linux reports an empty environment while a process is in `execve`."""
    marker = processes.create_process_marker()
    read_environment, read_pids = psutil.Process.environ, []
    with processes.start_process(["/bin/sh", "-c", "while :; do :; done"], env=marker) as child:

        def read_empty_once(process):
            read_pids.append(process.pid)
            is_first_read = process.pid == child.pid and read_pids.count(child.pid) == 1
            return {} if is_first_read else read_environment(process)

        monkeypatch.setattr(psutil.Process, "environ", read_empty_once)
        processes.kill_marked_processes(*marker, "1")
        assert child.wait(timeout=30) == -signal.SIGKILL
