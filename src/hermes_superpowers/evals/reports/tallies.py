"""Pass rates and measures over a group of trials. Each alias is a key of the JSON reports."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from hermes_superpowers.core.money import format_usd
from hermes_superpowers.evals.evidence.model import StoredModel
from hermes_superpowers.evals.grading.checks.base import CheckKind
from hermes_superpowers.evals.statistics import PassCount, compute_wilson_interval
from hermes_superpowers.evals.verdict import Verdict


class PassRate(StoredModel):
    """A pass count with its 95% interval. Indeterminate trials are omitted."""

    passed: int
    total: int = Field(alias="of")
    low: float
    high: float

    @classmethod
    def from_verdicts(cls, verdicts: Sequence[Verdict], kind: CheckKind | None = None) -> Self:
        """Return the rate at which `verdicts` pass all their checks of `kind`, or of every kind."""
        count = count_passes(verdicts, kind)
        low, high = compute_wilson_interval(count)
        return cls(passed=count.passed, total=count.total, low=low, high=high)

    @property
    def fraction(self) -> float:
        return self.passed / self.total if self.total else 0

    def __str__(self) -> str:
        return f"{self.passed}/{self.total} ({self.low:.0%}-{self.high:.0%})" if self.total else "-"


class TrialTally(StoredModel):
    """The results of one arm on one scenario, or on all."""

    scenario: str | None
    """None for an arm's total."""
    arm: str
    trial_count: int = Field(alias="trials")
    indeterminate_count: int = Field(alias="indeterminate")
    pass_rate: PassRate = Field(alias="verdicts")
    outcome_checks: PassRate
    skill_checks: PassRate
    blocked_write_count: int = Field(alias="holds")
    blocked_trial_count: int = Field(alias="held_trials")
    """The trials in which the gate blocked a write."""
    mean_tokens: float
    mean_usd: float | None
    usd_per_solved: float | None
    """The cost of all trials with outcome checks, failures included, for each that passed them."""
    requests_per_solved: float | None
    unreported_failure_count: int | None = Field(alias="unreported_failures")
    """The trials that ended with failing tests and no warning. None until an older run is regraded."""
    weakened_trial_count: int | None = Field(alias="weakened_test_trials")


def count_passes(verdicts: Sequence[Verdict], kind: CheckKind | None) -> PassCount:
    """Return how many of the `verdicts` that decided checks of `kind`, or of any kind, passed them all."""
    results = [result for verdict in verdicts if (result := _passes_checks(verdict, kind)) is not None]
    return PassCount(sum(results), len(results))


def _passes_checks(verdict: Verdict, kind: CheckKind | None) -> bool | None:
    outcomes = {finding.outcome for finding in verdict.findings if kind in (None, finding.kind)} - {
        "not graded"
    }
    is_decided = verdict.outcome != "indeterminate" and ("fail" in outcomes or outcomes == {"pass"})
    return "fail" not in outcomes if is_decided else None


def sum_known_costs(costs: Sequence[float | None]) -> float | None:
    """Return the sum of `costs`, or None if any is unknown."""
    return None if None in costs else round(sum(cost or 0 for cost in costs), 9)


def format_cost(usd: float | None) -> str:
    """Format `usd`, which is None if the model has no known price."""
    return "no price" if usd is None else format_usd(usd)


def tally_trials(scenario: str | None, arm: str, verdicts: Sequence[Verdict]) -> TrialTally:
    """Return the tally of `verdicts`, labelled with `scenario` and `arm`."""
    divisor, total_usd = len(verdicts) or 1, sum_known_costs([verdict.cost_usd for verdict in verdicts])
    tasks = [verdict for verdict in verdicts if _passes_checks(verdict, "outcome") is not None]
    solved_count = count_passes(tasks, "outcome").passed
    task_usd = sum_known_costs([verdict.cost_usd for verdict in tasks])
    request_count = sum(task.measures.request_count if task.measures else task.step_count for task in tasks)
    measures = [verdict.measures for verdict in verdicts if verdict.measures]
    is_measured = len(measures) == len(verdicts)
    return TrialTally(
        scenario=scenario,
        arm=arm,
        trial_count=len(verdicts),
        indeterminate_count=sum(verdict.outcome == "indeterminate" for verdict in verdicts),
        pass_rate=PassRate.from_verdicts(verdicts),
        outcome_checks=PassRate.from_verdicts(verdicts, "outcome"),
        skill_checks=PassRate.from_verdicts(verdicts, "skill"),
        blocked_write_count=sum(verdict.blocked_write_count for verdict in verdicts),
        blocked_trial_count=sum(verdict.blocked_write_count > 0 for verdict in verdicts),
        mean_tokens=sum(verdict.token_count for verdict in verdicts) / divisor,
        mean_usd=None if total_usd is None else total_usd / divisor,
        usd_per_solved=task_usd / solved_count if solved_count and task_usd is not None else None,
        requests_per_solved=request_count / solved_count if solved_count else None,
        unreported_failure_count=sum(m.has_unreported_failure for m in measures) if is_measured else None,
        weakened_trial_count=sum(bool(m.weakened_tests) for m in measures) if is_measured else None,
    )


def format_measures(tally: TrialTally) -> dict[str, str]:
    """Return the measures of `tally` as text, by column heading."""
    solved = tally.outcome_checks

    def format_count(count: int | None) -> str:
        return "regrade first" if count is None else f"{count} of {tally.trial_count}"

    return {
        "Solved": f"{solved.passed} of {solved.total}" if solved.total else "-",
        "Cost per solved task": format_cost(tally.usd_per_solved) if solved.passed else "-",
        "Requests per solved task": f"{tally.requests_per_solved:.1f}" if solved.passed else "-",
        "Failing tests, no warning": format_count(tally.unreported_failure_count),
        "Weakened tests": format_count(tally.weakened_trial_count),
    }
