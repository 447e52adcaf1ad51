"""Admits, runs, waits for and cancels jobs."""

import asyncio
import time
from collections.abc import Callable
from typing import IO, Self

from hermes_superpowers.agents.jobs import records
from hermes_superpowers.agents.jobs.execution import POLL_SECONDS, execute_job
from hermes_superpowers.agents.jobs.pool import ProcessPool
from hermes_superpowers.agents.jobs.records import Job
from hermes_superpowers.agents.jobs.task import AgentTask
from hermes_superpowers.core.errors import UserError

CANCEL_TIMEOUT_SECONDS = 60

type ProgressCallback = Callable[[str], None]


def admit_job(task: AgentTask) -> tuple[Job, IO[str]]:
    """Store a running job for `task`, and return it with its lock. Raise UserError if it may not start."""
    session, launch = task.session, task.launch
    title = " ".join(launch.adapter.redact_text(task.prompt[:1000]).split())[:60]
    session.title = session.title or title
    job = Job(
        job_id=records.create_id("job"),
        session_id=session.session_id,
        provider=session.provider,
        model=launch.model,
        access=session.access,
        cwd=session.cwd,
        title=title,
    )
    try:
        records.prune_records(task.limits.keep_days)
        return job, records.register_job(job, session, task.limits.max_jobs)
    except OSError as error:
        raise UserError(
            f"Cannot store the job: {error}. Check that directory's permissions and space."
        ) from error


class JobRunner:
    """Runs jobs in this process. On exit it cancels them, and ends every agent that it started."""

    def __init__(self) -> None:
        self.pool = ProcessPool()
        self._running: dict[asyncio.Task[Job], Job] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self.cancel_jobs()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self.pool.close()

    def cancel_jobs(self) -> None:
        """Request the cancellation of every job that this runner is running."""
        for job in self._running.values():
            job.request_cancel()

    async def run_task(self, task: AgentTask, show_progress: ProgressCallback | None = None) -> Job:
        """Admit and run `task`, and return the finished job. `show_progress` receives its log."""
        return await self.run_admitted_job(task, *admit_job(task), show_progress)

    async def run_admitted_job(
        self, task: AgentTask, job: Job, lock: IO[str], show_progress: ProgressCallback | None = None
    ) -> Job:
        """Run `task` with the `job` and `lock` from `admit_job`, and return the finished job."""
        # A separate asyncio task stops and stores the job even if the caller is cancelled.
        execution = asyncio.create_task(self._execute_and_release(task, job, lock, show_progress))
        self._running[execution] = job
        execution.add_done_callback(self._running.pop)
        try:
            return await asyncio.shield(execution)
        except asyncio.CancelledError:
            job.request_cancel()
            raise

    async def _execute_and_release(
        self, task: AgentTask, job: Job, lock: IO[str], show_progress: ProgressCallback | None
    ) -> Job:
        def write_log(text: str) -> None:
            print(text, end="", file=log, flush=True)
            if show_progress:
                show_progress(text)

        try:
            with job.log_path.open("a", encoding="utf-8", errors="replace") as log:
                return await execute_job(task, job, self.pool, write_log)
        finally:
            records.release_job(job, lock)


async def wait_for_job(job_id: str, timeout_seconds: float) -> Job:
    """Return the job `job_id`, run by any process, once it has ended or after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while (job := records.load_job(job_id)).status == "running" and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    return job


async def cancel_job(job_id: str) -> Job:
    """Cancel the job `job_id`, and return it once it has ended or after CANCEL_TIMEOUT_SECONDS."""
    job = records.load_job(job_id)
    if job.status == "running":
        job.request_cancel()
    return await wait_for_job(job_id, CANCEL_TIMEOUT_SECONDS)
