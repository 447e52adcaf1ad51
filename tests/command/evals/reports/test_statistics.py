import random

import pytest

from hermes_superpowers.evals.statistics import (
    PassCount,
    adjust_p_values,
    compute_detectable_difference,
    compute_exact_p,
    compute_wilson_interval,
)


def test_intervals_and_p_values_match_published_values():
    assert [round(compute_wilson_interval(PassCount(n, n))[0], 2) for n in (3, 5, 10)] == [0.44, 0.57, 0.72]
    assert compute_wilson_interval(PassCount(81, 263)) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert compute_exact_p([(PassCount(3, 3), PassCount(0, 3))]) == pytest.approx(0.1)
    assert compute_exact_p([(PassCount(1, 10), PassCount(11, 14))]) == pytest.approx(0.002759, abs=1e-6)
    assert compute_exact_p([(PassCount(1, 1), PassCount(0, 1))] * 6) == pytest.approx(2 / 2**6)
    assert compute_exact_p([(PassCount(9, 9), PassCount(1, 1)), (PassCount(0, 1), PassCount(0, 9))]) == 1


def test_holm_adjustment_is_monotonic():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    ("trial_counts", "pair_count", "expected"),
    [([388], 1, 0.1), ([93], 1, 0.2), ([3], 1, None), ([1] * 5, 1, None), ([4], 3, None), ([99], 0, None)],
)
def test_detectable_difference_matches_known_sample_sizes(trial_counts, pair_count, expected):
    assert compute_detectable_difference(trial_counts, pair_count) == expected


@pytest.mark.parametrize("trial_counts", [[5], [20], [1] * 13, [2] * 6, [5] * 4, [5] * 13])
def test_detectable_difference_has_80_percent_power_in_simulation(trial_counts):
    difference = compute_detectable_difference(trial_counts)
    generator, lower_rate = random.Random(1), min(0.5, 1 - difference)

    def simulate_p_value():
        rates = (lower_rate, lower_rate + difference)
        return compute_exact_p(
            [PassCount(generator.binomialvariate(count, rate), count) for rate in rates]
            for count in trial_counts
        )

    assert 0.72 < sum(simulate_p_value() < 0.05 for _ in range(500)) / 500 < 0.88
