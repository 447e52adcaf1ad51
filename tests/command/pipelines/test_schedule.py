import plistlib
import subprocess

import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from support.control import invoke_cli, invoke_cli_json


def test_timer_command_runs_with_only_its_own_environment(pipeline_file, hermes, home):
    pipeline_file.write_text("steps: [{name: a, gate: echo ran >> log}]")
    schedule = ("pipeline", "schedule", pipeline_file, "--hermes", hermes)

    invoke_cli(*schedule, "--at", "6:30", "--manager", "launchd")
    job = plistlib.loads((home / "Library/LaunchAgents/superpowers-pipeline-nightly-job.plist").read_bytes())
    subprocess.run(
        job["ProgramArguments"], env=job["EnvironmentVariables"] | {"HOME": home}, check=True, timeout=240
    )

    assert pipeline_file.with_name("log").read_text() == "ran\n"
    assert job["StartCalendarInterval"] == {"Hour": 6, "Minute": 30}
    units = "".join(
        invoke_cli_json(*schedule, "--every", "2H", "--manager", "systemd", "--dry-run")["files"].values()
    )
    assert "OnUnitActiveSec=7200" in units
    assert "SuccessExitStatus=75" in units
    assert not (home / ".config").exists()
    other = pipeline_file.with_name("nightly-job.yaml")
    other.write_text(pipeline_file.read_text())
    with pytest.raises(UserError, match="runs another file"):
        invoke_cli("pipeline", "schedule", other, "--hermes", hermes, "--at", "7:00", "--manager", "launchd")
    for options in ([], ["--every", "5s"], ["--at", "25:00"], ["--every", "1h", "--at", "06:00"]):
        with pytest.raises(UserError, match="Give either"):
            invoke_cli(*schedule, *options)


@pytest.mark.parametrize("manager", ["systemd", "launchd"])
@pytest.mark.parametrize("directory_name", ["100% done", "R&D $HOME", 'a "b" <c>'])
def test_timer_of_another_file_is_not_replaced(tmp_path, hermes, manager, directory_name):
    second = tmp_path / directory_name / "nightly.yaml"
    first = tmp_path / "backup" / second.relative_to("/")  # its path ends with the other's
    options = ("--hermes", hermes, "--manager", manager, "--at")
    for path in (first, second):
        write_atomic(path, "steps: [{name: a, gate: x}]")

    assert invoke_cli("pipeline", "schedule", first, *options, "6:00").exit_code == 0
    assert invoke_cli("pipeline", "schedule", first, *options, "7:00").exit_code == 0
    with pytest.raises(UserError, match="runs another file"):
        invoke_cli("pipeline", "schedule", second, *options, "8:00")
