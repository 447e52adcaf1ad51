import asyncio
import json

import pytest

from hermes_superpowers.agents.drivers import process as agent_process
from hermes_superpowers.agents.jobs import records
from hermes_superpowers.agents.jobs.runner import JobRunner
from hermes_superpowers.core.errors import UserError
from support.delegation import (
    build_scripted_entry,
    build_task,
    encode_steps,
    list_processes_in,
    run_job,
    write_config,
)


@pytest.fixture(autouse=True)
def configure_scripted_agent(workspace):
    write_config({"commands": ["echo", "sh"]}, custom=build_scripted_entry())


def test_concurrent_calls_on_one_session_start_one_process(workspace):
    first = run_job(encode_steps())

    async def main():
        async with JobRunner() as runner:
            calls = [
                runner.run_task(build_task(encode_steps(), session_id=first.session_id)) for _ in range(4)
            ]
            results = await asyncio.gather(*calls, return_exceptions=True)
            assert (
                sum("acp_agent.py" in process.cmdline()[1] for process in list_processes_in(workspace)) == 1
            )
        return results

    completed, *refused = asyncio.run(main())
    assert completed.status == "completed"
    assert all(isinstance(error, UserError) and "is busy" in str(error) for error in refused)


def test_process_is_reused_until_another_runner_continues_session():
    async def main():
        async with JobRunner() as runner, JobRunner() as other:
            jobs = [await runner.run_task(build_task(encode_steps(["report_state"])))]
            for one in (runner, other, runner):
                jobs.append(
                    await one.run_task(
                        build_task(encode_steps(["report_state"]), session_id=jobs[0].session_id)
                    )
                )
        return [json.loads(job.answer) for job in jobs]  # the replayed history is no part of an answer

    first, second, other, back = asyncio.run(main())
    assert first["id"] == second["id"] == other["id"] == back["id"]
    assert first["pid"] == second["pid"] != other["pid"]
    assert back["pid"] != first["pid"]  # that process never saw the third prompt


def test_idle_process_expires_and_unloadable_session_fails(workspace):
    write_config({"idle_seconds": 0.01}, custom=build_scripted_entry("--no-load-session"))

    async def main():
        async with JobRunner() as runner:
            first = await runner.run_task(build_task(encode_steps(["start_daemon"])))
            while list_processes_in(workspace):
                await asyncio.sleep(0.1)
            return await runner.run_task(build_task(encode_steps(), session_id=first.session_id))

    job = asyncio.run(main())
    assert job.status == "failed" and "cannot continue" in job.reason


@pytest.mark.parametrize("ignores_cancel", [False, True])
def test_timeout_kills_process_tree_and_discards_late_output(workspace, ignores_cancel):
    async def main():
        async with JobRunner() as runner:
            session = (await runner.run_task(build_task(encode_steps(["start_daemon"])))).session_id
            timed_out = await runner.run_task(
                build_task(
                    encode_steps(["wait_for_cancel", ignores_cancel]), session_id=session, timeout_seconds=0.2
                )
            )
            assert timed_out.status == "timeout"
            while list_processes_in(workspace):
                await asyncio.sleep(0.1)
            return await runner.run_task(build_task(encode_steps(["send_text", "fresh"]), session_id=session))

    assert asyncio.run(main()).answer == "fresh"


def test_startup_timeout_fails_job(monkeypatch):
    write_config(custom=build_scripted_entry("--no-handshake"))
    monkeypatch.setattr(agent_process, "STARTUP_TIMEOUT_SECONDS", 0.2)
    assert "did not start" in run_job(encode_steps()).reason


def test_environment_is_allow_listed_and_keys_are_redacted(monkeypatch):
    variables = {"MY_KEY": "dummy-one", "OPENAI_API_KEY": "other", "UNSET": "${UNSET}", "LC_ALL": "C.UTF-8"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    write_config(custom=build_scripted_entry(pass_env=["MY_KEY", "UNSET"], env={"COLOUR": "red"}))
    job = run_job(encode_steps(["report_state"], ["send_text", "\ndummy"], ["send_text", "-one"]))
    env = json.loads(job.answer.splitlines()[0])["env"]
    assert (env["MY_KEY"], env["COLOUR"], env["LC_ALL"]) == ("[redacted]", "red", "C.UTF-8")
    assert not env.keys() & {"OPENAI_API_KEY", "UNSET", "SUPERPOWERS_HOME"}
    assert not any("dummy-one" in path.read_text() for path in job.directory.iterdir())


def test_10_mb_answer_is_stored_whole_and_truncated_in_summary():
    prompt = encode_steps(["echo_prompt"]) + "x" * 10_000_000 + " THE END"
    job = run_job(prompt)
    assert job.status == "completed" and job.answer.endswith("x THE END")
    assert len(json.dumps(records.load_job(job.job_id).to_summary())) < 13_000
    assert job.full_answer.read_text() == prompt
