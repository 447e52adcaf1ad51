"""A run's directory: `run.json`, `spending.json`, and each trial's `evidence.json` and `verdict.json`."""

from collections.abc import Generator
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.core.locks import lock_file
from hermes_superpowers.core.records import load_record, save_record
from hermes_superpowers.evals.evidence.model import Evidence, StoredModel
from hermes_superpowers.evals.runs.plan import RunPlan
from hermes_superpowers.evals.verdict import Verdict

_FILE_MODE = 0o644


class RunSpending(StoredModel):
    """What a live run has cost, including attempts that left no result."""

    format: Literal[1] = 1
    bucket_usd: dict[str, Decimal | None] = Field(default_factory=dict)
    """By ledger bucket. For a remote attempt with no result: its cap, or None if it had no cap."""

    @property
    def total_usd(self) -> Decimal:
        return sum(filter(None, self.bucket_usd.values()), Decimal(0))


def _get_latest_pointer() -> Path:
    return paths.get_state_directory() / "evals/latest"


class RunStore:
    """Reads and writes the run in `directory`. A damaged or newer record raises UserError."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._plan_path = directory / "run.json"
        self._plan_backup_path = directory / "run.json.backup"
        self._spending_path = directory / "spending.json"

    @classmethod
    def create(cls, plan: RunPlan, directory: Path | None) -> Self:
        """Store `plan` as the latest run, in `directory` or a new one. Raise UserError if it is in use."""
        run = cls((directory or paths.get_state_directory() / "evals" / plan.id).absolute())
        if run._plan_path.exists() or (run.directory / "trials").exists():
            raise UserError(
                f"{directory} contains a run. Choose another --out, "
                f"or run `superpowers eval resume {directory}`."
            )
        try:
            run.save_plan(plan)
        except OSError as error:
            raise UserError(
                f"Cannot write to {run.directory}: {error.strerror}. Choose another --out."
            ) from error
        write_atomic(_get_latest_pointer(), str(run.directory))
        return run

    @classmethod
    def open(cls, directory: Path | None) -> Self:
        """Return the run in `directory`, which may also be a run's id, or the latest run if it is None."""
        if directory is None:
            if not _get_latest_pointer().exists():
                raise UserError("There is no run yet. Start one with `superpowers eval run`.")
            directory = Path(_get_latest_pointer().read_text(encoding="utf-8"))
        for run in map(cls, (directory, paths.get_state_directory() / "evals" / directory)):
            if run._plan_path.exists():
                return run
        raise UserError(f"{directory} contains no run.json. Name the directory of a run.")

    @cached_property
    def plan(self) -> RunPlan:
        remedy = f"Keep {self.directory}: the results in its trials directory are intact. "
        if self._plan_backup_path.exists():
            remedy += f"To repair the run, copy {self._plan_backup_path} over run.json."
        else:
            remedy += "Restore run.json from a backup, or read each trial's verdict.json directly."
        return load_record(self._plan_path, RunPlan, remedy=remedy)

    def save_plan(self, plan: RunPlan) -> None:
        """Store `plan` and a backup of it."""
        for path in (self._plan_backup_path, self._plan_path):
            save_record(path, plan, _FILE_MODE)
        self.plan = plan

    @contextmanager
    def acquire_lock(self) -> Generator[None]:
        """Exclude other writers. Raise LockTimeoutError at once if there is one."""
        with lock_file(self.directory / ".lock", timeout_seconds=0):
            yield

    def load_spending(self) -> RunSpending:
        """Return the stored spending, which is empty for a scripted run."""
        if not self._spending_path.exists():
            return RunSpending()
        remedy = (
            "Move this file aside. The cost of attempts that were lost on other machines is then omitted."
        )
        return load_record(self._spending_path, RunSpending, remedy=remedy)

    def save_spending(self, spending: RunSpending) -> None:
        """Store `spending`."""
        save_record(self._spending_path, spending, _FILE_MODE)

    def has_evidence(self, trial_id: str) -> bool:
        """Return True if the trial has run."""
        return self._get_trial_path(trial_id, "evidence").exists()

    def load_evidence(self, trial_id: str) -> Evidence:
        """Return the evidence of a trial that has run."""
        path = self._get_trial_path(trial_id, "evidence")
        remedy = f"Move {path.parent} out of the run. `superpowers eval resume` then repeats only that trial."
        return load_record(path, Evidence, remedy=remedy)

    def save_evidence(self, trial_id: str, evidence: Evidence) -> None:
        """Store `evidence`, and remove the verdict of any earlier attempt."""
        self._get_trial_path(trial_id, "verdict").unlink(missing_ok=True)
        save_record(self._get_trial_path(trial_id, "evidence"), evidence, _FILE_MODE)

    def save_verdict(self, verdict: Verdict) -> None:
        """Store `verdict`, which marks its trial as finished."""
        save_record(self._get_trial_path(verdict.trial_id, "verdict"), verdict, _FILE_MODE)

    def load_verdicts(self) -> list[Verdict]:
        """Return the verdicts of the finished trials, in the plan's order."""
        remedy = "`superpowers eval regrade` rebuilds it from the trial's evidence, and calls no model."
        verdict_paths = (self._get_trial_path(spec.id, "verdict") for spec in self.plan.iter_trials())
        return [load_record(path, Verdict, remedy=remedy) for path in verdict_paths if path.exists()]

    def _get_trial_path(self, trial_id: str, record_name: str) -> Path:
        return self.directory / "trials" / trial_id / f"{record_name}.json"
