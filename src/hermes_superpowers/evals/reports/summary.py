"""A run in figures. `--json` prints it, and every other report is built from it."""

import itertools
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from hermes_superpowers.core.money import format_usd
from hermes_superpowers.evals.evidence.model import RUN_STOPPING_REASONS, StoredModel
from hermes_superpowers.evals.reports.comparisons import (
    ArmComparison,
    TrialGroup,
    compare_pairs,
    format_conclusion,
    group_by_scenario,
)
from hermes_superpowers.evals.reports.tallies import TrialTally, format_cost, sum_known_costs, tally_trials
from hermes_superpowers.evals.runs.budget import read_spending, sum_costs
from hermes_superpowers.evals.runs.plan import RunPlan
from hermes_superpowers.evals.runs.store import RunStore
from hermes_superpowers.evals.verdict import Outcome, Verdict

SCRIPTED_NOTICE = "The model was scripted: this shows the mechanism, not how a model behaves."


class RunSummary(StoredModel):
    """The results of a run. Each alias is a key of `report.json`."""

    format: Literal[1] = 1
    conclusion: str
    run_id: str = Field(alias="run")
    directory: str = Field(alias="folder")
    outcome: Outcome
    """It decides the exit code, and follows `min_pass_rate` if there is one."""
    min_pass_rate: float | None
    is_scripted: bool = Field(alias="scripted")
    notice: str
    is_partial: bool = Field(alias="partial")
    """True if a trial did not run, or was stopped by a cap or a refusal."""
    planned_count: int = Field(alias="planned")
    total_usd: float | None
    harness_usd: float | None = Field(alias="staff_usd")
    """The part of the total that the user model and the judge model cost."""
    interrupted_usd: float
    """The part of the total for attempts that were killed, lost or repeated. It is an upper bound."""
    uncounted_attempts: int
    """The attempts that were lost with a remote worker and had no cap, so that their cost is unknown."""
    baselines: list[str]
    arms: list[TrialTally]
    cells: list[TrialTally]
    comparisons: list[ArmComparison]
    trials: list[Verdict]

    @property
    def cost_notice(self) -> str:
        """Sentences on the total cost, or "" for a free run."""
        text = "" if self.total_usd == 0 else f"Total cost: {format_cost(self.total_usd)}."
        if self.interrupted_usd:
            text += (
                f" That includes up to {format_usd(self.interrupted_usd)} for attempts that were interrupted."
            )
        if self.uncounted_attempts:
            text += f" It omits {self.uncounted_attempts} attempts that were lost with their worker."
        return text.strip()


def summarize_run(run: RunStore) -> RunSummary:
    """Return the summary of the finished trials of `run`. Raise UserError if a record is unreadable."""
    plan, verdicts = run.plan, run.load_verdicts()
    groups = [TrialGroup(arm.name, [v for v in verdicts if v.arm == arm.name]) for arm in plan.arms]
    cells = {group.name: group_by_scenario(group.verdicts) for group in groups}
    tallies = [tally_trials(None, *group) for group in groups]
    baselines = plan.baseline_names
    comparisons = compare_pairs(
        list(itertools.combinations(sorted(groups, key=lambda g: g.name not in baselines), 2))
    )
    is_partial = len(verdicts) < plan.trial_count or any(
        v.end_reason in RUN_STOPPING_REASONS for v in verdicts
    )
    harness_costs = [verdict.harness_cost_usd for verdict in verdicts]
    spending = read_spending(run, verdicts)
    interrupted_usd = max(round(float(spending.total_usd - sum_costs(verdicts)), 7), 0)
    conclusion = (
        format_conclusion(comparisons, is_scripted=plan.is_scripted)
        if len(groups) > 1
        else _describe_single_arm(tallies[0])
    )
    return RunSummary(
        conclusion=conclusion,
        run_id=plan.id,
        directory=str(run.directory),
        outcome=_decide_by_trials(verdicts, is_partial)
        if plan.min_pass_rate is None
        else _decide_by_rate(plan, groups, plan.min_pass_rate),
        min_pass_rate=plan.min_pass_rate,
        is_scripted=plan.is_scripted,
        notice=describe_models(plan),
        is_partial=is_partial,
        planned_count=plan.trial_count,
        total_usd=sum_known_costs(
            [*(verdict.cost_usd for verdict in verdicts), *harness_costs, interrupted_usd]
        ),
        harness_usd=sum_known_costs(harness_costs),
        interrupted_usd=interrupted_usd,
        uncounted_attempts=list(spending.bucket_usd.values()).count(None),
        baselines=sorted(baselines),
        arms=tallies,
        cells=[tally_trials(name, arm, cells[arm][name]) for name in plan.scenarios for arm in cells],
        comparisons=comparisons,
        trials=verdicts,
    )


def describe_models(plan: RunPlan) -> str:
    """Return a sentence that says whether the agent's model was scripted, or names each live one."""
    return SCRIPTED_NOTICE if plan.is_scripted else f"The model was live: {', '.join(plan.agent_models)}."


def _describe_single_arm(tally: TrialTally) -> str:
    rate = tally.pass_rate
    if not rate.total:
        return f"Too few trials to tell: no trial of {tally.arm} ended in a pass or a failure."
    return (
        f"{tally.arm} passed {rate.passed} of {rate.total} trials, so its true pass rate is probably between "
        f"{rate.low:.0%} and {rate.high:.0%}."
    )


def _decide_by_trials(verdicts: Sequence[Verdict], is_partial: bool) -> Outcome:
    outcomes = {verdict.outcome for verdict in verdicts}
    if "fail" in outcomes:
        return "fail"
    return "pass" if outcomes == {"pass"} and not is_partial else "indeterminate"


def _decide_by_rate(plan: RunPlan, groups: Sequence[TrialGroup], min_pass_rate: float) -> Outcome:
    """The outcome is indeterminate if the trials without a result could change it."""
    planned_count = plan.trial_count // len(plan.arms)
    outcome: Outcome = "pass"
    for group in (group for group in groups if group.name not in plan.baseline_names):
        outcomes = [verdict.outcome for verdict in group.verdicts]
        if (planned_count - outcomes.count("fail")) / planned_count < min_pass_rate:
            return "fail"
        if outcomes.count("pass") / planned_count < min_pass_rate:
            outcome = "indeterminate"
    return outcome
