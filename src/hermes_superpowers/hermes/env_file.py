"""Reads the `.env` file of a Hermes home."""

import io
import os
from pathlib import Path

from dotenv import dotenv_values

from hermes_superpowers.core.files import read_bounded_bytes


def read_env_file(home: Path) -> dict[str, str]:
    """Return the variables that `.env` in the Hermes home `home` assigns."""
    path = home / ".env"
    text = read_bounded_bytes(path).decode("utf-8-sig", errors="replace") if path.exists() else ""
    return {
        name: value for name, value in dotenv_values(stream=io.StringIO(text)).items() if value is not None
    }


def list_defined_variables(home: Path) -> set[str]:
    """Return the variables that are not empty for a Hermes that this process starts in `home`."""
    return {name for name, value in {**os.environ, **read_env_file(home)}.items() if value}
