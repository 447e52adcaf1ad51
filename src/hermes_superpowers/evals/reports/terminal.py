"""Prints progress, timelines, summaries and comparisons on a terminal."""

import re
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from hermes_superpowers.core.terminal_text import strip_control_characters
from hermes_superpowers.evals.evidence.model import RUN_STOPPING_REASONS, Evidence
from hermes_superpowers.evals.evidence.timeline import build_timeline
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.reports.comparisons import P_VALUE_EXPLANATION, format_p_value
from hermes_superpowers.evals.reports.run_comparison import RunComparison
from hermes_superpowers.evals.reports.summary import RunSummary
from hermes_superpowers.evals.reports.tallies import TrialTally, format_cost, format_measures
from hermes_superpowers.evals.runs.store import RunStore
from hermes_superpowers.evals.verdict import Verdict

_OUTCOME_COLORS = frozendict({"pass": "green", "fail": "red", "indeterminate": "yellow", "not graded": "dim"})
_EVENT_STYLES = frozendict(
    {
        "user": "bold",
        "call": "cyan",
        "held": "yellow",
        "skill": "green",
        "changed": "magenta",
        "error": "red",
        "housekeeping": "dim",
        "follow-up": "yellow",
        "notice": "bold",
    }
)
_RATE_HEADINGS = (
    "scenario",
    "arm",
    "passed (95%)",
    "outcome",
    "skill",
    "indeterminate",
    "blocked",
    "tokens",
    "cost",
)


def _format_line(text: str, width: int = 300) -> str:
    line = re.sub(r"\s+", " ", strip_control_characters(text)).strip()
    return line if len(line) <= width else f"{line[: width - 1]}…"


def _format_outcome(outcome: str) -> Text:
    return Text(outcome.upper(), f"bold {_OUTCOME_COLORS[outcome]}")


@contextmanager
def show_progress(run: RunStore) -> Generator[Callable[[Verdict], None]]:
    """Show a progress bar on stderr. Yield a function that advances it and prints a line for a verdict."""
    plan, console = run.plan, Console(stderr=True, soft_wrap=True)
    total, models = plan.trial_count, ", ".join(plan.agent_models) or "the scripted model"
    console.print(Text(f"Running {total} trial{'s' * (total != 1)} with {models}, sandbox {plan.sandbox}"))
    columns = (SpinnerColumn(), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total, completed=len(run.load_verdicts()))

        def print_verdict(verdict: Verdict) -> None:
            bar.advance(task)
            reason = "" if verdict.outcome == "pass" else f"  {_format_line(verdict.reason)}"
            line = f"{verdict.trial_id} ({verdict.duration_seconds:.1f} s){reason}"
            console.print(_format_outcome(verdict.outcome), Text(line))

        yield print_verdict


def print_trial(verdict: Verdict, evidence: Evidence) -> None:
    """Print the timeline of `evidence` and the findings of `verdict`."""
    console = Console(width=None if sys.stdout.isatty() else 160)
    console.rule(Text(f"{verdict.scenario}, arm {verdict.arm}, trial {verdict.repeat}"), align="left")
    events = Table.grid(padding=(0, 2))
    events.add_column(justify="right", style="dim", no_wrap=True)
    for wraps in (False, False, True):
        events.add_column(no_wrap=not wraps, overflow="fold")
    for event in build_timeline(Transcript(evidence)):
        style = "red" if event.has_failed else _EVENT_STYLES.get(event.kind, "")
        text = Text(_format_line(event.text, 150), style)
        events.add_row(str(event.step_number or ""), event.actor, Text(event.verb, style), text)
    console.print(events)
    console.print()
    for finding in verdict.findings:
        suffix = f" (step {finding.step_number})" if finding.step_number else ""
        suffix += " (nothing happened)" if finding.is_vacuous else ""
        console.print(
            " ",
            _format_outcome(finding.outcome),
            Text(_format_line(f"{finding.label}: {finding.reason}{suffix}")),
        )
    if verdict.outcome == "indeterminate" and evidence.screen:
        console.print(Text(f"The last screen:\n{strip_control_characters(evidence.screen).strip()}\n", "dim"))
    model = "scripted model" if verdict.provenance.is_scripted else verdict.provenance.model
    reason = f"{strip_control_characters(verdict.reason)}  " if verdict.outcome == "indeterminate" else ""
    counts = f"{verdict.step_count} steps, {verdict.blocked_write_count} blocked writes"
    figures = Text(f"({counts}, {verdict.duration_seconds:.1f} s, {model})\n", "dim")
    console.print(_format_outcome(verdict.outcome), Text(reason) + figures)


def print_summary(summary: RunSummary) -> None:
    """Print the conclusion and the figures of a run."""
    _print_results(summary)
    if summary.is_partial:
        finished_count = sum(verdict.end_reason not in RUN_STOPPING_REASONS for verdict in summary.trials)
        print(
            f"PARTIAL: {finished_count} of {summary.planned_count} trials finished. "
            "Continue with `superpowers eval resume`."
        )
    if summary.min_pass_rate is not None:
        print(f"Minimum pass rate of {summary.min_pass_rate:.0%} for each arm under test: {summary.outcome}.")
    print(strip_control_characters(f"{summary.notice} {summary.cost_notice}".strip()))
    print(f"Results: {summary.directory}")


def print_run_comparison(comparison: RunComparison) -> None:
    """Print the conclusion and the figures of two runs."""
    _print_results(comparison)
    print(strip_control_characters("\n".join(comparison.notices)))


def _print_results(results: RunSummary | RunComparison) -> None:
    console = Console(width=None if sys.stdout.isatty() else 200)
    console.print(Text(f"{strip_control_characters(results.conclusion)}\n", "bold"), soft_wrap=True)
    tallies = results.cells + (results.arms if len(results.cells) > len(results.arms) else [])
    console.print(_build_table(_RATE_HEADINGS, map(_build_rate_row, tallies)))
    print("blocked: trials in which the gate blocked a write. tokens, cost: means for one trial.\n")
    headings = ["arm", *map(str.lower, format_measures(results.arms[0]))]
    rows = ([Text(text) for text in (tally.arm, *format_measures(tally).values())] for tally in results.arms)
    console.print(_build_table(headings, rows))
    print()
    for comparison in results.comparisons:
        rates = f"{comparison.arm} {comparison.rate}, {comparison.baseline} {comparison.baseline_rate}"
        adjusted = f", adjusted {format_p_value(comparison.adjusted_p)}" * (
            comparison.adjusted_p != comparison.p
        )
        print(
            f"{comparison.check_kind} checks: {rates}, "
            f"{format_p_value(comparison.p)}{adjusted}: {comparison.interpretation}"
        )
    if results.comparisons:
        console.print(Text(f"{P_VALUE_EXPLANATION}\n", "dim"))


def _build_table(headings: Sequence[str], rows: Iterable[Sequence[Text]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _build_rate_row(tally: TrialTally) -> list[Text]:
    rate = tally.pass_rate
    figures = (
        *(
            f"{part.passed}/{part.total}" if part.total else "-"
            for part in (tally.outcome_checks, tally.skill_checks)
        ),
        *(str(count or "-") for count in (tally.indeterminate_count, tally.blocked_trial_count)),
        f"{tally.mean_tokens:,.0f}",
        format_cost(tally.mean_usd),
    )
    return [
        Text(strip_control_characters(tally.scenario or "all"), "" if tally.scenario else "bold"),
        Text(tally.arm),
        Text(str(rate), "red" if rate.passed < rate.total else "green"),
        *map(Text, figures),
    ]
