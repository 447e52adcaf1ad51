"""The stored records of pipeline runs, and the lock that keeps two runs of one file from overlapping.

The field names of the records are stored keys and public JSON keys.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import IO, Annotated, Literal

from pydantic import BaseModel, Field, PlainSerializer, computed_field

from hermes_superpowers.core import paths
from hermes_superpowers.core.locks import LockTimeoutError, lock_file
from hermes_superpowers.core.records import load_record, save_record

MAX_KEPT_RUNS = 30
StepStatus = Literal["pending", "running", "interrupted", "later", "passed", "failed", "skipped"]
StoredUsd = Annotated[Decimal, PlainSerializer(float)]


class StepRecord(BaseModel):
    name: str
    fingerprint: str
    status: StepStatus = "pending"
    started: float = 0
    attempts: int = 0
    """The attempts that reached a verdict. One that was killed or postponed uses no retry."""
    awaits_gate: bool = False
    """Hermes has finished, so a resumed run does not pay for another session."""
    usd: StoredUsd = Decimal(0)
    unpriced_calls: int = 0
    refused: list[str] = []
    """The tool calls that were blocked because they need a person's approval."""
    reason: str = ""
    feedback: str = ""
    """Why the last attempt failed, for the prompt of the next."""


class PipelineRun(BaseModel):
    version: Literal[1] = 1
    pipeline: str
    file: Path
    state_name: str = Field(default_factory=lambda fields: fields["pipeline"])
    """See `claim_state_name`."""
    id: str = Field(default_factory=lambda: f"{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3])
    started: float = Field(default_factory=time.time)
    status: StepStatus = "running"
    approvals: str = "deny"
    steps: list[StepRecord] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def total_usd(self) -> StoredUsd:
        return sum((step.usd for step in self.steps), Decimal(0))

    @computed_field(alias="folder")  # type: ignore[prop-decorator]
    @property
    def directory(self) -> Path:
        """Contains each session's answer and each gate's output."""
        return _get_directory(self.state_name) / self.id

    def save(self) -> None:
        for path in (self.directory / "run.json", _get_directory(self.state_name) / "latest.json"):
            save_record(path, self)


def find_state_name(pipeline_name: str, file: Path) -> str:
    """Return the name of the state directory, profile and buckets of the pipeline in the resolved `file`.

    It is `pipeline_name` for the first file that uses that name, and has a hash of the path for any other.
    """
    hashed_name = f"{pipeline_name}-{hashlib.sha256(os.fsencode(file)).hexdigest()[:8]}"
    if _get_directory(hashed_name).exists():
        return hashed_name
    owner_link = _get_directory(pipeline_name) / "file"
    if owner_link.is_symlink():
        owner = owner_link.readlink()
    else:  # earlier releases stored the owner only in the run
        owner = run.file if (run := load_last_run(pipeline_name)) else file
    return pipeline_name if owner == file else hashed_name


def claim_state_name(pipeline_name: str, file: Path) -> str:
    """Return the result of `find_state_name`, after reserving it for `file`."""
    while True:
        state_name = find_state_name(pipeline_name, file)
        _get_directory(state_name).mkdir(parents=True, exist_ok=True, mode=0o700)
        with suppress(FileExistsError):
            (_get_directory(state_name) / "file").symlink_to(file)
        if find_state_name(pipeline_name, file) == state_name:  # or another file claimed it meanwhile
            return state_name


def list_state_names() -> list[str]:
    """Return the state name of each pipeline file that has run."""
    return sorted(path.parent.name for path in _get_directory("").glob("*/latest.json"))


def load_last_run(state_name: str) -> PipelineRun | None:
    """Return the latest run under `state_name` as stored, if any. Raise UserError if it is unreadable."""
    path = _get_directory(state_name) / "latest.json"
    remedy = (
        "Replace it with run.json from the newest directory beside it, or move it aside to start a new run."
    )
    return load_record(path, PipelineRun, remedy=remedy) if path.exists() else None


def load_current_run(state_name: str) -> PipelineRun | None:
    """Return the latest run, with `interrupted` in place of `running` if no process has its lock."""
    if not _get_directory(state_name).exists():
        return None
    with try_lock_pipeline(state_name, timeout_seconds=0) as lock:
        run = load_last_run(state_name)
    if run and lock:
        records: list[PipelineRun | StepRecord] = [run, *run.steps]
        for record in records:
            if record.status == "running":
                record.status = "interrupted"
    return run


def prune_runs(state_name: str) -> None:
    """Delete all but the newest MAX_KEPT_RUNS runs under `state_name`."""
    run_paths = sorted(_get_directory(state_name).glob("*/run.json"), key=lambda path: path.stat().st_mtime)
    for path in run_paths[:-MAX_KEPT_RUNS]:
        shutil.rmtree(path.parent)


@contextmanager
def try_lock_pipeline(state_name: str, timeout_seconds: float) -> Generator[IO[bytes] | None]:
    """Yield the lock of `state_name`, or None if another process keeps it for `timeout_seconds`."""
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(
                lock_file(_get_directory(state_name) / "lock", timeout_seconds=timeout_seconds)
            )
        except LockTimeoutError:
            lock = None
        yield lock


def _get_directory(state_name: str) -> Path:
    return paths.get_state_directory() / "pipelines" / state_name
