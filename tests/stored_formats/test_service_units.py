"""The systemd units and launchd jobs that version 1 installed, whose commands must keep working."""

import plistlib
import shlex
import sys
from pathlib import Path

import pytest

from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from support.control import invoke_cli

FIXTURES = Path(__file__).with_name("v1") / "service_units"
TIMER_UNITS = {
    "systemd": ".config/systemd/user/superpowers-pipeline-nightly.service",
    "launchd": "Library/LaunchAgents/superpowers-pipeline-nightly.plist",
}


@pytest.fixture
def read_unit(home, hermes):
    """`read_unit(name)` returns a stored unit with this machine's paths."""
    write_atomic(home / "project/nightly.yaml", "steps: [{name: a, gate: touch ran}]")

    def read_text(name):
        text = (FIXTURES / name).read_text().replace("/home/user", str(home))
        return text.replace("/opt/superpowers/bin/python", sys.executable).replace(
            "/opt/hermes/bin/hermes", str(hermes)
        )

    return read_text


def parse_command(unit_text):
    if unit_text.startswith("<?xml"):
        return plistlib.loads(unit_text.encode())["ProgramArguments"]
    [line] = [line for line in unit_text.splitlines() if line.startswith("ExecStart=")]
    return shlex.split(line.removeprefix("ExecStart=").replace("$$", "$"))


@pytest.mark.parametrize("manager", TIMER_UNITS)
def test_timer_runs_its_pipeline_and_is_replaced_only_for_the_same_file(read_unit, home, hermes, manager):
    unit_text = read_unit(Path(TIMER_UNITS[manager]).name)
    processes.check_output(parse_command(unit_text), timeout=240)
    assert (home / "project/ran").exists()

    write_atomic(home / TIMER_UNITS[manager], unit_text)
    write_atomic(home / "nightly.yaml", "steps: [{name: a, gate: x}]")
    options = ("--hermes", hermes, "--manager", manager, "--every", "1h")
    with pytest.raises(UserError, match="runs another file"):
        invoke_cli("pipeline", "schedule", home / "nightly.yaml", *options)
    assert invoke_cli("pipeline", "schedule", home / "project/nightly.yaml", *options).exit_code == 0


@pytest.mark.parametrize("suffix", ["service", "plist"])
def test_gateway_unit_names_an_existing_command(read_unit, suffix):
    command = parse_command(read_unit(f"superpowers-gateway.{suffix}"))
    assert "gateway serve" in processes.check_output([*command, "--help"], timeout=240)
