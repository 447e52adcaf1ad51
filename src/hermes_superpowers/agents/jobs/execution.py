"""The execution of one job: its turn, the conditions that stop it, and its result."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import TimeoutExpired
from typing import NamedTuple

from hermes_superpowers.agents.drivers.base import END_TURN, AgentError
from hermes_superpowers.agents.drivers.permissions import PermissionBroker
from hermes_superpowers.agents.drivers.process import EXPECTED_ERRORS, AgentProcess
from hermes_superpowers.agents.drivers.recorder import TurnRecorder, TurnSummary
from hermes_superpowers.agents.jobs.pool import ProcessPool
from hermes_superpowers.agents.jobs.records import Job, JobStatus
from hermes_superpowers.agents.jobs.task import AgentTask
from hermes_superpowers.agents.workspace import WorkspaceSnapshot, initialize_project
from hermes_superpowers.core.errors import UserError

POLL_SECONDS = 0.1
MAX_ANSWER_LENGTH = 12_000
MAX_REASON_LENGTH = 3000

_FINISHED_STATUSES = ("completed", "incomplete")


class _TurnOutcome(NamedTuple):
    status: JobStatus
    reason: str


async def execute_job(task: AgentTask, job: Job, pool: ProcessPool, write_log: Callable[[str], None]) -> Job:
    """Run `task` as the registered `job`, store the job and its session, and return the finished job."""
    session, recorder = task.session, TurnRecorder(task.launch, write_log)
    changed_files: set[Path] = set()
    try:
        if task.should_initialize:
            await asyncio.to_thread(initialize_project, session.cwd, task.launch.adapter.instructions_name)
        snapshot = asyncio.create_task(asyncio.to_thread(WorkspaceSnapshot.capture, session.cwd))
        outcome = await _run_turn(task, job, pool, PermissionBroker(task.launch, recorder, snapshot))
        changed_files = await asyncio.to_thread((await snapshot).find_changed_files)
    except (UserError, OSError, TimeoutExpired) as error:
        outcome = _TurnOutcome("failed", str(error))
    summary = recorder.summarize_turn()
    job = _build_result(task, job, _refine_outcome(outcome, summary), summary, changed_files)
    write_log(f"[{job.status}] {job.reason}\n")
    session.last_job, session.spent_usd = job.job_id, summary.session_usd or session.spent_usd
    session.save()
    job.save()
    return job


async def _run_turn(task: AgentTask, job: Job, pool: ProcessPool, broker: PermissionBroker) -> _TurnOutcome:
    process = await pool.acquire_process(task)
    turn = asyncio.create_task(process.run_turn(task.prompt, task.images, broker.recorder, broker))
    try:
        outcome = await _wait_for_turn(turn, process, task, job)
        if outcome.status not in _FINISHED_STATUSES:
            await process.interrupt_turn(turn)
    except EXPECTED_ERRORS as error:
        outcome = _TurnOutcome("failed", str(error))
    except Exception as error:
        outcome = _TurnOutcome("failed", f"the agent sent an invalid message: {error!r}")
    finally:
        turn.cancel()
        await asyncio.gather(turn, return_exceptions=True)
    if outcome.status in _FINISHED_STATUSES:
        pool.release_process(process, job, task.limits.idle_seconds)
    else:
        await process.close()
    return outcome


async def _wait_for_turn(
    turn: asyncio.Task[str], process: AgentProcess, task: AgentTask, job: Job
) -> _TurnOutcome:
    deadline = time.monotonic() + task.timeout_seconds
    while True:
        await asyncio.wait([turn], timeout=POLL_SECONDS)
        if process.native_id != task.session.native_id:  # stored now, in case this process is killed
            task.session.native_id, task.session.last_job = process.native_id, job.job_id
            task.session.save()
        if turn.done():
            return _TurnOutcome("completed" if turn.result() == END_TURN else "incomplete", turn.result())
        if job.is_cancel_requested:
            return _TurnOutcome("cancelled", "cancelled on request")
        if time.monotonic() > deadline:
            return _TurnOutcome("timeout", f"not finished after {task.timeout_seconds:g} s")
        # If a child of the agent inherited its stdout, no EOF signals the crash.
        if process.has_exited and not (await asyncio.wait([turn], timeout=2))[0]:
            raise AgentError(f"the agent {await process.describe_exit()}")


def _refine_outcome(outcome: _TurnOutcome, summary: TurnSummary) -> _TurnOutcome:
    if outcome.status in _FINISHED_STATUSES and summary.denials:
        reason = f"{len(summary.denials)} denied, so the work may be unfinished ({outcome.reason})"
        return _TurnOutcome("denied", reason)
    if outcome.status in ("cancelled", "timeout") and summary.retry_error:
        return _TurnOutcome(outcome.status, f"{outcome.reason}; {summary.retry_error}")
    return outcome


def _build_result(
    task: AgentTask, job: Job, outcome: _TurnOutcome, summary: TurnSummary, changed_files: set[Path]
) -> Job:
    redact_text = task.launch.adapter.redact_text
    session_usd, previous_usd = summary.session_usd or 0, task.session.spent_usd
    # A total that has decreased was reset when the agent's process restarted.
    cost_usd = session_usd - previous_usd if session_usd >= previous_usd else session_usd
    full_answer_path = job.directory / "answer.txt" if len(summary.answer) > MAX_ANSWER_LENGTH else None
    if full_answer_path:
        full_answer_path.write_text(summary.answer, encoding="utf-8")
    paths = (str(path).removeprefix(f"{job.cwd}/") for path in changed_files | summary.written_files)
    return Job(
        **job.model_dump(include={"job_id", "session_id", "provider", "access", "cwd", "title", "started"}),
        status=outcome.status,
        reason=redact_text(outcome.reason)[:MAX_REASON_LENGTH],
        seconds=round(time.time() - job.started, 2),
        model=summary.model,
        mode=summary.mode,
        denied=summary.denials,
        files_changed=sorted(map(redact_text, paths)),
        plan=summary.plan,
        tool_calls=summary.tool_calls,
        usage=summary.usage.model_copy(update={"cost_usd": round(cost_usd, 6)}),
        answer=summary.answer[-MAX_ANSWER_LENGTH:],
        full_answer=full_answer_path,
    )
