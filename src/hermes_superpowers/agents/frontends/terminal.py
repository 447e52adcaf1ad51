"""Delegation from a shell: piped input, live progress, and a chat in tmux."""

import asyncio
import copy
import hashlib
import os
import select
import signal
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

from hermes_superpowers.agents.jobs import records
from hermes_superpowers.agents.jobs.execution import POLL_SECONDS
from hermes_superpowers.agents.jobs.records import Job
from hermes_superpowers.agents.jobs.runner import JobRunner, ProgressCallback
from hermes_superpowers.agents.jobs.task import MAX_PROMPT_LENGTH, AgentTask, TaskRequest, prepare_task
from hermes_superpowers.agents.settings import AgentsConfig
from hermes_superpowers.core import paths, processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.money import format_usd

_INPUT_TIMEOUT_SECONDS = 3
_SHELL_NAMES = frozenset({"sh", "bash", "dash", "zsh", "fish", "ksh"})


def _is_in_shell_pipeline() -> bool:
    """Return True if the parent is a shell that runs another command in our process group."""
    with suppress(psutil.Error, ProcessLookupError):
        parent = psutil.Process(os.getppid())
        return parent.name() in _SHELL_NAMES and any(
            child.pid != os.getpid() and os.getpgid(child.pid) == os.getpgrp() for child in parent.children()
        )
    return False


def read_piped_input(*, is_required: bool, notify: Callable[[str], None]) -> str:
    """Return the text on stdin, or "" for a terminal. Raise UserError if it exceeds MAX_PROMPT_LENGTH.

    Some programs leave a child's stdin open and never write to it. So unless the input `is_required` or comes
    from a shell pipeline, the wait for its first byte has a timeout, which is reported to `notify`.
    """
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    is_pipe = stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode)
    is_expected = is_required or (is_pipe and _is_in_shell_pipeline())
    if not (is_expected or select.select([sys.stdin], [], [], _INPUT_TIMEOUT_SECONDS)[0]):
        notify(f"No input arrived within {_INPUT_TIMEOUT_SECONDS} s. To wait for it, pass --stdin.")
        return ""
    content = sys.stdin.buffer.read(MAX_PROMPT_LENGTH + 1)
    if len(content) > MAX_PROMPT_LENGTH:
        raise UserError(
            f"The piped input is over {MAX_PROMPT_LENGTH:,} bytes. Put it in a file in the workspace."
        )
    return content.decode("utf-8-sig", errors="replace")


def format_job_summary(job: Job) -> str:
    """Return the result of `job` for a person, without its answer."""
    usage = [f"{name} {count:,}" for name, count in job.usage.model_dump(exclude={"cost_usd"}).items()]
    fields = {
        job.status: job.reason,
        "by": " ".join(
            filter(None, [job.provider, job.model, job.mode, f"({job.access}, {job.seconds:g} s)"])
        ),
        "not allowed": "\n  ".join(job.denied),
        "plan": "\n  ".join(job.plan),
        "tool calls": len(job.tool_calls),
        "files changed": "\n  ".join(job.files_changed),
        "usage": ", ".join(usage),
        "cost": job.usage.cost_usd and format_usd(job.usage.cost_usd),
        "session": job.session_id,
        "log": job.log_path,
    }
    return "\n".join(f"{name}: {value}" for name, value in fields.items() if value or name == job.status)


async def _run_until_signal(runner: JobRunner, task: AgentTask, show_progress: ProgressCallback) -> Job:
    loop, signal_numbers = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in signal_numbers:
        loop.add_signal_handler(number, runner.cancel_jobs)
    try:
        return await runner.run_task(task, show_progress)
    finally:
        for number in signal_numbers:
            loop.remove_signal_handler(number)


async def run_foreground_job(task: AgentTask, show_progress: ProgressCallback) -> Job:
    """Run `task` and return the finished job. SIGINT, SIGTERM and SIGHUP cancel it."""
    async with JobRunner() as runner:
        return await _run_until_signal(runner, task, show_progress)


async def follow_job(job: Job, show_progress: ProgressCallback) -> Job:
    """Pass the log of `job` to `show_progress` as it grows, and return the finished job."""
    with job.log_path.open(encoding="utf-8", errors="replace") as log:
        while True:
            job = records.load_job(job.job_id)
            show_progress(log.read())
            if job.status != "running":
                return job
            await asyncio.sleep(POLL_SECONDS)


def run_chat(request: TaskRequest, config: AgentsConfig, show_progress: ProgressCallback) -> None:
    """Run one job for `request.prompt`, if any, and one for each line typed, all in one session."""
    import readline  # noqa: F401 (imported for its side effect: line editing and history in `input`)

    with asyncio.Runner() as loop:
        runner = JobRunner()
        try:
            if request.session_id and (job_id := records.load_session(request.session_id).last_job):
                loop.run(follow_job(records.load_job(job_id), show_progress))
            show_progress("Ctrl-C cancels a task. Ctrl-D ends the chat. In tmux, Ctrl-B then D detaches.\n")
            while prompt := request.prompt or _read_prompt():
                request = copy.replace(request, prompt="")
                try:
                    task = prepare_task(copy.replace(request, prompt=prompt), config)
                    job = loop.run(_run_until_signal(runner, task, show_progress))
                except UserError as error:
                    show_progress(f"error: {error}\n")
                    continue
                show_progress(f"{format_job_summary(job)}\n")
                request = copy.replace(request, session_id=job.session_id)
        finally:
            loop.run(runner.close())


def _read_prompt() -> str:
    while True:
        try:
            if line := input("> ").strip():
                return line
        except KeyboardInterrupt:
            print()
        except EOFError:
            return ""


def open_tmux_session(arguments: Sequence[str], prompt: str) -> list[str]:
    """Run `superpowers ARGUMENTS PROMPT` in tmux unless it is running, and return the command to attach.

    Raise UserError if it is running and `prompt` is not empty.
    """
    digest = hashlib.sha256(repr([paths.get_state_directory(), *arguments]).encode()).hexdigest()[:8]
    # A new tmux server inherits this environment, so no key has to appear on a command line.
    tmux = [processes.require_program("tmux"), "-L", f"superpowers-{digest}"]
    if processes.run_process([*tmux, "has-session"], timeout=30).returncode:
        # tmux treats a trailing semicolon in an argument as the end of its command.
        words = [word[:-1] + r"\;" if word.endswith(";") else word for word in (*arguments, prompt)]
        processes.check_output(
            [*tmux, "new-session", "-d", sys.executable, "-P", "-m", "hermes_superpowers", *words], timeout=30
        )
    elif prompt:
        raise UserError("This chat is open already. Attach without a task, and type it there.")
    return [*tmux, "attach"]
