"""Locates Claude Code and other agent programs."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from hermes_superpowers.core.errors import UserError

INSTALL_COMMAND = "npm install -g @anthropic-ai/claude-code"

# A service or an MCP server often starts with a minimal PATH.
_INSTALL_DIRECTORIES = (
    "~/.local/bin",
    "~/.claude/local",
    "~/.opencode/bin",
    "~/.npm-global/bin",
    "~/.bun/bin",
    "~/.volta/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
)


def find_program(name: str) -> str | None:
    """Return the absolute path of `name`, searching PATH and then the directories that installers use."""
    directories = [*os.get_exec_path(), *(str(Path(path).expanduser()) for path in _INSTALL_DIRECTORIES)]
    program = shutil.which(Path(name).expanduser(), path=os.pathsep.join(directories))
    return str(Path(program).absolute()) if program else None


def find_claude(configured_command: Sequence[str] = ()) -> list[str]:
    """Return `configured_command`, by default `claude`, with an absolute path. Raise UserError if missing."""
    name, *arguments = configured_command or ["claude"]
    if program := find_program(name):
        return [program, *arguments]
    raise UserError(
        f"Claude Code ({name}) was not found on PATH or in the usual install directories. "
        f"Install it with `{INSTALL_COMMAND}`, or give its path as `command` in config.yaml."
    )
