"""The locations of the command's config, state, cache and bundled files."""

import os
from pathlib import Path

import platformdirs

_APP_NAME = "superpowers"


def _resolve_directory(default: Path, subdirectory: str = "") -> Path:
    home = os.environ.get("SUPERPOWERS_HOME")
    return Path(home).expanduser().absolute() / subdirectory if home else default


def get_config_path() -> Path:
    """Return the path of the command's `config.yaml`."""
    return _resolve_directory(platformdirs.user_config_path(_APP_NAME)) / "config.yaml"


def get_state_directory() -> Path:
    """Return the directory of the ledger, job records, eval runs and pipeline runs."""
    return _resolve_directory(platformdirs.user_state_path(_APP_NAME))


def get_cache_directory() -> Path:
    """Return the directory of files that can be downloaded again, such as the pinned Hermes."""
    return _resolve_directory(platformdirs.user_cache_path(_APP_NAME), "cache")


def get_bundle_directory() -> Path:
    """Return the parent directory of `.hermes-plugin/`, `skills/` and `evals/`, in a wheel or a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundle" if (package / "bundle").is_dir() else package.parents[1]
