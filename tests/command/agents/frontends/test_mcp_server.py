import asyncio

import pytest

from hermes_superpowers.agents.jobs import records
from support.delegation import (
    build_scripted_entry,
    encode_steps,
    list_processes_in,
    open_mcp_client,
    run_job,
    write_config,
)
from support.tools import wait_until


def test_tools_list_agents_continue_sessions_and_report_errors(workspace):
    write_config(
        first=build_scripted_entry(), second=build_scripted_entry(), absent={"command": ["no-such-agent"]}
    )
    other = run_job(encode_steps(), cwd="..")

    async def main():
        async with open_mcp_client(workspace) as client:
            tools = {tool.name: tool.input_schema for tool in (await client.session.list_tools()).tools}
            assert set(tools) == {"acp_agents", "acp_send", "acp_sessions", "acp_jobs"}
            send = tools["acp_send"]["properties"]
            assert (send["provider"]["enum"], send["access"]["enum"]) == (
                ["first", "second"],
                ["read", "edit"],
            )
            assert (await client.call_tool("acp_agents"))["roots"] == [str(workspace)]
            assert "safe" in (await client.call_tool("acp_agents", provider="second"))["modes"]

            one = await client.call_tool(
                "acp_send", prompt=encode_steps(["report_state"]), provider="second", model=""
            )
            two = await client.call_tool(
                "acp_send", prompt=encode_steps(["report_state"]), session_id=one["session_id"]
            )
            assert (two["status"], two["provider"], two["answer"]) == ("completed", "second", one["answer"])
            sessions = (await client.call_tool("acp_sessions"))["sessions"]
            assert [session["session_id"] for session in sessions] == [one["session_id"]]
            assert (await client.call_tool("acp_sessions", provider="first"))["sessions"] == []
            assert len((await client.call_tool("acp_jobs", action="list"))["jobs"]) == 2

            for tool, arguments, cause in [
                ("acp_send", {"prompt": "Go", "access": "full"}, "max_access"),
                ("acp_send", {"prompt": "Go", "cwd": "/"}, "roots"),
                ("acp_send", {"prompt": "Go", "acess": "read"}, "did you mean 'access'"),
                ("acp_send", {"prompt": "Go", "timeout": "soon"}, "timeout"),
                (
                    "acp_send",
                    {"prompt": "Go", "provider": "first", "session_id": one["session_id"]},
                    "of second",
                ),
                ("acp_send", {}, "prompt"),
                ("acp_jobs", {"action": "cancel"}, "needs a job_id"),
                ("acp_jobs", {"job_id": other.job_id}, "roots"),
            ]:
                assert cause in (await client.call_tool(tool, **arguments))["error"]

    asyncio.run(main())


def test_only_background_job_outlives_server(workspace):
    write_config(custom=build_scripted_entry())

    async def main():
        async with open_mcp_client(workspace) as client:
            script = encode_steps(["send_text", "begun\n"], ["wait_for_file", "go"], ["send_text", "ended"])
            job = await client.call_tool("acp_send", prompt=script, background=True)
            waiting = asyncio.create_task(
                client.call_tool("acp_send", prompt=encode_steps(["start_daemon"], ["wait_for_cancel", True]))
            )
            while "".join(one.log_path.read_text() for one in records.iter_jobs()).count("\n") < 2:
                await asyncio.sleep(0.05)
        waiting.cancel()
        async with open_mcp_client(workspace) as client:
            check = await client.call_tool("acp_jobs", action="check", job_id=job["job_id"])
            assert (check["status"], check["progress"]) == ("running", "begun\n")
            (workspace / "go").touch()
            completed = await client.call_tool("acp_jobs", action="wait", job_id=job["job_id"])
            assert (completed["status"], completed["answer"]) == ("completed", "begun\nended")

    asyncio.run(main())
    wait_until(lambda: not list_processes_in(workspace))
    assert sorted(job.status for job in records.iter_jobs()) in (
        ["cancelled", "completed"],
        ["completed", "failed"],
    )


def test_cancelled_call_cancels_job(workspace):
    write_config(custom=build_scripted_entry())

    async def main():
        async with open_mcp_client(workspace) as client:
            call = asyncio.create_task(client.call_tool("acp_send", prompt=encode_steps(["wait_for_cancel"])))
            while not any(job.log_path.read_text() for job in records.iter_jobs()):
                await asyncio.sleep(0.05)
            call.cancel()
            job = await client.call_tool(
                "acp_jobs", action="wait", job_id=next(records.iter_jobs()).job_id, timeout=60
            )
            assert job["status"] == "cancelled"

    asyncio.run(main())


@pytest.mark.timeout(900)
def test_20_concurrent_jobs_return_own_answers_and_leave_no_process(workspace):
    write_config(custom=build_scripted_entry())

    async def main():
        async with open_mcp_client(workspace) as client:
            scripts = (
                encode_steps(["start_daemon"], ["send_text", f"{n}\n"], ["wait_for_file", "go"])
                for n in range(20)
            )
            calls = asyncio.gather(*(client.call_tool("acp_send", prompt=script) for script in scripts))
            while sum(bool(job.log_path.read_text()) for job in records.iter_jobs()) < 20:
                await asyncio.sleep(0.5)
            (workspace / "go").touch()
            return await calls

    assert [(job["status"], job["answer"]) for job in asyncio.run(main())] == [
        ("completed", str(n)) for n in range(20)
    ]
    wait_until(lambda: not list_processes_in(workspace))
