"""Finds the settings and instructions that a workspace contains under names that are not protected."""

from contextlib import suppress
from functools import lru_cache
from os.path import expandvars
from pathlib import Path

from hermes_superpowers.agents.policy import PROTECTED_NAMES, resolve_path
from hermes_superpowers.agents.workspace import list_project_directories
from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.service_units import get_keys_path
from hermes_superpowers.hermes.profiles import list_homes
lazy from hermes_superpowers.hermes.config.yaml_text import get_config_value, read_config

_HERMES_SUBDIRECTORIES = ("skills", "plugins", "plugin-data", "memories", "hooks", "cron", "scripts")
_SKILL_DIRECTORY_KEYS = ("skills.external_dirs", "plugins.entries.superpowers.settings.skill_dirs")


def list_protected_paths(workspace: Path) -> tuple[Path, ...]:
    """Return the resolved paths that an agent in `workspace` may change only with full access.

    They are our config and state, Hermes's homes and skill directories, and the targets of protected names
    that are symlinks.
    """
    state_directory = paths.get_state_directory()
    protected = [paths.get_config_path(), get_keys_path(), state_directory / "agents"]
    for home in list_homes():
        protected += [home / name for name in _HERMES_SUBDIRECTORIES]
        with suppress(OSError, UserError):  # Hermes takes no skill directory from an unreadable config either
            protected += _read_skill_directories(home, (home / "config.yaml").stat().st_mtime_ns)
    # A project may be kept below one of these directories, and is then an ordinary workspace.
    homes = map(resolve_path, (state_directory, *list_homes()))
    protected += [home for home in homes if home not in workspace.parents]
    named_paths = (
        parent / name for parent in list_project_directories(workspace) for name in PROTECTED_NAMES
    )
    return tuple(map(resolve_path, [*protected, *filter(Path.is_symlink, named_paths)]))


@lru_cache
def _read_skill_directories(home: Path, _config_mtime_ns: int) -> list[Path]:
    config = read_config(home)
    values = [get_config_value(config, key) or [] for key in _SKILL_DIRECTORY_KEYS]
    entries = [entry for value in values for entry in (value if isinstance(value, list) else [value])]
    return [resolve_path(expandvars(str(entry)), home) for entry in entries]
