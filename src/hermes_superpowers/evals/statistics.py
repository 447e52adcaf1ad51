"""Intervals, tests and power that are valid for a few trials, and when every trial passes."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

SIGNIFICANCE_LEVEL = 0.05
POWER = 0.8
_MAX_EXACT_TRIALS = 40
_Z_95 = NormalDist().inv_cdf(0.975)


class PassCount(NamedTuple):
    """How many of `total` trials passed."""

    passed: int
    total: int


def compute_wilson_interval(count: PassCount) -> tuple[float, float]:
    """Return the 95% Wilson interval of the pass rate `count`."""
    passed, total = count
    if not total:
        return 0, 1
    center = (passed + _Z_95**2 / 2) / (total + _Z_95**2)
    radius = _Z_95 * math.sqrt(passed * (total - passed) / total + _Z_95**2 / 4) / (total + _Z_95**2)
    return max(0, center - radius), min(1, center + radius)


def compute_exact_p(strata: Iterable[tuple[PassCount, PassCount]]) -> float:
    """Return the p-value of a two-sided Fisher's exact test. `strata` has both arms' counts by scenario."""
    probabilities = {0: 1.0}
    observed = 0
    for first, second in strata:
        observed += first.passed
        pass_count = first.passed + second.passed
        arrangement_count = math.comb(first.total + second.total, pass_count)
        combined: dict[int, float] = defaultdict(float)
        for count in range(max(0, pass_count - second.total), min(first.total, pass_count) + 1):
            weight = (
                math.comb(first.total, count)
                * math.comb(second.total, pass_count - count)
                / arrangement_count
            )
            for earlier_count, probability in probabilities.items():
                combined[earlier_count + count] += probability * weight
        probabilities = combined
    threshold = probabilities[observed] * (1 + 1e-7)
    return min(1, sum(probability for probability in probabilities.values() if probability <= threshold))


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` after Holm's correction for making that many comparisons, in the same order."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, min(1, p_values[index] * (len(p_values) - rank)))
        adjusted[index] = largest
    return adjusted


def compute_detectable_difference(trial_counts: Sequence[int], pair_count: int = 1) -> float | None:
    """Return the smallest difference in pass rate, to 0.01, that a comparison detects with 80% probability.

    `trial_counts` has the trials that one arm runs of each scenario. `pair_count` pairs of arms are
    compared. The lower rate is taken as 50%, or less if the difference needs it. Return None if there is
    no pair, or if not even 0% against 100% would be significant.
    """
    if not pair_count:
        return None
    level, trial_count = SIGNIFICANCE_LEVEL / pair_count, sum(trial_counts)
    if 2 / math.prod(math.comb(2 * min(count, 50), min(count, 50)) for count in trial_counts) >= level:
        return None
    if trial_count > _MAX_EXACT_TRIALS:
        compute_power = _create_normal_power(trial_count, level)
    elif max(trial_counts) == 1:
        compute_power = _create_sign_test_power(trial_count, level)
    else:
        compute_power = _create_exact_power(trial_count, level)
    for percent in range(1, 100):
        lower_rate = min(50, 100 - percent)
        if compute_power(lower_rate / 100, (lower_rate + percent) / 100) >= POWER:
            return percent / 100
    return 1


def _create_exact_power(trial_count: int, level: float) -> Callable[[float, float], float]:
    counts = range(trial_count + 1)
    significant_pairs = [
        (first, second)
        for first in counts
        for second in counts[first:]
        if compute_exact_p([(PassCount(first, trial_count), PassCount(second, trial_count))]) < level
    ]

    def compute_power(*rates: float) -> float:
        lower, higher = (
            [
                math.comb(trial_count, count) * rate**count * (1 - rate) ** (trial_count - count)
                for count in counts
            ]
            for rate in rates
        )
        return sum(lower[first] * higher[second] for first, second in significant_pairs)

    return compute_power


def _create_sign_test_power(trial_count: int, level: float) -> Callable[[float, float], float]:
    """With one trial in each cell, the stratified test uses only the scenarios on which the arms differ."""
    significant_results = [
        (wins, losses)
        for wins in range(trial_count + 1)
        for losses in range(min(wins, trial_count - wins + 1))
        if 2 * sum(math.comb(wins + losses, count) for count in range(losses + 1))
        < level * 2 ** (wins + losses)
    ]

    def compute_power(lower: float, higher: float) -> float:
        win, loss = higher * (1 - lower), lower * (1 - higher)
        return sum(
            math.comb(trial_count, wins)
            * math.comb(trial_count - wins, losses)
            * win**wins
            * loss**losses
            * (1 - win - loss) ** (trial_count - wins - losses)
            for wins, losses in significant_results
        )

    return compute_power


def _create_normal_power(trial_count: int, level: float) -> Callable[[float, float], float]:
    def compute_power(lower: float, higher: float) -> float:
        mean = (lower + higher) / 2
        critical_value = NormalDist().inv_cdf(1 - level / 2) * math.sqrt(2 * mean * (1 - mean))
        deviation = math.sqrt(lower * (1 - lower) + higher * (1 - higher))
        return NormalDist().cdf(((higher - lower) * math.sqrt(trial_count) - critical_value) / deviation)

    return compute_power
