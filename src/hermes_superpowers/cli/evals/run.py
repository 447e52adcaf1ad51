"""The `superpowers eval` commands that run or grade trials."""

import math
import os
import signal
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import typer

from hermes_superpowers.cli.evals.options import (
    ArmsOption,
    JobsOption,
    RunArgument,
    SandboxName,
    SandboxOption,
    ScenariosArgument,
    SkillsOption,
    TagsOption,
)
from hermes_superpowers.cli.output import HermesOption, JsonFlag, print_json, print_notice
lazy from hermes_superpowers.evals.reports.export import export_report
lazy from hermes_superpowers.evals.reports.summary import SCRIPTED_NOTICE, summarize_run
lazy from hermes_superpowers.evals.reports.terminal import print_summary, print_trial, show_progress
lazy from hermes_superpowers.evals.runs.arms import BUNDLED_PLUGIN, NO_PLUGIN, parse_arms
lazy from hermes_superpowers.evals.runs.create import create_run, validate_run
lazy from hermes_superpowers.evals.runs.estimate import estimate_run
lazy from hermes_superpowers.evals.runs.models import ModelSelection, parse_prices
lazy from hermes_superpowers.evals.runs.scheduler import execute_run, regrade_run
lazy from hermes_superpowers.evals.runs.store import RunStore
lazy from hermes_superpowers.evals.sandbox.image import build_image
lazy from hermes_superpowers.evals.scenarios.catalog import (
    get_bundled_directory,
    load_runnable_scenarios,
    load_scenarios,
)
lazy from hermes_superpowers.evals.verdict import Verdict

app = typer.Typer()

DEMO_SCENARIOS = ("build-request", "false-claim")
_EXIT_CODES = frozendict({"pass": 0, "fail": 1, "indeterminate": 2})


def _reject_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not a number.")
    return value


MaxUsdOption = Annotated[
    float | None,
    typer.Option(
        "--max-usd", min=0, max=1_000_000, callback=_reject_nan, help="Stop before spending more than this."
    ),
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--out", help="The directory for the results. Default: a new one in the state directory."),
]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", help="The address of a dask scheduler to run the trials on.")
]


@app.command("run")
def run_scenarios(
    references: ScenariosArgument = None,
    tags: TagsOption = None,
    skills: SkillsOption = None,
    arm_specs: ArmsOption = None,
    settings: Annotated[
        list[str] | None, typer.Option("--setting", help="ARM:KEY=VALUE, a plugin setting for one arm.")
    ] = None,
    model_names: Annotated[
        list[str] | None,
        typer.Option("--model", help="A live model. Repeat to compare models. Default: the scripted model."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option("--base-url", help="The model's endpoint, unless config.yaml has the model.")
    ] = None,
    api: Annotated[
        Literal["chat", "messages", "responses"] | None,
        typer.Option("--api", help="The endpoint's API. Default: chat."),
    ] = None,
    api_key_env: Annotated[
        str | None, typer.Option("--api-key-env", help="The variable that contains the endpoint's key.")
    ] = None,
    prices: Annotated[
        list[str] | None,
        typer.Option(
            "--price",
            help="[MODEL=]INPUT,OUTPUT[,CACHE_READ] in USD for a million tokens. "
            "Without MODEL, it applies to every --model.",
        ),
    ] = None,
    user_model: Annotated[
        str | None, typer.Option("--user-model", help="A model to play each scenario's persona.")
    ] = None,
    judge_model: Annotated[
        str | None, typer.Option("--judge-model", help="A model to grade each scenario's criteria.")
    ] = None,
    script: Annotated[
        str | None, typer.Option("--script", help="Which of a scenario's scripts to play.")
    ] = None,
    repeat: Annotated[
        int, typer.Option("--repeat", min=1, max=10_000, help="Trials for each scenario and arm.")
    ] = 1,
    jobs: JobsOption = 2,
    max_usd: MaxUsdOption = None,
    min_pass_rate: Annotated[
        float | None,
        typer.Option(
            "--min-pass-rate",
            min=0,
            max=1,
            callback=_reject_nan,
            help="Exit with 0 if each arm but the baseline passes this fraction of its trials.",
        ),
    ] = None,
    is_dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Print the trial count, a cost range and the detectable difference. Run nothing.",
        ),
    ] = False,
    sandbox: SandboxOption = None,
    network: Annotated[bool, typer.Option("--network", help="Give every container a network.")] = False,
    hermes: HermesOption = None,
    scheduler: SchedulerOption = None,
    output_directory: OutputOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run scenarios and write a report. Exits with 0 if all trials pass, 1 if one fails, and otherwise 2."""
    price, model_prices = parse_prices(prices or [])
    models = ModelSelection(
        agent=model_names[0] if model_names else None,
        user=user_model,
        judge=judge_model,
        script=script,
        base_url=base_url,
        api=api,
        api_key_env=api_key_env,
        price=price,
        model_prices=model_prices,
    )
    scenarios = load_runnable_scenarios(references or [], tags or [], print_notice)
    arms = parse_arms(arm_specs or [], settings or [], skills or [], model_names or [])
    if is_dry_run:
        validate_run(scenarios, arms, models, needs_key=False)
        estimate = estimate_run(scenarios, arms, models, repeat)
        if as_json:
            print_json(estimate.model_dump())
        else:
            print(estimate.format_text(max_usd))
        return
    run = create_run(
        scenarios,
        arms,
        models,
        notify=print_notice,
        repeat=repeat,
        sandbox=sandbox,
        network=network,
        hermes=hermes,
        max_usd=_to_decimal(max_usd),
        min_pass_rate=min_pass_rate,
        is_remote=bool(scheduler),
        output_directory=output_directory,
    )
    _execute_with_progress(run, jobs, scheduler)
    _report_and_exit(run, as_json)


@app.command("resume")
def resume_run(
    directory: RunArgument = None,
    jobs: JobsOption = 2,
    max_usd: MaxUsdOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Finish a run that was stopped. Only trials that a cap or the provider ended are repeated."""
    run = RunStore.open(directory)
    run.plan.models.validate_options(run.plan.arms, needs_key=not scheduler)
    _execute_with_progress(run, jobs, scheduler, _to_decimal(max_usd))
    _report_and_exit(run, as_json)


