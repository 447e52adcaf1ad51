import json
import shlex
import signal
import subprocess

import pytest

from hermes_superpowers.agents.jobs import records
from hermes_superpowers.core import processes
from hermes_superpowers.gateway.backends.scripted import Reply
from support.control import invoke_cli
from support.delegation import build_scripted_entry, encode_steps, list_processes_in, write_config
from support.scripts import call_tool
from support.tools import SUPERPOWERS, run_superpowers, wait_until


def test_run_reads_stdin_and_prints_progress_to_stderr(start_model, workspace):
    server = start_model(call_tool("Glob", pattern="*"), Reply("Looks \x1b[2Jfine."))
    completed = run_superpowers("agents", "run", "claude", "Review this", stdin="+a line")
    assert (completed.returncode, completed.stdout) == (0, "Looks [2Jfine.\n")
    assert "[tool] Glob *" in completed.stderr and "completed: end_turn" in completed.stderr
    assert "Review this\n\n+a line" in server.received[0].prompt.text
    assert not list(workspace.iterdir())  # without --init, no file is created


def test_run_waits_for_shell_pipeline_but_not_for_idle_stdin(start_model):
    server = start_model()
    command = [str(SUPERPOWERS), "agents", "run", "claude", "Go"]
    with processes.start_process(command, stdin=subprocess.PIPE) as process_with_open_stdin:
        processes.check_output(["sh", "-c", f"(sleep 5; echo SLOW) | {shlex.join(command)}"], timeout=120)
        assert process_with_open_stdin.wait(120) == 0
    assert sorted("SLOW" in request.prompt.text for request in server.received) == [False, True]


def test_denial_exits_1_and_invalid_request_exits_2(start_model):
    start_model(call_tool("Bash", command="touch a"))
    completed = run_superpowers("agents", "run", "claude", "Go", "--json")
    assert (completed.returncode, json.loads(completed.stdout)["status"]) == (1, "denied")
    completed = run_superpowers("agents", "run", "claud", "Go")
    assert completed.returncode == 2 and "did you mean 'claude'" in completed.stderr


def test_init_creates_project(start_model, workspace):
    server = start_model()
    assert run_superpowers("agents", "run", "claude", "Go", "--cwd", "new", "--init").returncode == 0
    assert (workspace / "new/.git").is_dir() and (workspace / "new/CLAUDE.md").read_text() in server.received[
        0
    ].prompt.text


def test_background_job_is_listed_and_cancelled(workspace):
    write_config(custom=build_scripted_entry())
    job_id = run_superpowers(
        "agents", "run", "custom", encode_steps(["start_daemon"], ["wait_for_cancel", True]), "--background"
    ).stdout.strip()
    wait_until(lambda: records.load_job(job_id).log_path.read_text())
    assert run_superpowers("agents", "jobs").stdout.splitlines()[1].split()[:3] == [
        job_id,
        "running",
        "custom",
    ]
    assert run_superpowers("agents", "cancel", job_id).stdout == f"{job_id}: cancelled\n"
    wait_until(lambda: not list_processes_in(workspace))
    waited = run_superpowers("agents", "jobs", job_id, "--wait")
    assert (waited.returncode, waited.stdout) == (1, "working\n")
    (session,) = json.loads(run_superpowers("agents", "sessions", "--json").stdout)
    assert session["last_job"] == job_id


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "failed")])
def test_progress_is_streamed_and_signal_kills_process_tree(start_model, workspace, number, status):
    start_model(call_tool("Bash", command="touch started; sleep 600"))
    command = [SUPERPOWERS, "agents", "run", "claude", "Go", "--access", "full"]
    with processes.start_process(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline().startswith(b"[tool] Bash")
        wait_until((workspace / "started").exists)
        process.send_signal(number)
        assert process.wait(120) != 0
        wait_until(lambda: not list_processes_in(workspace))
    assert next(records.iter_jobs()).status == status


def test_wait_without_job_id_exits_2():
    assert invoke_cli("agents", "jobs", "--wait").exit_code == 2


def test_attach_runs_chat_in_tmux(start_model, workspace):
    server = start_model(Reply("The word is plum."), Reply("Still plum."))
    attach = run_superpowers("agents", "attach", "claude", "Pick a word;").stdout
    tmux = shlex.split(attach)[:-1]

    def capture_screen():
        return processes.check_output([*tmux, "capture-pane", "-p"], timeout=60).strip()

    try:
        wait_until(lambda: "The word is plum." in capture_screen() and capture_screen().endswith(">"))
        assert run_superpowers("agents", "attach", "claude").stdout == attach
        processes.check_output([*tmux, "send-keys", "Which word?", "Enter"], timeout=60)
        wait_until(lambda: "Still plum." in capture_screen() and capture_screen().endswith(">"))
        assert "Pick a word;" in server.received[-1].prompt.text
        processes.check_output([*tmux, "send-keys", "C-d"], timeout=60)
        wait_until(lambda: not list_processes_in(workspace))
    finally:
        processes.run_process([*tmux, "kill-server"], timeout=60)
