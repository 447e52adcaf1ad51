"""`superpowers agents` and `superpowers mcp`."""

import copy
import os
import shlex
import sys
from contextlib import suppress
from itertools import islice
from typing import Annotated, Literal
lazy import asyncio
lazy from dataclasses import asdict

import typer

from hermes_superpowers.cli.output import (
    JsonFlag,
    create_group,
    print_json,
    print_notice,
    print_table,
    strip_control_characters,
)
lazy from hermes_superpowers.agents.adapters.catalog import find_adapter, list_adapters
lazy from hermes_superpowers.agents.drivers.process import fetch_choices
lazy from hermes_superpowers.agents.frontends import mcp_server, terminal
lazy from hermes_superpowers.agents.jobs import records
lazy from hermes_superpowers.agents.jobs.background import start_background_job
lazy from hermes_superpowers.agents.jobs.runner import cancel_job
lazy from hermes_superpowers.agents.jobs.task import LAST_SESSION, TaskRequest, prepare_task
lazy from hermes_superpowers.agents.settings import AgentsConfig
lazy from hermes_superpowers.core.config import load_config

app = create_group("Delegate coding tasks to Claude Code, Codex, opencode or any ACP agent.")
top = typer.Typer()

CwdOption = Annotated[
    str | None, typer.Option("--cwd", metavar="DIR", help="The workspace. Default: the current directory.")
]
AccessOption = Annotated[
    Literal["read", "edit", "full"] | None,
    typer.Option("--access", case_sensitive=False, help="Default: edit, or that of the continued session."),
]
ModelOption = Annotated[
    str | None, typer.Option("--model", "-m", help="For claude: haiku, sonnet, opus or an id.")
]
LimitOption = Annotated[int, typer.Option("--limit", min=1, help="How many to list.")]


