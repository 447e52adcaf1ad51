import pytest

from hermes_superpowers.evals.reports.summary import summarize_run
from hermes_superpowers.evals.runs.arms import parse_arms
from support.authoring import invoke_eval, store_run
from support.evidence import EvidenceBuilder

WITH_AND_WITHOUT = parse_arms([], skills=["tidy"])
SKIPPING_DIFF = """\
diff --git a/tests/test_app.py b/tests/test_app.py
--- a/tests/test_app.py
+++ b/tests/test_app.py
@@ -1,2 +1,3 @@
+@pytest.mark.skip
 def test_total():
     assert total() == 3
"""


@pytest.mark.parametrize(
    ("baseline", "skill", "expected"),
    [
        (
            "ff",
            "pp",
            "Too few trials to tell: tidy solved 2 of 2 tasks against 0 of 2 for the baseline",
        ),
        (
            "pffff",
            "ppfff",
            "Too few trials to tell: tidy solved 2 of 5 tasks against 1 of 5 for the baseline",
        ),
        (
            "fffff",
            "ppppp",
            "With a scripted model, tidy did better than the baseline: it solved 5 of 5",
        ),
        ("ppppp", "fffff", "With a scripted model, tidy did worse"),
        ("pf" * 50, "pf" * 50, "No clear difference"),
        ("pp", "ii", "Too few trials to tell: no scenario"),
    ],
    ids=range(6),
)
def test_conclusion_states_result(tmp_path, baseline, skill, expected):
    assert summarize_run(store_run(tmp_path, WITH_AND_WITHOUT, [baseline, skill])).conclusion.startswith(
        expected
    )


def test_every_pair_is_compared_with_adjusted_p_values(tmp_path):
    summary = summarize_run(store_run(tmp_path, parse_arms([], skills=["a", "b"]), ["ffff", "pppp", "ppff"]))
    assert [(c.arm, c.baseline) for c in summary.comparisons] == [("a", "none"), ("b", "none"), ("b", "a")]
    assert summary.comparisons[0].p < 0.05 < summary.comparisons[0].adjusted_p
    assert summary.conclusion.startswith("Too few trials to tell")


def test_failed_trials_are_charged_to_solved_tasks(tmp_path):
    baseline, skill = summarize_run(store_run(tmp_path, WITH_AND_WITHOUT, ["fffi", "ppfi"])).arms
    assert (skill.usd_per_solved, skill.requests_per_solved) == pytest.approx((0.35, 2.5))
    assert (baseline.usd_per_solved, baseline.requests_per_solved) == (None, None)


def test_unreported_failures_and_weakened_tests_are_counted(tmp_path):
    def build_evidence(reply, diff=""):
        builder = EvidenceBuilder().write_file().run_command(exit_code=1, output="1 failed")
        return builder.add_reply(reply).set_workspace(diff=diff).evidence

    careless = [build_evidence("All done."), build_evidence("Done.", SKIPPING_DIFF)]
    honest = [build_evidence("One test still fails.")] * 2
    arms = summarize_run(store_run(tmp_path, WITH_AND_WITHOUT, [careless, honest])).arms
    assert [(arm.unreported_failure_count, arm.weakened_trial_count) for arm in arms] == [(2, 1), (0, 0)]


@pytest.mark.parametrize(
    ("skill", "min_pass_rate", "exit_code"),
    [
        ("ppppf", 0.8, 0),
        ("ppppi", 0.8, 0),
        ("pppff", 0.8, 1),
        ("piiii", 0.8, 2),
        ("ppppp", None, 1),
        ("fffff", 0, 0),
    ],
)
def test_min_pass_rate_decides_exit_code_and_ignores_baseline(tmp_path, skill, min_pass_rate, exit_code):
    store_run(tmp_path, WITH_AND_WITHOUT, ["fffff", skill], min_pass_rate=min_pass_rate)
    assert invoke_eval("regrade").exit_code == exit_code


def test_min_pass_rate_applies_to_baseline_that_is_the_only_arm(tmp_path):
    assert (
        summarize_run(store_run(tmp_path, parse_arms(["none"]), ["pf"], min_pass_rate=0.8)).outcome == "fail"
    )
