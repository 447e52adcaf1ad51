"""The timer that runs a pipeline."""

import re
from pathlib import Path

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.service_units import DailySchedule, IntervalSchedule, Service, UnitFiles
from hermes_superpowers.hermes.install import find_hermes
from hermes_superpowers.hermes.profiles import get_root_home
from hermes_superpowers.pipelines.definition import load_pipeline
from hermes_superpowers.pipelines.metering import create_meter
from hermes_superpowers.pipelines.outcomes import TRY_LATER
from hermes_superpowers.pipelines.profile import PipelineProfile
from hermes_superpowers.pipelines.records import find_state_name
from hermes_superpowers.spend.periods import parse_duration

# The argument after `pipeline run`, still escaped, in a systemd unit or a property list.
_FILE_ARGUMENT = re.compile(
    r'"pipeline" "run" "((?:\\.|[^"\\])*)"'
    r"|<string>pipeline</string>\s*<string>run</string>\s*<string>([^<]*)<"
)


def build_timer_service(
    file: Path, base_home: Path, hermes: Path | None, interval: str | None, daily_time: str | None
) -> Service:
    """Return the service that runs `file` every `interval` or at `daily_time`, based on `base_home`.

    Raise UserError if the schedule is invalid, or if the pipeline could not start.
    """
    pipeline, program, schedule = (
        load_pipeline(file),
        find_hermes(hermes),
        _parse_schedule(interval, daily_time),
    )
    profile = PipelineProfile(pipeline, find_state_name(pipeline.name, file.resolve()), base_home)
    create_meter(pipeline, profile, program)  # report an unknown model now, and not at the first tick
    profile_name = "default" if base_home == get_root_home() else base_home.name
    return Service(
        f"superpowers-pipeline-{pipeline.name}",
        f"Superpowers pipeline {pipeline.name} (approvals: {pipeline.approvals})",
        ["pipeline", "run", str(file.resolve()), "--hermes", str(program), "--profile", profile_name],
        schedule=schedule,
        success_codes=[TRY_LATER],
    )


def reject_unit_conflict(units: UnitFiles) -> None:
    """Raise UserError if writing `units` would replace a unit that runs another pipeline file."""
    for path, content in units.files.items():
        existing_content = path.read_text(encoding="utf-8", errors="replace") if path.exists() else content
        if _FILE_ARGUMENT.findall(existing_content) != _FILE_ARGUMENT.findall(content):
            raise UserError(
                f"{path} runs another file. Give this pipeline its own `name`, or delete that unit."
            )


def _parse_schedule(interval: str | None, daily_time: str | None) -> IntervalSchedule | DailySchedule:
    if (
        interval
        and not daily_time
        and (duration := parse_duration(interval))
        and duration.total_seconds() >= 60
    ):
        return IntervalSchedule(int(duration.total_seconds()))
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", (daily_time or "").strip())
    if match and not interval:
        return DailySchedule(int(match[1]), int(match[2]))
    raise UserError("Give either --every with a minute or more, as in 30m, 6h or 1d, or --at, as in 06:30.")
