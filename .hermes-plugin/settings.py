"""Parses the settings of the user and of a project. An invalid setting is reported and keeps its default."""

import json
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

from .files import ConfigurationError
from .library.skill import PREFIX, truncate_text

CONFIG_KEY = "plugins.entries.superpowers.settings"
MAX_LIST_ITEMS = 1_000
DEFAULT_TEST_TIMEOUT_SECONDS = 120
MAX_TEST_TIMEOUT_SECONDS = 600
"""The limit of Hermes's terminal tool for a foreground command."""
TRUSTED_PROJECT_KEYS = ("verify", "test_command", "test_timeout_seconds")
PROJECT_KEYS = ("mode", "disabled_skills", *TRUSTED_PROJECT_KEYS)

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Mode(StrEnum):
    """How much the plugin does, from most to least."""

    ENFORCE = "enforce"
    ADVISE = "advise"
    MANUAL = "manual"
    OFF = "off"

    @property
    def has_bootstrap(self) -> bool:
        return self in (Mode.ENFORCE, Mode.ADVISE)


class ModeSelection(NamedTuple):
    mode: Mode
    source: str
    """The origin of `mode`, as shown to the user."""


@dataclass(frozen=True)
class Settings:
    """The values of one source. None means unset. The field names are the public keys."""

    mode: Mode | None = None
    platforms: Mapping[str, Mode] = field(default_factory=dict)
    disabled_skills: frozenset[str] = frozenset()
    skill_dirs: tuple[str, ...] = ()
    verify: bool | None = None
    test_command: str | None = None
    test_timeout_seconds: float | None = None


def select_mode(
    user: Settings, platform: str, project_mode: Mode | None = None, is_project_trusted: bool = False
) -> ModeSelection:
    """Return the lowest mode that applies on `platform`.

    `project_mode` can exceed `user.mode` only if `is_project_trusted` is true.
    """
    candidates = []
    if platform in user.platforms:
        candidates.append(ModeSelection(user.platforms[platform], f"the {platform} platform"))
    elif not (project_mode and is_project_trusted):
        candidates.append(
            ModeSelection(user.mode or Mode.ENFORCE, "Hermes's config" if user.mode else "default")
        )
    if project_mode:
        candidates.insert(0, ModeSelection(project_mode, "this project"))
    if platform == "cron" and platform not in user.platforms:
        candidates.append(ModeSelection(Mode.ADVISE, "default for cron"))
    return max(candidates, key=lambda candidate: list(Mode).index(candidate.mode))


def parse_settings(raw: Any, location: str, problems: list[str], keys: Collection[str] = ()) -> Settings:
    """Parse the mapping `raw`. Each error is appended to `problems`, prefixed with `location`.

    If `keys` is not empty, any other key is an error.
    """
    parsers: dict[str, Callable[[Any, str], Any]] = {
        "mode": _parse_mode,
        "platforms": partial(_parse_platform_modes, problems=problems),
        "disabled_skills": _parse_skill_names,
        "skill_dirs": _parse_directories,
        "verify": _parse_boolean,
        "test_command": _parse_command,
        "test_timeout_seconds": _parse_timeout,
    }
    keys = keys or parsers
    if not isinstance(raw, Mapping):
        if raw not in (None, ""):
            problems.append(
                f"{location} is {_describe_value(raw)}. Use a mapping with the keys {', '.join(keys)}."
            )
        return Settings()
    values = {}
    for raw_key, value in raw.items():
        key = str(raw_key).strip().lower().replace("-", "_")
        if key not in keys:
            problems.append(
                f"{location}: unknown setting {_describe_value(raw_key)}. Use: {', '.join(keys)}."
            )
        elif value not in (None, ""):
            try:
                values[key] = parsers[key](value, f"{location}: {key}")
            except ConfigurationError as error:
                problems.append(str(error))
    return Settings(**values)


def parse_user_settings(config: Any, problems: list[str]) -> Settings:
    """Parse the settings under CONFIG_KEY in Hermes's `config`. Errors are appended to `problems`."""
    return parse_settings(_get_nested_value(config, *CONFIG_KEY.split(".")), CONFIG_KEY, problems)


