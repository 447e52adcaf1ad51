"""Resolves a Hermes profile to its home directory, by the rules that `hermes` follows."""

import os
import re
from pathlib import Path

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error

_PROFILE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def _get_environment_home() -> Path:
    return Path(os.environ.get("HERMES_HOME", "").strip() or "~/.hermes").expanduser().absolute()


def get_root_home() -> Path:
    """Return the default profile's home, which contains the others under `profiles/`."""
    home = _get_environment_home()
    return home.parents[1] if home.parent.name == "profiles" else home


def list_homes() -> list[Path]:
    """Return the homes of all profiles, the default profile's first."""
    return [get_root_home(), *sorted(path for path in get_root_home().glob("profiles/*") if path.is_dir())]


def resolve_home(profile: str | None = None) -> Path:
    """Return the home of `profile`, else HERMES_HOME's profile, else that of `hermes profile use`.

    Raise UserError if the profile does not exist.
    """
    if profile is None:
        if _get_environment_home() != get_root_home():
            return _get_environment_home()
        active_path = get_root_home() / "active_profile"
        profile = active_path.read_text(encoding="utf-8-sig") if active_path.is_file() else ""
    name = profile.strip().lower()
    if name in ("", "default"):
        return get_root_home()
    home = get_root_home() / "profiles" / name
    if not (_PROFILE_NAME.fullmatch(name) and home.is_dir()):
        known_names = ["default", *(path.name for path in list_homes()[1:])]
        raise UserError(format_unknown_name_error("Hermes profile", name, known_names))
    return home
