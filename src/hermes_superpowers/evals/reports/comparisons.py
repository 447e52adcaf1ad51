"""Compares groups of trials, and states the result in one sentence."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field

from hermes_superpowers.evals.evidence.model import StoredModel
from hermes_superpowers.evals.grading.checks.base import CheckKind
from hermes_superpowers.evals.reports.tallies import PassRate, count_passes
from hermes_superpowers.evals.runs.arms import NO_PLUGIN
from hermes_superpowers.evals.statistics import (
    SIGNIFICANCE_LEVEL,
    adjust_p_values,
    compute_detectable_difference,
    compute_exact_p,
)
from hermes_superpowers.evals.verdict import Verdict

P_VALUE_EXPLANATION = (
    "p is the probability of a difference at least this large if the two were really equal (Fisher's exact "
    f"test within each scenario). Below {SIGNIFICANCE_LEVEL}, chance is an unlikely explanation. A larger p "
    "does not show that they are equal. An adjusted p allows for comparing several pairs (Holm's method)."
)
MAX_CONCLUSIVE_DIFFERENCE = 0.2
"""A run that could not detect a difference of this size has too few trials to say that there is none."""
_CHECK_KINDS: tuple[CheckKind, ...] = ("outcome", "skill")


class TrialGroup(NamedTuple):
    """The trials of one arm, with the name that a comparison shows."""

    name: str
    verdicts: Sequence[Verdict]


class ArmComparison(StoredModel):
    """Two arms on one kind of check, over the scenarios that both have a result for."""

    arm: str
    baseline: str
    check_kind: CheckKind = Field(alias="checks")
    rate: PassRate
    baseline_rate: PassRate
    p: float
    adjusted_p: float
    trial_counts: list[int] = Field(exclude=True)
    """For each scenario, the decided trials of the arm that has fewer."""

    @property
    def is_significant(self) -> bool:
        return self.adjusted_p < SIGNIFICANCE_LEVEL

    @property
    def interpretation(self) -> str:
        """What the comparison shows, in a few words."""
        if not self.is_significant:
            return (
                "could be chance" if self.rate.fraction != self.baseline_rate.fraction else "same pass rate"
            )
        return f"{self.arm if self.rate.fraction > self.baseline_rate.fraction else self.baseline} is better"


def compare_pairs(pairs: Sequence[tuple[TrialGroup, TrialGroup]]) -> list[ArmComparison]:
    """Return the comparisons of `pairs`, each a baseline and an arm, for each kind of check."""
    comparisons = []
    for kind in _CHECK_KINDS:
        family = [comparison for pair in pairs if (comparison := _compare_groups(*pair, kind))]
        for comparison, adjusted_p in zip(family, adjust_p_values([c.p for c in family]), strict=True):
            comparison.adjusted_p = adjusted_p
        comparisons += family
    return comparisons


def group_by_scenario(verdicts: Sequence[Verdict]) -> defaultdict[str, list[Verdict]]:
    """Return `verdicts` by the name of their scenario."""
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[verdict.scenario].append(verdict)
    return groups


def _compare_groups(baseline: TrialGroup, arm: TrialGroup, kind: CheckKind) -> ArmComparison | None:
    arm_cells, baseline_cells = group_by_scenario(arm.verdicts), group_by_scenario(baseline.verdicts)
    counts = {
        name: (count_passes(cell, kind), count_passes(baseline_cells[name], kind))
        for name, cell in arm_cells.items()
    }
    strata = {name: pair for name, pair in counts.items() if pair[0].total and pair[1].total}
    if not strata:
        return None
    rate, baseline_rate = (
        PassRate.from_verdicts([verdict for verdict in group.verdicts if verdict.scenario in strata], kind)
        for group in (arm, baseline)
    )
    p = compute_exact_p(strata.values())
    return ArmComparison(
        arm=arm.name,
        baseline=baseline.name,
        check_kind=kind,
        rate=rate,
        baseline_rate=baseline_rate,
        p=p,
        adjusted_p=p,
        trial_counts=[min(first.total, second.total) for first, second in strata.values()],
    )


def format_p_value(p: float) -> str:
    """Return `p = X` with two significant digits, or `p < 0.001`."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def format_conclusion(comparisons: Sequence[ArmComparison], *, is_scripted: bool) -> str:
    """Return a sentence on the clearest difference in outcome checks, or else in skill checks."""
    if not comparisons:
        return "Too few trials to tell: no scenario has a pass or a failure on both sides."
    family = [comparison for comparison in comparisons if comparison.check_kind == comparisons[0].check_kind]
    clearest = min(
        family, key=lambda c: (c.adjusted_p, c.p, -abs(c.rate.fraction - c.baseline_rate.fraction))
    )
    rate, baseline_rate = clearest.rate, clearest.baseline_rate
    baseline = "the baseline" if clearest.baseline == NO_PLUGIN else clearest.baseline
    verb = "solved" if clearest.check_kind == "outcome" else "passed the skill checks in"
    noun = "tasks" if clearest.check_kind == "outcome" else "trials"
    counts = (
        f"{verb} {rate.passed} of {rate.total} {noun} against {baseline_rate.passed} of {baseline_rate.total}"
    )
    scope = f", the clearest difference among {len(family)} pairs" if len(family) > 1 else ""
    if clearest.is_significant:
        direction = "better" if rate.fraction > baseline_rate.fraction else "worse"
        evidence = f"which is unlikely to be chance ({format_p_value(clearest.adjusted_p)})"
        subject = f"With a scripted model, {clearest.arm}" if is_scripted else clearest.arm
        return f"{subject} did {direction} than {baseline}{scope}: it {counts}, {evidence}."
    result = f"{clearest.arm} {counts} for {baseline}{scope}"
    difference = compute_detectable_difference(clearest.trial_counts, len(family))
    if difference is None:
        return f"Too few trials to tell: {result}, and no result of so few trials could rule out chance."
    opening = "Too few trials to tell" if difference > MAX_CONCLUSIVE_DIFFERENCE else "No clear difference"
    limit = f"a real difference under {difference * 100:.0f} percentage points could be missed"
    return f"{opening}: {result}, and {limit}."
