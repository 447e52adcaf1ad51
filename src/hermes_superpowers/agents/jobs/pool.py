"""Keeps agent processes after their jobs, so that a follow-up starts at once."""

import asyncio
from dataclasses import dataclass

from hermes_superpowers.agents.drivers.process import AgentProcess
from hermes_superpowers.agents.jobs.records import Job
from hermes_superpowers.agents.jobs.task import AgentTask

MAX_IDLE_PROCESSES = 4  # each uses 130 to 500 MB


@dataclass(frozen=True)
class _IdleProcess:
    process: AgentProcess
    last_job_id: str
    expiry: asyncio.TimerHandle


class ProcessPool:
    """The idle processes of one runner, by session."""

    def __init__(self) -> None:
        self._idle: dict[str, _IdleProcess] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def acquire_process(self, task: AgentTask) -> AgentProcess:
        """Return the idle process of the task's session if it can run `task`, or else a new process."""
        session = task.session
        idle = self._idle.get(session.session_id)
        if (
            idle
            and idle.last_job_id == session.last_job  # another runner may have continued the session
            and idle.process.launch == task.launch
            and not idle.process.has_exited
            and not task.launch.max_usd  # a cost limit counts from the start of a process
        ):
            self._idle.pop(session.session_id).expiry.cancel()
            return idle.process
        await self.close_session(session.session_id)
        return AgentProcess(task.launch, session.native_id)

    def release_process(self, process: AgentProcess, job: Job, idle_seconds: float) -> None:
        """Keep `process`, which has finished `job`, for at most `idle_seconds`."""
        if len(self._idle) >= MAX_IDLE_PROCESSES:
            self._evict_session(next(iter(self._idle)))
        expiry = asyncio.get_running_loop().call_later(idle_seconds, self._evict_session, job.session_id)
        self._idle[job.session_id] = _IdleProcess(process, job.job_id, expiry)

    async def close_session(self, session_id: str) -> None:
        """End the idle process of `session_id`, if there is one."""
        if session_id in self._idle:
            await asyncio.shield(self._evict_session(session_id))

    async def close(self) -> None:
        """End all idle processes."""
        for session_id in list(self._idle):
            self._evict_session(session_id)
        await asyncio.gather(*self._closing, return_exceptions=True)

    def _evict_session(self, session_id: str) -> asyncio.Task[None]:
        idle = self._idle.pop(session_id)
        idle.expiry.cancel()
        closing = asyncio.create_task(idle.process.close(gracefully=True))
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
        return closing
