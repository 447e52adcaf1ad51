"""`eval compare`: two runs, on the scenarios that they share."""

import itertools

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.evidence.model import StoredModel
from hermes_superpowers.evals.reports.comparisons import (
    ArmComparison,
    TrialGroup,
    compare_pairs,
    format_conclusion,
    group_by_scenario,
)
from hermes_superpowers.evals.reports.summary import describe_models
from hermes_superpowers.evals.reports.tallies import TrialTally, tally_trials
from hermes_superpowers.evals.runs.plan import RunPlan
from hermes_superpowers.evals.runs.store import RunStore


class RunComparison(StoredModel):
    """The output of `eval compare`. The first run is the baseline of each comparison."""

    conclusion: str
    first: str
    second: str
    notices: list[str]
    """The models, and any differences between the runs that affect the comparison."""
    arms: list[TrialTally]
    cells: list[TrialTally]
    comparisons: list[ArmComparison]


def compare_runs(first: RunStore, second: RunStore) -> RunComparison:
    """Compare the arms that have the same name in both runs, and those under test that do not.

    Raise UserError if the runs share no scenario.
    """
    plans = first.plan, second.plan
    shared_names = [name for name in first.plan.scenarios if name in second.plan.scenarios]
    if not shared_names:
        raise UserError(
            f"{first.directory} and {second.directory} share no scenario. Run the same ones in both."
        )
    first_groups, second_groups = (
        _group_trials(first, "first", shared_names),
        _group_trials(second, "second", shared_names),
    )
    pairs = [(first_groups[earlier], second_groups[later]) for earlier, later in _match_arms(*plans)]
    groups = {group.name: group for pair in pairs for group in pair}
    cells = {name: group_by_scenario(group.verdicts) for name, group in groups.items()}
    notices = [f"First run: {describe_models(first.plan)}", f"Second run: {describe_models(second.plan)}"]
    if omitted := sorted(first.plan.scenarios.keys() ^ second.plan.scenarios.keys()):
        notices.append(f"Omitted, because only one run has them: {', '.join(omitted)}.")
    if changed := [
        name for name in shared_names if len({plan.get_scenario_digest(name) for plan in plans}) > 1
    ]:
        notices.append(
            f"These scenarios changed between the runs, which may explain a difference: {', '.join(changed)}."
        )
    comparisons = compare_pairs(pairs)
    return RunComparison(
        conclusion=format_conclusion(comparisons, is_scripted=any(plan.is_scripted for plan in plans)),
        first=str(first.directory),
        second=str(second.directory),
        notices=notices,
        arms=[tally_trials(None, *group) for group in groups.values()],
        cells=[tally_trials(name, arm, cells[arm][name]) for name in shared_names for arm in groups],
        comparisons=comparisons,
    )


def _group_trials(run: RunStore, label: str, scenario_names: list[str]) -> dict[str, TrialGroup]:
    verdicts = [verdict for verdict in run.load_verdicts() if verdict.scenario in scenario_names]
    return {
        arm.name: TrialGroup(f"{arm.name} ({label} run)", [v for v in verdicts if v.arm == arm.name])
        for arm in run.plan.arms
    }


def _match_arms(first: RunPlan, second: RunPlan) -> list[tuple[str, str]]:
    first_names, second_names = ([arm.name for arm in plan.arms] for plan in (first, second))
    first_tested, second_tested = (
        [arm.name for arm in plan.arms if arm.name not in plan.baseline_names] for plan in (first, second)
    )
    pairs = [(name, name) for name in first_names if name in second_names]
    pairs += [
        (earlier, later)
        for earlier, later in itertools.product(first_tested, second_tested)
        if earlier not in second_tested or later not in first_tested
    ]
    return sorted(dict.fromkeys(pairs), key=lambda pair: pair[0] in first.baseline_names)
