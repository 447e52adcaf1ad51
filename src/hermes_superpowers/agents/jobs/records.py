"""The stored records of jobs and sessions, shared by every process that runs or monitors them.

The field names of both records are stored keys and public JSON keys.
"""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel, ConfigDict, Field

from hermes_superpowers.agents.policy import Access
from hermes_superpowers.agents.usage import JobUsage
from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.locks import lock_file, try_lock
from hermes_superpowers.core.records import claim_daily_pruning, load_record, save_record

JobStatus = Literal["running", "completed", "denied", "incomplete", "failed", "timeout", "cancelled"]

MAX_SUMMARY_ITEMS = 30
_SECONDS_PER_DAY = 86_400


class DelegationSession(BaseModel):
    """A conversation with one agent in one workspace, which later jobs can continue."""

    model_config = ConfigDict(defer_build=True)

    version: Literal[1] = 1
    session_id: str
    provider: str
    """The agent's name."""
    cwd: Path
    access: Access
    model: str | None = None
    mode: str | None = None
    title: str = ""
    native_id: str | None = None
    """The agent's own identifier of the session, once it has one."""
    last_job: str | None = None
    spent_usd: float = 0
    """Agents report the cost of a whole session, so the cost of a job is the increase in this value."""

    def save(self) -> None:
        save_record(_get_directory("sessions") / f"{self.session_id}.json", self)

    def to_summary(self) -> JsonObject:
        """Return the fields that a list of sessions shows."""
        return self.model_dump(mode="json", exclude_none=True, exclude={"version", "spent_usd"})


class Job(BaseModel):
    """One prompt to an agent, and its result."""

    model_config = ConfigDict(defer_build=True)

    version: Literal[1] = 1
    status: JobStatus = "running"
    reason: str = ""
    """Why the job stopped."""
    job_id: str
    session_id: str
    provider: str
    """The agent's name."""
    model: str | None = None
    mode: str | None = None
    access: Access
    cwd: Path
    title: str
    started: float = Field(default_factory=time.time)
    seconds: float = 0
    denied: list[str] = []
    files_changed: list[str] = []
    plan: list[str] = []
    tool_calls: list[str] = []
    usage: JobUsage = Field(default_factory=JobUsage)
    answer: str = ""
    """The whole answer, or its end if `full_answer` is set."""
    full_answer: Path | None = None

    @property
    def directory(self) -> Path:
        return _get_directory("jobs") / self.job_id

    @property
    def log_path(self) -> Path:
        return self.directory / "log.txt"

    @property
    def is_cancel_requested(self) -> bool:
        return (self.directory / "cancel").exists()

    def request_cancel(self) -> None:
        """Tell the process that runs this job to stop it."""
        (self.directory / "cancel").touch()

    def save(self) -> None:
        save_record(self.directory / "job.json", self)

    def to_dict(self) -> JsonObject:
        """Return every field, and the path of the log."""
        return self.model_dump(mode="json") | {"log": str(self.log_path)}

    def to_list_entry(self) -> JsonObject:
        """Return the fields that a list of jobs shows."""
        return self.model_dump(include={"job_id", "status", "provider", "session_id", "title"})

    def to_summary(self) -> JsonObject:
        """Return the result for a model, without empty fields and with at most MAX_SUMMARY_ITEMS per list."""
        result = self.model_dump(mode="json", exclude={"version", "title", "started"})
        for key in ("denied", "files_changed", "plan", "tool_calls"):
            if (omitted_count := len(result[key]) - MAX_SUMMARY_ITEMS) > 0:
                result[key][:omitted_count] = [f"({omitted_count} more in {self.directory / 'job.json'})"]
        return {key: value for key, value in result.items() if value}


def create_id(prefix: Literal["job", "ses"]) -> str:
    """Return a new random identifier for a job or a session."""
    return f"{prefix}-{secrets.token_hex(4)}"


def load_session(session_id: str) -> DelegationSession:
    """Return the stored session `session_id`. Raise UserError if it is missing or unreadable."""
    path = _get_directory("sessions") / f"{session_id}.json"
    _require_record("session", session_id, path)
    return load_record(path, DelegationSession, remedy="Start a new session.")