def _print_progress(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not prevent the job from being stored
        print(strip_control_characters(text), end="", file=sys.stderr, flush=True)


def _print_job(job: records.Job, as_json: bool, *, is_answer_shown: bool = False) -> None:
    if as_json:
        print_json(job.to_dict())
        return
    if job.answer and not is_answer_shown:
        answer = job.full_answer.read_text(encoding="utf-8") if job.full_answer else job.answer
        print(strip_control_characters(answer), flush=True)
    print_notice(terminal.format_job_summary(job))


@app.command("list")
def list_agents(
    agent: Annotated[
        str | None, typer.Argument(help="Start this agent to ask for its modes and models.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the agents, or one agent's modes and models."""
    config = load_config(AgentsConfig)
    if agent:
        choices = asdict(asyncio.run(fetch_choices(find_adapter(config, agent))))
        lines = (f"{name}: {', '.join(values) or '(none)'}" for name, values in choices.items())
        print_json(choices) if as_json else print(strip_control_characters("\n".join(lines)))
        return
    rows = [(adapter.name, adapter.kind, adapter.find_program()) for adapter in list_adapters(config)]
    if as_json:
        print_json([{"name": name, "protocol": kind, "program": program} for name, kind, program in rows])
    else:
        rows = [(name, kind, program or "not installed") for name, kind, program in rows]
        print_table(["Agent", "Protocol", "Program"], rows)


@app.command("run")
def run_task(
    agent: Annotated[str, typer.Argument(help="A name from `agents list`.")],
    task: Annotated[str, typer.Argument(help="What to do. Piped input is added to it.")] = "",
    cwd: CwdOption = None,
    access: AccessOption = None,
    timeout_seconds: Annotated[
        float | None, typer.Option("--timeout", metavar="S", help="Default: 1800, or the config's.")
    ] = None,
    model: ModelOption = None,
    mode: Annotated[str | None, typer.Option("--mode", help="One of the agent's modes.")] = None,
    session_id: Annotated[
        str | None, typer.Option("--session", metavar="ID", help="Continue this session.")
    ] = None,
    should_continue: Annotated[
        bool, typer.Option("--continue", "-c", help="Continue the workspace's last session.")
    ] = False,
    image_paths: Annotated[
        list[str] | None, typer.Option("--image", metavar="FILE", help="Attach an image.")
    ] = None,
    max_usd: Annotated[
        float | None, typer.Option("--max-usd", help="Stop at this cost (Claude Code only).")
    ] = None,
    should_initialize: Annotated[
        bool, typer.Option("--init", help="First set up git and an instructions file.")
    ] = False,
    should_wait_for_stdin: Annotated[
        bool, typer.Option("--stdin", help="Wait for piped input however long it takes.")
    ] = False,
    in_background: Annotated[bool, typer.Option("--background", help="Print a job id and return.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run one task. Progress goes to standard error. Exits 0 only if it completed."""
    config = load_config(AgentsConfig)
    piped_input = terminal.read_piped_input(
        is_required=should_wait_for_stdin or not task, notify=print_notice
    )
    request = TaskRequest(
        "\n\n".join(filter(None, [task, piped_input])),
        agent_name=agent,
        cwd=cwd,
        access=access,
        model=model,
        mode=mode,
        session_id=session_id or (LAST_SESSION if should_continue else None),
        timeout_seconds=timeout_seconds,
        image_paths=image_paths or (),
        max_usd=max_usd,
        should_initialize=should_initialize,
    )
    agent_task = prepare_task(request, config)
    if in_background:
        job = start_background_job(agent_task)
        print_json(job.to_dict()) if as_json else print(job.job_id)
        return
    job = asyncio.run(terminal.run_foreground_job(agent_task, _print_progress))
    _print_job(job, as_json, is_answer_shown=sys.stdout.isatty() and sys.stderr.isatty())
    raise typer.Exit(job.status != "completed")


@app.command("jobs")
def show_jobs(
    job_id: Annotated[str | None, typer.Argument(help="Show this job's result.")] = None,
    should_wait: Annotated[
        bool, typer.Option("--wait", help="Follow the job; exit 0 only if it completes.")
    ] = False,
    limit: LimitOption = 50,
    as_json: JsonFlag = False,
) -> None:
    """List jobs, or show one."""
    if job_id:
        job = records.load_job(job_id)
        job = asyncio.run(terminal.follow_job(job, _print_progress)) if should_wait else job
        _print_job(job, as_json)
        raise typer.Exit(should_wait and job.status != "completed")
    if should_wait:  # as in `jobs $job --wait` after a start that was refused
        raise typer.BadParameter("--wait needs a job's id.")
    jobs = list(islice(records.iter_jobs(), limit))
    if as_json:
        print_json([job.to_dict() for job in jobs])
    else:
        rows = (
            (job.job_id, job.status, job.provider, job.session_id, job.seconds, job.title) for job in jobs
        )
        print_table(["Job", "Status", "Agent", "Session", "Seconds", "Task"], rows)


@app.command("sessions")
def list_sessions(limit: LimitOption = 50, as_json: JsonFlag = False) -> None:
    """List the sessions that can be continued."""
    sessions = list(islice(records.iter_sessions(), limit))
    if as_json:
        print_json([session.to_summary() for session in sessions])
    else:
        rows = ((row.session_id, row.provider, row.access, row.cwd, row.title) for row in sessions)
        print_table(["Session", "Agent", "Access", "Workspace", "First task"], rows)


@app.command("cancel")
def stop_job(
    job_id: Annotated[str, typer.Argument(help="From `agents jobs`.")], as_json: JsonFlag = False
) -> None:
    """Stop a job and every process that it started."""
    job = asyncio.run(cancel_job(job_id))
    print_json(job.to_dict()) if as_json else print(f"{job.job_id}: {job.status}")
    raise typer.Exit(job.status == "running")


@app.command("attach")
def attach_chat(
    target: Annotated[str, typer.Argument(help="An agent, or a session or job to continue.")],
    task: Annotated[str, typer.Argument(help="The first task.")] = "",
    cwd: CwdOption = None,
    access: AccessOption = None,
    model: ModelOption = None,
    without_tmux: Annotated[bool, typer.Option("--here", help="Use this terminal, without tmux.")] = False,
) -> None:
    """Chat with an agent in tmux. Run it again to return to the same chat."""
    config = load_config(AgentsConfig)
    target = records.load_job(target).session_id if target.startswith("job-") else target
    agent_name, session_id = (None, target) if target.startswith("ses-") else (target, None)
    request = TaskRequest(
        task, agent_name=agent_name, session_id=session_id, cwd=cwd, access=access, model=model
    )
    # Validate the request now, because an error inside tmux would disappear with its window.
    session = prepare_task(copy.replace(request, prompt="check"), config).session
    if without_tmux:
        terminal.run_chat(request, config, _print_progress)
        return
    options = {"cwd": session.cwd, "access": session.access, "model": model}
    arguments = [*(f"--{name}={value}" for name, value in options.items() if value), "--", target]
    command = terminal.open_tmux_session(["agents", "attach", "--here", *arguments], task)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        print(shlex.join(command))
        return
    os.execv(command[0], command)


@top.command("mcp")
def serve_mcp() -> None:
    """Serve the delegation tools over MCP, on standard input and output. Hermes starts this."""
    mcp_server.run_server()