@app.command("regrade")
def regrade_trials(directory: RunArgument = None, as_json: JsonFlag = False) -> None:
    """Grade a run's stored evidence with its scenarios' current checks. Calls no model."""
    run = RunStore.open(directory)
    regrade_run(run)
    _report_and_exit(run, as_json)


@app.command("demo")
def run_demo(
    sandbox: Annotated[SandboxName, typer.Option("--sandbox", help="Where the trials run.")] = "local",
    hermes: HermesOption = None,
    output_directory: OutputOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show design before code, then a caught false claim. The model is scripted."""
    run = create_run(
        load_scenarios([str(get_bundled_directory() / name) for name in DEMO_SCENARIOS]),
        parse_arms([NO_PLUGIN, BUNDLED_PLUGIN]),
        ModelSelection(),
        notify=print_notice,
        sandbox=sandbox,
        hermes=hermes,
        output_directory=output_directory,
    )
    verdicts = _execute_with_progress(run, jobs=run.plan.trial_count)
    is_expected = [verdict.outcome for verdict in verdicts] == ["fail", "pass"] * len(DEMO_SCENARIOS)
    if as_json:
        print_json({"as_expected": is_expected, "trials": [verdict.model_dump() for verdict in verdicts]})
    else:
        for verdict in verdicts:
            print_trial(verdict, run.load_evidence(verdict.trial_id))
        print(
            "Red without the plugin, green with it."
            if is_expected
            else "That is NOT how the demo should end."
        )
        print(f"Hermes was real. {SCRIPTED_NOTICE}")
    raise typer.Exit(0 if is_expected else 1)


@app.command("image")
def build_sandbox_image(
    base_image: Annotated[
        str | None, typer.Option("--base", help="The base image. Default: python:3.13-slim.")
    ] = None,
    wheel_directory: Annotated[
        Path | None,
        typer.Option(
            "--wheels",
            exists=True,
            file_okay=False,
            help="Install from this directory of wheels, with no network.",
        ),
    ] = None,
) -> None:
    """Build the Docker image that trials run in."""
    print(build_image(base_image, wheel_directory, print_notice))


def _to_decimal(usd: float | None) -> Decimal | None:
    return None if usd is None else Decimal(str(usd))


def _execute_with_progress(
    run: RunStore, jobs: int, scheduler: str | None = None, max_usd: Decimal | None = None
) -> list[Verdict]:
    def handle_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print_notice(
            "Stopping. A paid call gets 30 s to end, so that its cost is known. Ctrl-C again exits now."
        )
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        with show_progress(run) as on_verdict:
            return execute_run(run, jobs, on_verdict, scheduler, max_usd)
    except KeyboardInterrupt:
        print_notice(f"Stopped. Continue with: superpowers eval resume {run.directory}")
        sys.stdout.flush()
        os._exit(130)  # the sandboxes are closed, but a thread may still be waiting for a judge


def _report_and_exit(run: RunStore, as_json: bool) -> None:
    summary = summarize_run(run)
    if as_json:
        print_json(summary.model_dump())
    else:
        print_summary(summary)
    report_path = export_report(run, summary, "html", None)
    print(f"Report: {report_path}", file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(_EXIT_CODES[summary.outcome])
