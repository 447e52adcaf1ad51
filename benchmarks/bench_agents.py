"""The time that delegation adds to an agent's own, with the real Claude Code and a scripted ACP agent."""

import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from figures import Figure, measure_median_ms

from hermes_superpowers.agents.jobs import records
from hermes_superpowers.agents.symlinks import list_symlinks
from hermes_superpowers.core import processes
from hermes_superpowers.gateway.backends.scripted import Reply
from support.delegation import (
    build_claude_entry,
    build_opencode_entry,
    build_scripted_entry,
    build_task,
    encode_steps,
    list_processes_in,
    open_mcp_client,
    run_job,
    write_config,
)
from support.model_server import ModelServer
from support.repository import run_git
from support.scripts import call_tool
from support.tools import run_superpowers, wait_until

USER_FRAME = {"type": "user", "message": {"role": "user", "content": "Hello"}}


def build_reply(prompt):
    """The delay is shorter than any real model's, but covers the first `git status`, which runs meanwhile."""
    return call_tool("Bash", command="sleep 600") if "Sleep now" in prompt.text else Reply("Done.", delay=0.1)


def create_repository(directory: Path, file_count: int) -> Path:
    for index in range(file_count):
        path = directory / str(index // 100) / f"{index}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(index))
        os.utime(path, (1, 1))  # git rereads a file that is as new as its index
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        run_git(directory, *arguments)
    return directory


def build_process_spec(workspace: Path, agent_name: str):
    launch = build_task("Hello", agent_name=agent_name, cwd=str(workspace)).launch
    return asyncio.run(launch.adapter.prepare_process(launch, None, AsyncExitStack()))


@contextmanager
def start_agent_directly(workspace: Path, agent_name: str, spec):
    """Yield a function that sends one prompt to the agent, with none of our code in between."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with processes.start_process(spec.command, env=spec.environment, cwd=workspace, **streams) as process:

        def send_message(message):
            print(json.dumps(message), file=process.stdin, flush=True)
            return next(reply for reply in map(json.loads, process.stdout) if "result" in reply)["result"]

        def send_request(method, **params):
            return send_message({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

        if agent_name == "claude":
            yield partial(send_message, USER_FRAME)
        else:
            send_request("initialize", protocolVersion=1)
            session_id = send_request("session/new", cwd=str(workspace), mcpServers=[])["sessionId"]
            yield partial(
                send_request, "session/prompt", sessionId=session_id, prompt=[{"type": "text", "text": "[]"}]
            )


async def time_send(client, **arguments):
    """Return the duration in milliseconds and the result of an `acp_send` call."""
    start = time.perf_counter()
    result = await client.call_tool("acp_send", **arguments)
    assert result["status"] == "completed", result
    return (time.perf_counter() - start) * 1000, result


def measure_prompts(workspace: Path, agent_name: str, size_label: str) -> list[Figure]:
    """The scripted agent is the worst case: it is not declared to ask, so both runs of git are waited for."""
    spec = build_process_spec(workspace, agent_name)

    def run_directly():
        with start_agent_directly(workspace, agent_name, spec) as send_prompt:
            send_prompt()

    async def time_mcp_prompts():
        async with open_mcp_client(workspace) as client:
            first_ms, first_job = await time_send(client, prompt="[]", provider=agent_name)
            follow_up = partial(time_send, client, prompt="[]", session_id=first_job["session_id"])
            return first_ms, statistics.median([(await follow_up())[0] for _ in range(15)])

    with start_agent_directly(workspace, agent_name, spec) as send_prompt:
        send_prompt()
        direct_warm_ms = measure_median_ms(send_prompt, 15)
    cold_ms, warm_ms = asyncio.run(time_mcp_prompts())
    direct_cold_ms = measure_median_ms(run_directly, 3)
    shell_ms = measure_median_ms(
        lambda: run_superpowers("agents", "run", agent_name, "[]", cwd=workspace).check_returncode(), 3
    )
    agent_label = "Claude Code on a 100 ms model" if agent_name == "claude" else "a scripted ACP agent"
    return [
        Figure(
            f"Added to {name}, {agent_label}, {size_label}",
            measured_ms - baseline_ms,
            "ms",
            limit_ms,
            baseline=("the agent alone", baseline_ms),
        )
        for name, measured_ms, baseline_ms, limit_ms in (
            ("a live prompt over MCP", warm_ms, direct_warm_ms, 50),
            ("the first prompt over MCP", cold_ms, direct_cold_ms, 1000),
            ("`agents run`", shell_ms, direct_cold_ms, 1000),
        )
    ]


async def measure_load(workspace: Path) -> list[Figure]:
    async with open_mcp_client(workspace) as client:
        schemas = [tool.model_dump(exclude_none=True) for tool in (await client.session.list_tools()).tools]
        figures = [
            Figure("Tool schemas, at 3 characters a token", len(json.dumps(schemas)) / 3, "tokens", 900)
        ]
        session_id = (await time_send(client, prompt="[]", provider="scripted"))[1]["session_id"]
        for megabytes in (1, 10):
            prompt = encode_steps(["echo_prompt"]) + "x" * megabytes * 10**6
            elapsed_ms, _ = await time_send(client, prompt=prompt, session_id=session_id)
            figures.append(Figure(f"Round trip of a {megabytes} MB message", elapsed_ms, "ms"))
        for job_count in (2, 20):
            results = await asyncio.gather(
                *(time_send(client, prompt="Hello", provider="claude") for _ in range(job_count))
            )
            figures.append(
                Figure(f"{job_count} Claude Code jobs at once", max(ms for ms, _ in results), "ms")
            )
    return figures


def measure_cancel(name: str, workspace: Path, *task_arguments: str) -> Figure:
    completed = run_superpowers(
        "agents", "run", *task_arguments, "--access=full", "--background", cwd=workspace
    )
    job = records.load_job(completed.stdout.strip())
    wait_until(job.log_path.read_text)
    elapsed_ms = measure_median_ms(
        lambda: run_superpowers("agents", "cancel", job.job_id).check_returncode(), 1
    )
    return Figure(f"`agents cancel`, {name}", elapsed_ms, "ms", 2000)


def measure_symlink_search(workspace: Path, file_count: int) -> Figure:
    search_ms = measure_median_ms(lambda: list_symlinks(workspace))
    find_ms = measure_median_ms(
        lambda: processes.check_output(["find", str(workspace), "-type", "l"], timeout=60)
    )
    name = f"Symlink search before opencode starts with full access, {file_count:,} files"
    return Figure(name, search_ms, "ms", 1000, baseline=("find", find_ms))


def measure_opencode_restriction(workspace: Path) -> Figure:
    """Below full access, a second opencode process first reports the user's permission rules."""
    run_with = partial(run_job, "Hello", agent_name="opencode", cwd=str(workspace))
    run_with(access="full")  # the first run creates opencode's database
    edit_ms, full_ms = (measure_median_ms(partial(run_with, access=access), 3) for access in ("edit", "full"))
    return Figure(
        "First opencode job with edit access", edit_ms, "ms", baseline=("with full access", full_ms)
    )


def measure_figures(peers: dict[str, Path]) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as directory, ModelServer(build_reply) as server:
        home = Path(directory).resolve()
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "SUPERPOWERS_HOME": str(home / "state")}
        with patch.dict(os.environ, env, clear=True):
            write_config(
                claude=build_claude_entry(server),
                opencode=build_opencode_entry(server),
                scripted=build_scripted_entry(asks_first=False, modes={"edit": "ask"}),
            )
            small, large = create_repository(home / "small", 500), create_repository(home / "large", 5000)
            for agent_name in ("claude", "scripted"):
                yield from measure_prompts(small, agent_name, "500 files")
                yield from measure_prompts(large, agent_name, "5,000 files")
            yield measure_symlink_search(large, 5000)
            yield measure_symlink_search(create_repository(home / "huge", 50_000), 50_000)
            yield measure_opencode_restriction(small)
            yield from asyncio.run(measure_load(small))
            yield measure_cancel("Claude Code in a command", small, "claude", "Sleep now")
            steps = encode_steps(["start_daemon"], ["wait_for_cancel", True])
            yield measure_cancel("an agent that ignores it", small, "scripted", steps)
            for command in ("list", "jobs"):
                yield Figure(
                    f"`agents {command}`",
                    measure_median_ms(partial(run_superpowers, "agents", command), 3),
                    "ms",
                )
            process_count = len(list_processes_in(small) + list_processes_in(large))
            yield Figure("Processes left behind", process_count, "processes", 0)
