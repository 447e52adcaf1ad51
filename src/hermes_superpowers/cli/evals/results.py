"""The `superpowers eval` commands that read stored runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hermes_superpowers.cli.evals.options import RunArgument
from hermes_superpowers.cli.output import JsonFlag, print_json, print_notice
from hermes_superpowers.core.errors import UserError
lazy from hermes_superpowers.evals.evidence.timeline import build_timeline
lazy from hermes_superpowers.evals.evidence.transcript import Transcript
lazy from hermes_superpowers.evals.reports.export import export_report
lazy from hermes_superpowers.evals.reports.run_comparison import compare_runs
lazy from hermes_superpowers.evals.reports.summary import summarize_run
lazy from hermes_superpowers.evals.reports.terminal import print_run_comparison, print_summary, print_trial
lazy from hermes_superpowers.evals.runs.store import RunStore

app = typer.Typer()

MAX_DEFAULT_TRIALS = 6


@app.command("show")
def show_trials(
    directory: RunArgument = None,
    name_filter: Annotated[
        str | None, typer.Option("--trial", help="Show the trials whose names contain this text.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a run's trials as timelines."""
    run = RunStore.open(directory)
    summary = summarize_run(run)
    verdicts = [verdict for verdict in summary.trials if (name_filter or "") in verdict.trial_id]
    if name_filter and not verdicts:
        raise UserError(f"No trial's name contains {name_filter!r}. They are named SCENARIO--ARM--NUMBER.")
    if as_json:
        timelines = (build_timeline(Transcript(run.load_evidence(verdict.trial_id))) for verdict in verdicts)
        print_json(
            [
                verdict.model_dump() | {"timeline": [event.model_dump() for event in timeline]}
                for verdict, timeline in zip(verdicts, timelines, strict=True)
            ]
        )
        return
    if not name_filter and len(verdicts) > MAX_DEFAULT_TRIALS:
        verdicts = [verdict for verdict in verdicts if verdict.outcome != "pass"][:MAX_DEFAULT_TRIALS]
        print_notice(f"Showing {len(verdicts)} trials that did not pass. Select others with --trial.")
    for verdict in verdicts:
        print_trial(verdict, run.load_evidence(verdict.trial_id))
    print_summary(summary)


@app.command("report")
def write_report(
    directory: RunArgument = None,
    report_format: Annotated[
        Literal["html", "json", "junit", "atif"], typer.Option("--format", help="What to write.")
    ] = "html",
    output: Annotated[
        Path | None, typer.Option("--output", help="Where to write it. Default: in the run's directory.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a run's report, and print its path. With --json, print the figures instead."""
    run = RunStore.open(directory)
    summary = summarize_run(run)
    if as_json:
        print_json(summary.model_dump())
    else:
        print(export_report(run, summary, report_format, output))


@app.command("compare")
def show_comparison(
    first: Annotated[Path, typer.Argument(metavar="RUN", help="The directory or id of the earlier run.")],
    second: Annotated[Path, typer.Argument(metavar="RUN", help="The run to compare with it.")],
    as_json: JsonFlag = False,
) -> None:
    """Compare two runs on the scenarios that they share. Calls no model."""
    comparison = compare_runs(RunStore.open(first), RunStore.open(second))
    if as_json:
        print_json(comparison.model_dump())
    else:
        print_run_comparison(comparison)
