"""Keeps a run within `--max-usd`, across resumes and lost workers, and records what it has cost."""

import secrets
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from hermes_superpowers.evals.evidence.model import Evidence
from hermes_superpowers.evals.runs.store import RunSpending, RunStore
from hermes_superpowers.evals.verdict import Verdict
from hermes_superpowers.gateway.accounting.ledger import Ledger, get_ledger_path


class BudgetAllocation(NamedTuple):
    """The ledger bucket of a trial, and the cap on that bucket."""

    bucket: str
    max_usd: Decimal | None


def read_bucket_cost(bucket: str) -> Decimal:
    """Return the cost of `bucket` in this machine's ledger, with the reservations of dead processes."""
    if not get_ledger_path().exists():
        return Decimal(0)
    with Ledger(get_ledger_path()) as ledger:
        return ledger.get_spent_usd(bucket=bucket)


def sum_costs(results: Iterable[Verdict | Evidence]) -> Decimal:
    """Return the known cost of all models in `results`."""
    return Decimal(str(round(sum((r.cost_usd or 0) + (r.harness_cost_usd or 0) for r in results), 9)))


def read_spending(run: RunStore, verdicts: Iterable[Verdict]) -> RunSpending:
    """Return the stored spending of `run`, updated from this machine's ledger and its `verdicts`."""
    spending, bucket = run.load_spending(), _get_local_bucket(run)
    if run.plan.models.live_models:
        ledger_usd = read_bucket_cost(bucket)
        expected_usd = max(spending.total_usd, sum_costs(verdicts))
        spending.bucket_usd[bucket] = ledger_usd
        # The difference was spent on another machine, or by a release that stored no spending.
        if (difference := expected_usd - spending.total_usd) > 0:
            spending.bucket_usd["earlier"] = (spending.bucket_usd.get("earlier") or 0) + difference
    return spending


def _get_local_bucket(run: RunStore) -> str:
    return f"eval-{run.plan.id}"


class RunBudget:
    """Allocates a run's cap to its trials.

    Local trials share one capped bucket. Remote workers share no ledger, so each attempt gets an equal share
    of what remains, and that share counts as spent until the attempt's real cost is known.
    """

    def __init__(self, run: RunStore, *, is_remote: bool) -> None:
        self._run = run
        self._is_remote = is_remote
        self._is_live = bool(run.plan.models.live_models)
        self._spending = read_spending(run, run.load_verdicts())
        self._save_spending()

    def allocate_share(self, waiting_count: int) -> BudgetAllocation:
        """Return the next trial's allocation. `waiting_count` trials, including it, have not started."""
        bucket, run_cap = _get_local_bucket(self._run), self._run.plan.max_usd if self._is_live else None
        remaining = None if run_cap is None else max(run_cap - self._spending.total_usd, Decimal(0))
        if not self._is_remote:
            local_usd = self._spending.bucket_usd.get(bucket) or 0
            return BudgetAllocation(bucket, None if remaining is None else local_usd + remaining)
        share = (
            None if remaining is None else (remaining / waiting_count).quantize(Decimal("1e-9"), "ROUND_DOWN")
        )
        bucket = f"{bucket}-{secrets.token_hex(4)}"
        self._spending.bucket_usd[bucket] = share
        self._save_spending()
        return BudgetAllocation(bucket, share)

    def settle_attempt(self, bucket: str, cost_usd: Decimal | None) -> None:
        """Record that the attempt in `bucket` ended at `cost_usd`, which is None if it is unknown."""
        if self._is_remote and cost_usd is not None:
            self._spending.bucket_usd[bucket] = cost_usd
            self._save_spending()

    def close(self) -> None:
        """Store the cost of the local trials, including any that were interrupted."""
        self._spending = read_spending(self._run, self._run.load_verdicts())
        self._save_spending()

    def _save_spending(self) -> None:
        if self._is_live:
            self._run.save_spending(self._spending)
