"""The user's quorum checkout, which provides the setup helpers that contain a story's content."""

import os
import re
import shutil
import sys
from pathlib import Path, PurePosixPath

from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.evidence.model import TrialError
from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.sandbox.files import FileEntry, prefix_paths, read_directory
from hermes_superpowers.guest.quorum.helpers import BUILTIN_HELPERS

CHECKOUT_VARIABLE = "QUORUM_REPO_ROOT"
HELPERS_ENTRY_POINT = "src/setup-helpers/cli.ts"
REQUIRED_DIRECTORIES = ("src", "node_modules/zod")
"""The directories that its helpers import from."""


def list_external_helpers(setup: str) -> list[str]:
    """Return the helpers that the script `setup` names and that are not built in."""
    calls = re.findall(r"(?m)^[^#\n]*\bsetup-helpers +run ([\w \t'\"]+)", setup.replace("\\\n", " "))
    return [
        name for call in calls for name in re.findall(r"[A-Za-z]\w*", call) if name not in BUILTIN_HELPERS
    ]


def find_checkout(story_path: Path) -> Path | None:
    """Return the checkout that $QUORUM_REPO_ROOT names, or else the one that contains `story_path`."""
    configured_path = os.environ.get(CHECKOUT_VARIABLE)
    candidates = [Path(configured_path).expanduser().resolve()] if configured_path else story_path.parents
    return next((candidate for candidate in candidates if (candidate / HELPERS_ENTRY_POINT).is_file()), None)


def find_missing_requirement(checkout: Path | None) -> str | None:
    """Describe what prevents the helpers of `checkout` from running, or return None."""
    if checkout is None and (configured_path := os.environ.get(CHECKOUT_VARIABLE)):
        cause = f"{configured_path} is not a quorum checkout: it has no {HELPERS_ENTRY_POINT}"
        return f"{cause}. Set {CHECKOUT_VARIABLE} to yours."
    if checkout is None:
        return f"there is no quorum checkout. Set {CHECKOUT_VARIABLE} to yours."
    if not shutil.which("bun"):
        return "that runs on bun, which is not on PATH. Install it with: npm install --global bun"
    if not all((checkout / directory).is_dir() for directory in REQUIRED_DIRECTORIES):
        return f"its libraries are missing. Run `bun install` in {checkout}."
    return None


def provide_helpers(checkout: Path | None, sandbox: Sandbox, directory: PurePosixPath) -> dict[str, str]:
    """Make the helpers of `checkout` runnable in `sandbox`, and return the variables for `helpers.py`.

    A container receives copies in `directory`. Raise UserError if a requirement is missing.
    """
    if missing := find_missing_requirement(checkout):
        raise UserError(f"setup.sh needs a helper of quorum's own, but {missing}")
    assert checkout
    if sandbox.image is None:
        return {"LAB_BUN": _find_bun(), "LAB_HELPERS": str(checkout / HELPERS_ENTRY_POINT)}
    for name in REQUIRED_DIRECTORIES:
        sandbox.write_files(prefix_paths(f"{directory}/{name}", read_directory(checkout / name)))
    return {"LAB_BUN": _copy_bun(sandbox, directory), "LAB_HELPERS": str(directory / HELPERS_ENTRY_POINT)}


def _find_bun() -> str:
    """The `bun` on PATH may be a version manager's shim, which would not work with another HOME."""
    return processes.check_output(["bun", "--print", "process.execPath"], timeout=60, cwd=Path("/")).strip()


def _copy_bun(sandbox: Sandbox, directory: PurePosixPath) -> str:
    if sandbox.run_command("command -v bun", ".").exit_code == 0:
        return "bun"
    if sys.platform != "linux":
        raise TrialError("quorum's helpers need bun. Give `superpowers eval image` a --base that has it.")
    sandbox.write_files({f"{directory}/bun": FileEntry(Path(_find_bun()).read_bytes(), is_executable=True)})
    return str(directory / "bun")
