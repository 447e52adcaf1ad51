import os
import plistlib

import pytest

from hermes_superpowers.core import processes, service_units
from hermes_superpowers.core.errors import UserError


@pytest.mark.parametrize(
    ("schedule", "line", "entry"),
    [
        (service_units.IntervalSchedule(900), "OnUnitActiveSec=900", {"StartInterval": 900}),
        (
            service_units.DailySchedule(6, 5),
            "OnCalendar=*-*-* 06:05:00",
            {"StartCalendarInterval": {"Hour": 6, "Minute": 5}},
        ),
    ],
)
def test_schedule_produces_timer(schedule, line, entry):
    job = service_units.Service("job", "A job", ['50% "$x"'], schedule, [75], {"PATH": os.defpath})
    unit, timer = service_units.build_units(job, "systemd").files.values()
    (plist,) = service_units.build_units(job, "launchd").files.values()

    assert r'"50%% \"$$x\""' in unit
    assert {"Type=oneshot", "SuccessExitStatus=75"} <= set(unit.splitlines())
    assert line in timer.splitlines()
    assert plistlib.loads(plist.encode()).items() >= entry.items()


@pytest.mark.parametrize(("name", "argument"), [("../job", "a"), ("job", "a\nUser=other")])
def test_unit_file_injection_is_refused(name, argument):
    with pytest.raises(UserError):
        service_units.build_units(service_units.Service(name, "A job", [argument]), "systemd")


def test_service_does_not_import_from_its_working_directory(tmp_path):
    for name in ("secrets", "typer"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported from the working directory')")
    command = service_units.Service("job", "A job", ["gateway", "--help"]).command
    assert "serve" in processes.check_output(command, cwd=tmp_path, timeout=60)
