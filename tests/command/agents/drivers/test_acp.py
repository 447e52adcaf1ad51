"""The ACP driver against a scripted agent, for behaviour that real agents cannot be made to show."""

import asyncio
import sys
import time

import pytest

from hermes_superpowers.agents.jobs.runner import JobRunner
from hermes_superpowers.agents.workspace import WorkspaceSnapshot
from hermes_superpowers.core import processes
from support.delegation import (
    build_scripted_entry,
    build_task,
    encode_steps,
    list_processes_in,
    run_job,
    write_config,
)
from support.tools import wait_until


@pytest.fixture(autouse=True)
def configure_scripted_agent(workspace):
    write_config({"commands": ["echo", "sh"]}, custom=build_scripted_entry())


def test_permission_option_is_chosen_by_kind():
    edit = {"path": "a.py"}
    job = run_job(
        encode_steps(
            ["request_permission", "edit", edit],
            ["request_permission", "execute", {"command": "rm a.py"}],
            ["request_permission", "execute", {"command": ["/bin/bash", "-lc", "echo hi"]}],
            ["request_permission", "edit", {"changes": {"a.py": {"move_path": "../b.py"}}, **edit}],
            ["request_permission", "edit", edit, ["allow_always", "reject_once"]],
            ["request_permission", "execute", {"command": ["echo", 1]}],
        )
    )
    allow, reject = "id-allow_once", "id-reject_once"
    assert job.answer.split() == [allow, reject, allow, reject, "cancelled", "cancelled"]
    assert (job.status, len(job.denied)) == ("denied", 4)


@pytest.mark.parametrize(
    ("asks_first", "step"), [(True, ["run_terminal", "echo > a"]), (False, ["touch_file", "a"])]
)
def test_changes_wait_for_slow_workspace_snapshot(workspace, monkeypatch, asks_first, step):
    write_config(custom=build_scripted_entry(asks_first=asks_first))
    capture = WorkspaceSnapshot.capture

    async def main():
        async with JobRunner() as runner:
            first = await runner.run_task(build_task(encode_steps(), access="full"))
            monkeypatch.setattr(
                WorkspaceSnapshot, "capture", lambda directory: time.sleep(0.3) or capture(directory)
            )
            return await runner.run_task(
                build_task(encode_steps(step), access="full", session_id=first.session_id)
            )

    assert asyncio.run(main()).files_changed == ["a"]


def test_sdk_typed_models_are_not_imported():
    code = "import sys, hermes_superpowers.agents.jobs.runner; print([m for m in sys.modules if 'acp.' in m])"
    modules = processes.check_output([sys.executable, "-c", code], timeout=120)
    assert "acp.connection" in modules and "acp.schema" not in modules


def test_file_methods_apply_workspace_line_and_limit(workspace):
    (workspace / "lines.txt").write_text("one\ntwo\nthree\nfour\n")
    (workspace.parent / "private.txt").write_text("PRIVATE")
    (workspace / "link").symlink_to(workspace.parent)
    job = run_job(
        encode_steps(
            ["read_file", workspace / "lines.txt", 2, 2],
            ["write_file", workspace / "new/a.txt", "a\r\n"],
            ["read_file", workspace.parent / "private.txt"],
            ["read_file", workspace / "link/private.txt"],
            ["write_file", workspace / "../out.txt", "x"],
        )
    )
    assert job.answer.startswith("two\nthree\nerror: Denied") and "PRIVATE" not in job.answer
    assert (workspace / "new/a.txt").read_bytes() == b"a\r\n" and not (workspace.parent / "out.txt").exists()
    assert (job.status, len(job.denied), job.files_changed) == ("denied", 3, ["new/a.txt"])


def test_terminal_requires_permission(workspace):
    job = run_job(
        encode_steps(
            ["run_terminal", "touch", ["made"]],
            ["run_terminal", "echo hi > made"],
            ["run_terminal", "echo", ["hi"], {"PATH": "."}],
            ["run_terminal", "echo", ["a; touch made"]],
        )
    )
    assert len(job.denied) == 3 and job.answer.endswith("exit 0\na; touch made")
    assert not (workspace / "made").exists()


def test_terminal_has_isolated_environment_and_ends_on_release(workspace, monkeypatch):
    monkeypatch.setenv("HERMES_PRIVATE", "leak")
    script = encode_steps(
        ["run_terminal", "sh", ["-c", 'echo "$GIVEN/$HERMES_PRIVATE" >&2; exit 4'], {"GIVEN": "given"}],
        ["run_terminal", "sh", ["-c", "echo $$; exec sleep 600"], {}, False],
    )

    async def main():
        async with JobRunner() as runner:
            job = await runner.run_task(build_task(script, access="full"))
            *lines, pid = job.answer.splitlines()
            assert lines == ["exit 4", "given/"]
            wait_until(lambda: int(pid) not in [process.pid for process in list_processes_in(workspace)])
            assert list_processes_in(workspace)  # the agent itself

    asyncio.run(main())


def test_failed_mode_switch_fails_job_before_prompt(workspace):
    async def main():
        async with JobRunner() as runner:
            first = await runner.run_task(build_task(encode_steps(), mode="safe"))
            write = encode_steps(["write_file", workspace / "a", "x"])
            return first, await runner.run_task(build_task(write, mode="broken", session_id=first.session_id))

    first, second = asyncio.run(main())
    assert (first.status, first.mode) == ("completed", "safe")
    assert (second.status, second.mode) == ("failed", None) and "cannot switch" in second.reason
    assert not (workspace / "a").exists()


def test_unknown_mode_or_model_is_named_in_error():
    assert "did you mean 'safe'" in run_job(encode_steps(), mode="saef").reason
    assert "unknown model 'big'" in run_job(encode_steps(), model="big").reason


@pytest.mark.parametrize("before", [[], [["start_daemon"]]], ids=["alone", "output held open by a child"])
def test_crash_fails_job_and_keeps_partial_answer(before):
    job = run_job(encode_steps(*before, ["send_text", "half"], ["crash"]))
    assert (job.status, job.answer) == ("failed", "half")
    assert "exited with 3: fatal error" in job.reason


def test_plan_is_reported_and_truncated_answer_is_incomplete():
    job = run_job(
        encode_steps(["send_plan", "Write the test", "Make it pass"], ["set_stop_reason", "max_tokens"])
    )
    assert job.plan == ["pending: Write the test", "pending: Make it pass"]
    assert (job.status, job.reason) == ("incomplete", "max_tokens")


def test_edit_without_permission_request_fails_job():
    job = run_job(encode_steps(["edit_without_request", "a.py"], ["wait_for_cancel"]), access="read")
    assert (job.status, job.files_changed) == ("failed", ["a.py"]) and "without asking" in job.reason


def test_shell_wrapper_in_command_string_is_removed_before_matching():
    allowed = ["/bin/bash -c 'echo hi'", """/bin/zsh -lc "echo \\"it's\\" && echo b\""""]
    denied = [
        "bash -c 'echo a'; rm a",
        "bash -c 'echo a; rm a'",
        'bash -c "echo $(rm a)"',
        "./bash -c 'echo a'",
    ]
    job = run_job(
        encode_steps(*(["request_permission", "execute", {"command": line}] for line in allowed + denied))
    )
    assert job.answer.split() == ["id-allow_once"] * len(allowed) + ["id-reject_once"] * len(denied)
