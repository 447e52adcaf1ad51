"""`superpowers pipeline`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from hermes_superpowers.cli.connect import DryRunFlag
from hermes_superpowers.cli.output import (
    HermesOption,
    JsonFlag,
    create_group,
    print_json,
    print_notice,
    print_table,
    strip_control_characters,
)
from hermes_superpowers.core.errors import UserError
lazy from hermes_superpowers.core import service_units
lazy from hermes_superpowers.core.money import format_usd
lazy from hermes_superpowers.core.suggestions import format_unknown_name_error
lazy from hermes_superpowers.hermes.profiles import resolve_home
lazy from hermes_superpowers.pipelines import records
lazy from hermes_superpowers.pipelines.definition import load_pipeline
lazy from hermes_superpowers.pipelines.runner import run_pipeline
lazy from hermes_superpowers.pipelines.schedule import build_timer_service, reject_unit_conflict

app = create_group("Run steps on Hermes unattended, each with a pass condition and a budget.")

FileArgument = Annotated[Path, typer.Argument(help="The pipeline's YAML file.")]
BaseProfileOption = Annotated[
    str | None,
    typer.Option(
        "--profile", "-p", help="The Hermes profile to take settings from. Default: the one in use."
    ),
]


@app.command("run")
def run_file(
    file: FileArgument,
    first_step: Annotated[
        str | None, typer.Option("--from", metavar="STEP", help="Start a new run at this step.")
    ] = None,
    profile: BaseProfileOption = None,
    hermes: HermesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a pipeline, or resume it. Exits 0 if it passed, 1 if it failed, and 75 for "try later"."""
    run = run_pipeline(
        file, base_home=resolve_home(profile), hermes=hermes, first_step=first_step, notify=print_notice
    )
    if run is None:
        print_notice("This pipeline is running already. Try later.")
    if as_json:
        print_json(run.model_dump(mode="json", by_alias=True) if run else {"status": "busy"})
    elif run:
        _print_run(run)
    raise typer.Exit({"passed": 0, "failed": 1}.get(run.status if run else "", os.EX_TEMPFAIL))


@app.command("status")
def show_status(
    pipeline: Annotated[str, typer.Argument(help="A pipeline's name or file. Default: all.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Show the last run of each pipeline, step by step."""
    file = Path(pipeline).resolve()
    is_file = file.is_file()
    state_names = (
        [records.find_state_name(load_pipeline(file).name, file)] if is_file else records.list_state_names()
    )
    runs = list(filter(None, map(records.load_current_run, state_names)))
    if pipeline and not is_file:
        names = {run.pipeline for run in runs}
        if pipeline.lower() not in names:
            raise UserError(format_unknown_name_error("pipeline", pipeline, names))
        runs = [run for run in runs if run.pipeline == pipeline.lower()]
    if as_json:
        print_json([run.model_dump(mode="json", by_alias=True) for run in runs])
    elif not runs:
        print("No run yet.")
    else:
        for run in runs:
            _print_run(run)


def _print_run(run: records.PipelineRun) -> None:
    print(f"\n{run.pipeline}: {run.status}, {format_usd(run.total_usd)} (run {run.id})")
    rows = [
        (
            step.name,
            step.status,
            step.attempts,
            format_usd(step.usd) + " + unpriced" * bool(step.unpriced_calls),
        )
        for step in run.steps
    ]
    print_table(("Step", "Status", "Attempts", "Cost"), rows)
    for step in run.steps:
        for tool_call in dict.fromkeys(step.refused):
            print(strip_control_characters(f"{step.name}: refused {tool_call}"))
        if step.reason:
            print(strip_control_characters(f"{step.name}: {step.reason}"))
        if step.status == "failed":
            print(f"The next run starts at the first step. To continue from this one, add --from {step.name}")
    print(strip_control_characters(f"File: {run.file}\nLogs: {run.directory}"))


@app.command("schedule")
def schedule_file(
    file: FileArgument,
    interval: Annotated[
        str | None, typer.Option("--every", metavar="INTERVAL", help="Such as 30m, 6h or 1d.")
    ] = None,
    daily_time: Annotated[
        str | None, typer.Option("--at", metavar="HH:MM", help="Each day at this local time.")
    ] = None,
    manager: Annotated[
        Literal["systemd", "launchd"] | None, typer.Option("--manager", help="Default: this system's.")
    ] = None,
    dry_run: DryRunFlag = False,
    profile: BaseProfileOption = None,
    hermes: HermesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a systemd timer or launchd job for a pipeline, and print the command that starts it."""
    service = build_timer_service(file, resolve_home(profile), hermes, interval, daily_time)
    units = service_units.build_units(service, manager)
    reject_unit_conflict(units)
    if not dry_run:
        units.write()
    if as_json:
        files = {str(path): content for path, content in units.files.items()}
        print_json({"files": files, "written": not dry_run, "start": units.start, "stop": units.stop})
        return
    lines = [f"# {path}\n{content}" if dry_run else f"Wrote {path}" for path, content in units.files.items()]
    lines += [
        f"Start it: {units.start}",
        f"Stop it:  {units.stop}",
        f"A timer has none of your shell's variables. Put exported keys in {service_units.get_keys_path()}",
    ]
    print(strip_control_characters("\n".join(lines)))