def load_job(job_id: str) -> Job:
    """Return the current state of the job `job_id`. Raise UserError if it is missing or unreadable."""
    path = _get_directory("jobs") / job_id / "job.json"
    _require_record("job", job_id, path)
    is_running = _is_running(job_id)  # before the read, or a job that ends in between would appear killed
    job = load_record(path, Job, remedy=f"The job's output is in {path.with_name('log.txt')}.")
    if job.status == "running" and is_running:
        job.seconds = round(time.time() - job.started, 1)
    elif job.status == "running":
        job.status, job.reason = "failed", f"the process that ran it was killed; see {job.log_path}"
    return job


def iter_sessions() -> Iterator[DelegationSession]:
    """Yield the readable sessions, newest first."""
    for path in _list_newest_first("sessions", "*.json"):
        with suppress(UserError):
            yield load_session(path.stem)


def iter_jobs() -> Iterator[Job]:
    """Yield the readable jobs: those that are running and then the others, each newest first."""
    job_ids = [*_list_running_ids(), *(path.name for path in _list_newest_first("jobs", "job-*"))]
    for job_id in dict.fromkeys(job_ids):
        with suppress(UserError):
            yield load_job(job_id)


def register_job(job: Job, session: DelegationSession, max_jobs: int) -> IO[str]:
    """Store `job` as running, and return its lock. The job counts as running until the lock is closed.

    `session` is updated with what other processes have stored. Raise UserError if the session is busy or
    `max_jobs` jobs are running.
    """
    _get_directory("").mkdir(mode=0o700, parents=True, exist_ok=True)
    _get_directory("running").mkdir(exist_ok=True)
    with lock_file(_get_directory("") / "admission.lock"):
        running_ids = _list_running_ids()
        with suppress(UserError):  # a new session
            stored = load_session(session.session_id)
            session.native_id, session.spent_usd = stored.native_id, stored.spent_usd
            session.last_job = stored.last_job
        if session.last_job in running_ids:
            raise UserError(
                f"{session.session_id} is busy with {session.last_job}. Wait for it, or cancel it."
            )
        if len(running_ids) >= max_jobs:
            raise UserError(
                f"{max_jobs} jobs are running already (delegation.max_jobs). Wait, or cancel one."
            )
        # The file is locked before it gets its name, so no reader's probe can make the attempt fail.
        pending_path = _get_directory("running") / f".{job.job_id}"
        lock = pending_path.open("w")
        try_lock(lock)
        pending_path.rename(pending_path.with_name(job.job_id))
        write_atomic(job.log_path, "")  # before the record, since a reader of the record may open the log
        job.save()
        session.model_copy(update={"last_job": job.job_id}).save()
        return lock


def release_job(job: Job, lock: IO[str]) -> None:
    """Close the `lock` that `register_job` returned for `job`."""
    (_get_directory("running") / job.job_id).unlink(missing_ok=True)
    lock.close()


def prune_records(keep_days: float) -> None:
    """Delete the jobs and sessions that are older than `keep_days`. This runs at most once a day."""
    if not (_get_directory("").exists() and claim_daily_pruning(_get_directory("") / "pruned")):
        return
    cutoff = time.time() - keep_days * _SECONDS_PER_DAY
    for name in ("jobs", "sessions", "running"):
        for path in _get_directory(name).glob("*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < cutoff and not _is_running(path.name):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _get_directory(name: str) -> Path:
    return paths.get_state_directory() / "agents" / name


def _require_record(kind: str, record_id: str, path: Path) -> None:
    if not re.fullmatch(r"\w+-[0-9a-f]{8}", record_id) or not path.exists():
        raise UserError(f"There is no {kind} {record_id!r}. List the {kind}s to find its id.")


def _list_newest_first(directory_name: str, pattern: str) -> list[Path]:
    dated_paths = []
    for path in _get_directory(directory_name).glob(pattern):
        with suppress(FileNotFoundError):
            dated_paths.append((path.stat().st_mtime, path))
    return [path for _, path in sorted(dated_paths, reverse=True)]


def _is_running(job_id: str) -> bool:
    try:
        with (_get_directory("running") / job_id).open() as lock:
            return not try_lock(lock, shared=True)
    except OSError:
        return False


def _list_running_ids() -> list[str]:
    return [path.name for path in _list_newest_first("running", "job-*") if _is_running(path.name)]
