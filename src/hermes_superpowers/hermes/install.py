"""Finds a Hermes to run, or installs the pinned version with a Python that supports it."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

lazy import uv

from hermes_superpowers.core import paths, processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.locks import lock_file
from hermes_superpowers.guest.offline_home import PINNED_VERSION

PINNED_REQUIREMENT = f"hermes-agent=={PINNED_VERSION}"
PINNED_PYTHON_RANGE = ">=3.11,<3.14"
INSTALL_TIMEOUT_SECONDS = 900


def find_hermes(explicit_path: Path | None = None) -> Path:
    """Return `explicit_path`, or else the `hermes` on PATH. Raise UserError if it is not a program."""
    program = shutil.which(explicit_path.expanduser() if explicit_path else "hermes")
    if program is None:
        cause = f"{explicit_path} is not a program" if explicit_path else "hermes is not on PATH"
        raise UserError(f"{cause}. Give the path of the `hermes` program with --hermes.")
    return Path(program).absolute()


def find_or_install_hermes(explicit_path: Path | None, notify: Callable[[str], None]) -> Path:
    """Return the user's Hermes, or else the pinned one in the cache. `notify` receives progress messages."""
    if explicit_path or shutil.which("hermes"):
        return find_hermes(explicit_path)
    return install_hermes(paths.get_cache_directory() / f"hermes-{PINNED_VERSION}", notify)


def install_hermes(venv: Path, notify: Callable[[str], None], extras: Sequence[str] = ()) -> Path:
    """Install the pinned Hermes with `extras` into `venv`, unless it is there, and return its program.

    uv selects an installed Python in PINNED_PYTHON_RANGE, or downloads one into the cache directory.
    Raise UserError, with the remedies, if either step fails.
    """
    with lock_file(venv.parent / "install.lock", timeout_seconds=2 * INSTALL_TIMEOUT_SECONDS):
        if not ((venv / "installed").exists() and (venv / "bin/python").exists()):
            notify(f"Installing Hermes {PINNED_VERSION} into {venv} (once)")
            _create_venv(venv, notify)
            requirement = f"hermes-agent[{','.join(extras)}]=={PINNED_VERSION}"
            try:
                _run_uv("pip", "install", "--compile-bytecode", "--python", venv, requirement)
            except UserError as error:
                raise UserError(
                    f"Cannot install Hermes {PINNED_VERSION}: {error}\nCheck the network connection, set "
                    "UV_DEFAULT_INDEX if you use a package mirror, or name your own Hermes with --hermes."
                ) from error
            (venv / "installed").touch()
    return venv / "bin/hermes"


def _create_venv(venv: Path, notify: Callable[[str], None]) -> None:
    try:
        python = _run_uv("python", "find", "--system", "--no-project", PINNED_PYTHON_RANGE).strip()
        variables = {}
    except UserError:
        directory = paths.get_cache_directory() / "python"
        notify(f"Hermes {PINNED_VERSION} needs Python 3.11 to 3.13. Downloading it into {directory} (once)")
        python, variables = PINNED_PYTHON_RANGE, {"UV_PYTHON_INSTALL_DIR": str(directory)}
    try:
        _run_uv("venv", "--clear", "--no-project", "--python", python, venv, **variables)
    except UserError as error:
        raise UserError(
            f"Cannot get Python 3.11 to 3.13, which Hermes {PINNED_VERSION} needs: {error}\n"
            "Install one and put it on PATH (with your package manager, `pyenv install 3.13` or "
            "`micromamba create -p DIR python=3.13`), or name your own Hermes with --hermes."
        ) from error


def _run_uv(*arguments: str | Path, **variables: str) -> str:
    command = [uv.find_uv_bin(), "--system-certs", *arguments]
    env = dict(os.environ, **variables)
    # In the root directory, no project's uv settings apply.
    return processes.check_output(command, timeout=INSTALL_TIMEOUT_SECONDS, env=env, cwd=Path("/"))


if __name__ == "__main__":
    try:
        install_hermes(Path(sys.argv[1]).absolute(), print, sys.argv[2:])
    except UserError as install_error:
        sys.exit(f"error: {install_error}")
