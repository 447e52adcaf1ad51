from decimal import Decimal

from hermes_superpowers.evals.reports.summary import summarize_run
from hermes_superpowers.evals.runs.arms import parse_arms
from hermes_superpowers.evals.runs.budget import RunBudget
from hermes_superpowers.evals.runs.models import ModelSelection
from support.authoring import store_run


def store_live_run(directory, max_usd):
    """Return a run whose one trial cost $0.30."""
    return store_run(directory, parse_arms([]), ["p"], models=ModelSelection(agent="m"), max_usd=max_usd)


def test_lost_remote_attempt_keeps_its_share_after_resume(tmp_path):
    run = store_live_run(tmp_path, Decimal("2.3"))
    budget = RunBudget(run, is_remote=True)
    finished, lost = budget.allocate_share(2), budget.allocate_share(1)
    assert (finished.max_usd, lost.max_usd) == (1, 1)
    budget.settle_attempt(finished.bucket, Decimal("0.25"))
    budget.settle_attempt(lost.bucket, None)

    assert RunBudget(run, is_remote=False).allocate_share(1).max_usd == Decimal("0.75")
    summary = summarize_run(run)
    assert (summary.total_usd, summary.interrupted_usd) == (1.55, 1.25)


def test_lost_attempt_without_cap_is_reported_as_uncounted(tmp_path):
    run = store_live_run(tmp_path, None)
    assert RunBudget(run, is_remote=True).allocate_share(1).max_usd is None
    assert "omits 1 attempts" in summarize_run(run).cost_notice