def parse_project_settings(text: str, location: str, problems: list[str]) -> Settings:
    """Parse the `text` of a project's settings.json. Raises ConfigurationError if it is not JSON."""
    try:
        raw = json.loads(text) if text.strip() else None
    except ValueError as error:
        raise ConfigurationError(
            f'{location} is not valid JSON: {error}. Write it as in {{"mode": "advise"}}.'
        ) from error
    except RecursionError as error:
        raise ConfigurationError(f"{location} is nested too deeply. Use at most two levels.") from error
    return parse_settings(raw, location, problems, PROJECT_KEYS)


def list_skills_disabled_in_hermes(config: Any, platform: str) -> frozenset[str]:
    """Return the bare names of the plugin's skills that Hermes's `config` disables on `platform`."""
    names: set[str] = set()
    for keys in (("disabled",), ("platform_disabled", platform)):
        with suppress(ConfigurationError):  # the setting is Hermes's to validate
            names.update(_parse_strings(_get_nested_value(config, "skills", *keys) or [], "skills"))
    return frozenset(name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX))


def _get_nested_value(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _describe_value(value: Any) -> str:
    """Omit the contents of a list or mapping, which YAML aliases can make exponentially large."""
    if isinstance(value, list | Mapping):
        return "a list" if isinstance(value, list) else "a mapping"
    return truncate_text(repr(value), 40)


def _build_error(name: str, value: Any, remedy: str) -> ConfigurationError:
    return ConfigurationError(f"{name} is {_describe_value(value)}. {remedy}")


def _parse_mode(value: Any, name: str) -> Mode:
    text = "off" if value is False else value  # YAML 1.1 parses a bare `off` as false
    if isinstance(text, str) and text.strip().lower() in list(Mode):
        return Mode(text.strip().lower())
    raise _build_error(name, value, f"Use one of: {', '.join(Mode)}.")


def _parse_strings(value: Any, name: str) -> list[str]:
    items = [value] if isinstance(value, str) else value  # `hermes config set` stores a list as one string
    if not isinstance(items, list) or not all(item is None or isinstance(item, str) for item in items):
        raise _build_error(name, value, "Use a list of strings.")
    if len(items) > MAX_LIST_ITEMS:
        raise ConfigurationError(f"{name} has more than {MAX_LIST_ITEMS:,} entries. Shorten it.")
    return [item.strip() for item in items if item and item.strip()]


def _parse_skill_names(value: Any, name: str) -> frozenset[str]:
    words = (word.strip(" []\"'") for item in _parse_strings(value, name) for word in item.lower().split(","))
    return frozenset(word.removeprefix(PREFIX) for word in words if word)


def _parse_directories(value: Any, name: str) -> tuple[str, ...]:
    return tuple(map(os.path.expanduser, _parse_strings(value, name)))


def _parse_platform_modes(value: Any, name: str, problems: list[str]) -> dict[str, Mode]:
    if not isinstance(value, Mapping):
        raise _build_error(name, value, "Give a mode for each platform, as in `telegram: manual`.")
    modes = {}
    for platform, mode in value.items():
        try:
            if mode not in (None, ""):
                modes[str(platform).strip().lower()] = _parse_mode(mode, f"{name}.{platform}")
        except ConfigurationError as error:
            problems.append(str(error))
    return modes


def _parse_boolean(value: Any, name: str) -> bool:
    if isinstance(value, bool | str) and (text := str(value).strip().lower()) in _BOOLEANS:
        return _BOOLEANS[text]
    raise _build_error(name, value, "Use true or false.")


def _parse_command(value: Any, name: str) -> str:
    if isinstance(value, str):
        return value.strip()
    raise _build_error(name, value, 'Use one string, as in "python3 -m pytest".')


def _parse_timeout(value: Any, name: str) -> float:
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if 1 <= float(value) <= MAX_TEST_TIMEOUT_SECONDS:
                return float(value)
    raise _build_error(name, value, f"Use a number from 1 to {MAX_TEST_TIMEOUT_SECONDS}.")
