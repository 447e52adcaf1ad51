"""Units for the user's own service manager: systemd on Linux, launchd on macOS."""

import os
import plistlib
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic

ServiceManager = Literal["systemd", "launchd"]
_INHERITED_VARIABLES = (
    "PATH",
    "SUPERPOWERS_HOME",
    "HERMES_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
)
# Units are world-readable through the manager, so keys stay in a file. launchd cannot read one by itself.
_LOAD_KEYS_SCRIPT = 'set -a; if [ -f "$0" ]; then . "$0"; fi; exec "$@"'


@dataclass(frozen=True)
class IntervalSchedule:
    seconds: int


@dataclass(frozen=True)
class DailySchedule:
    hour: int
    minute: int


def _get_inherited_variables() -> dict[str, str]:
    variables = {name: os.environ[name] for name in _INHERITED_VARIABLES if os.environ.get(name)}
    if "SUPERPOWERS_HOME" in variables:
        variables["SUPERPOWERS_HOME"] = str(paths.get_state_directory())
    return variables


@dataclass(frozen=True)
class Service:
    name: str
    """Such as `superpowers-gateway`."""
    description: str
    arguments: Sequence[str]
    """The arguments of the `superpowers` command."""
    schedule: IntervalSchedule | DailySchedule | None = None
    """None keeps the command running."""
    success_codes: Sequence[int] = ()
    """Exit codes besides 0 that systemd should not show as failures."""
    env: Mapping[str, str] = field(default_factory=_get_inherited_variables)

    @property
    def command(self) -> list[str]:
        program = [sys.executable, "-P", "-m", "hermes_superpowers", *self.arguments]
        return ["/bin/sh", "-c", _LOAD_KEYS_SCRIPT, str(get_keys_path()), *program]


@dataclass(frozen=True)
class UnitFiles:
    files: dict[Path, str]
    start: str
    """The shell command that starts the service, now and at each login."""
    stop: str

    def write(self) -> None:
        paths.get_state_directory().mkdir(parents=True, exist_ok=True)  # for launchd's log
        for path, content in self.files.items():
            write_atomic(path, content, 0o644)


def get_keys_path() -> Path:
    """Return the path of the `NAME=value` file that a shell sources before each service starts."""
    return paths.get_config_path().with_name("keys.env")


def build_units(service: Service, manager: ServiceManager | None = None) -> UnitFiles:
    """Return the unit files of `service` for `manager`, by default this system's, without writing them.

    Raise UserError if the name or a value cannot be represented in a unit.
    """
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}", service.name):
        raise UserError(f"{service.name!r} cannot name a service. Use letters, digits, '.', '_' and '-'.")
    for text in (service.description, *service.command, *service.env.values()):
        if re.search(r"[\x00-\x1f]", text):
            raise UserError(f"{text!r} contains a control character, which is invalid in a unit. Rename it.")
    manager = manager or ("launchd" if sys.platform == "darwin" else "systemd")
    return _build_launchd_units(service) if manager == "launchd" else _build_systemd_units(service)


def _quote_unit_value(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _build_systemd_units(service: Service) -> UnitFiles:
    directory = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    header = ["[Unit]", "Description=" + service.description.replace("%", "%%").rstrip("\\"), ""]
    body = [
        "[Service]",
        "ExecStart=" + " ".join(_quote_unit_value(part).replace("$", "$$") for part in service.command),
        *(f"Environment={_quote_unit_value(f'{name}={value}')}" for name, value in service.env.items()),
        *(f"SuccessExitStatus={code}" for code in service.success_codes),
    ]
    match service.schedule:
        case None:
            restart_settings = [
                "Restart=on-failure",
                "RestartSec=5",
                "",
                "[Install]",
                "WantedBy=default.target",
            ]
            sections = {"service": body + restart_settings}
        case IntervalSchedule(seconds):
            sections = _build_timer_sections(body, "OnActiveSec=1", f"OnUnitActiveSec={seconds}")
        case DailySchedule(hour, minute):
            sections = _build_timer_sections(
                body, f"OnCalendar=*-*-* {hour:02}:{minute:02}:00", "Persistent=true"
            )
    unit = f"{service.name}.{'timer' if service.schedule else 'service'}"
    files = {
        directory / f"{service.name}.{suffix}": "\n".join([*header, *lines, ""])
        for suffix, lines in sections.items()
    }
    return UnitFiles(
        files,
        start=f"systemctl --user daemon-reload && systemctl --user enable --now {unit}",
        stop=f"systemctl --user disable --now {unit}",
    )


def _build_timer_sections(body: list[str], *timer_settings: str) -> dict[str, list[str]]:
    timer = ["[Timer]", *timer_settings, "", "[Install]", "WantedBy=timers.target"]
    return {"service": [*body, "Type=oneshot"], "timer": timer}


def _build_launchd_units(service: Service) -> UnitFiles:
    log = str(paths.get_state_directory() / f"{service.name}.log")
    job: dict[str, object] = {
        "Label": service.name,
        "ProgramArguments": service.command,
        "EnvironmentVariables": dict(service.env),
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    match service.schedule:
        case None:
            job |= {"RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}}
        case IntervalSchedule(seconds):
            job |= {"RunAtLoad": True, "StartInterval": seconds}
        case DailySchedule(hour, minute):
            job |= {"StartCalendarInterval": {"Hour": hour, "Minute": minute}}
    path = Path.home() / "Library/LaunchAgents" / f"{service.name}.plist"
    return UnitFiles(
        {path: plistlib.dumps(job).decode()},
        start=f"launchctl bootstrap gui/{os.getuid()} {shlex.quote(str(path))}",
        stop=f"launchctl bootout gui/{os.getuid()}/{service.name}",
    )
