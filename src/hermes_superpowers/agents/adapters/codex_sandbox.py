"""A Codex permission profile under which commands can read only the workspace and the system's programs.

Codex enforces it with bubblewrap on Linux and Seatbelt on macOS. `codex-acp` offers a profile as a mode only
if Codex knows it at startup, so Codex is started through a script that defines it on the command line.
"""

import json
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
lazy import tomllib

import psutil

from hermes_superpowers.agents.policy import resolve_path
from hermes_superpowers.core import paths
from hermes_superpowers.core.async_processes import spawn_process
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes, write_atomic
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.locks import lock_file

INSTALL_COMMAND = "npm install -g @agentclientprotocol/codex-acp"
INSTRUCTION_NAMES = ("AGENTS.override.md", "AGENTS.md")
PROFILE_NAME = "superpowers-workspace"
MODE = f"permission-profile:{PROFILE_NAME}"
SESSION_CONFIG: JsonObject = {
    "approval_policy": "on-request",
    "approvals_reviewer": "user",
    "web_search": "disabled",
    # Commands must not see keys, whether inherited or exported by the user's shell profile.
    "allow_login_shell": False,
    "shell_environment_policy": {"ignore_default_excludes": False},
    "features": {
        "shell_snapshot": False,
        # These act outside the sandbox.
        **dict.fromkeys(("multi_agent", "apps", "plugins", "browser_use", "computer_use"), False),
    },
}

_INITIALIZE_REQUEST = {
    "id": 1,
    "method": "initialize",
    "params": {"clientInfo": {"name": "superpowers", "version": "1"}},
}


async def prepare_sandbox(
    command: Sequence[str], environment: Mapping[str, str], workspace: Path, stack: AsyncExitStack
) -> dict[str, str]:
    """Return the variables that make the `codex-acp` in `command` confine Codex to `workspace`.

    `stack` owns the startup script. Raise UserError if that adapter does not support permission profiles.
    """
    codex_home = resolve_path(environment.get("CODEX_HOME") or "~/.codex")
    executable = await _find_codex_executable(command, environment)
    # Codex runs itself inside the sandbox, and its package also contains ripgrep.
    package = executable.parents[1]
    program_path = package if (package / "codex-package.json").exists() else executable
    readable_paths = [":minimal", program_path, workspace, *_list_shared_git_directories(workspace)]
    # The adapter has already rejected a link that leaves an untrusted project.
    readable_paths += [
        resolve_path(name, workspace) for name in INSTRUCTION_NAMES if (workspace / name).is_file()
    ]
    filesystem = ", ".join(f'{_quote_toml(path)} = "read"' for path in dict.fromkeys(readable_paths))
    servers = ", ".join(
        f"{_quote_toml(name)} = {{enabled = false}}" for name in _list_mcp_servers(codex_home)
    )
    overrides = [
        f"permissions.{PROFILE_NAME}={{filesystem = {{{filesystem}}}}}",
        f'default_permissions="{PROFILE_NAME}"',
        f"mcp_servers={{{servers}}}",
    ]
    codex_command = [str(executable), *(word for override in overrides for word in ("-c", override))]
    directory = paths.get_state_directory() / "agents"  # /tmp may be mounted `noexec`
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    script = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=directory)), "codex")
    write_atomic(script, f'#!/bin/sh\nexec {shlex.join(codex_command)} "$@"\n', 0o700)
    return {"CODEX_PATH": str(script), "INITIAL_AGENT_MODE": MODE, **_hide_command_rules(codex_home)}


async def _find_codex_executable(command: Sequence[str], environment: Mapping[str, str]) -> Path:
    """Start the Codex that `command` uses, wherever it is installed, and return its native executable."""
    async with spawn_process([*command, "cli", "app-server"], env=environment, cwd=Path("/")) as child:
        child.stdin.write(json.dumps(_INITIALIZE_REQUEST).encode() + b"\n")
        if await child.stdout.readline():
            for process in reversed(psutil.Process(child.process.pid).children(recursive=True)):
                with suppress(psutil.Error):
                    if "app-server" in process.cmdline():
                        return Path(process.exe())
        raise UserError(
            "This codex-acp cannot confine Codex to the workspace, so it needs full access. Install the "
            f"current adapter with `{INSTALL_COMMAND}`. (`codex-acp cli` {await child.describe_exit()})"
        )


def _quote_toml(value: object) -> str:
    return json.dumps(str(value), ensure_ascii=False)


def _list_shared_git_directories(workspace: Path) -> list[Path]:
    """Return the repository of a linked worktree, if that repository lists `workspace` as its worktree."""
    with suppress(UserError):
        pointer = read_bounded_bytes(workspace / ".git").decode(errors="replace")
        git_directory = resolve_path(pointer.removeprefix("gitdir:").strip(), workspace)
        back_pointer = read_bounded_bytes(git_directory / "gitdir").decode(errors="replace").strip()
        is_registered = resolve_path(back_pointer, git_directory) == workspace / ".git"
        if (
            is_registered
            and git_directory.parent.name == "worktrees"
            and workspace not in git_directory.parents
        ):
            return [git_directory.parents[1]]
    return []


def _list_mcp_servers(codex_home: Path) -> list[str]:
    path = codex_home / "config.toml"
    try:
        text = read_bounded_bytes(path).decode("utf-8-sig") if path.exists() else ""
        return list(tomllib.loads(text).get("mcp_servers", {}))
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML ({error}). Correct it.") from error


def _hide_command_rules(codex_home: Path) -> dict[str, str]:
    """Return the variables for a Codex home that links to everything in `codex_home` except its `rules`.

    A command that those rules allow runs outside the sandbox without a request, and no option disables them.
    """
    if not any(codex_home.glob("rules/*")):
        return {}
    linked_home = paths.get_state_directory() / "agents/codex-home"
    linked_home.mkdir(mode=0o700, exist_ok=True)
    (codex_home / "sessions").mkdir(exist_ok=True)
    names = {"auth.json", *(path.name for path in codex_home.iterdir() if ".sqlite" not in path.name)}
    with lock_file(linked_home.with_suffix(".lock")):
        for name in names - {"rules", "tmp"}:
            link = linked_home / name
            if link.is_symlink() and link.readlink() != codex_home / name:
                link.unlink()
            with suppress(FileExistsError):
                link.symlink_to(codex_home / name)
    return {"CODEX_HOME": str(linked_home), "CODEX_SQLITE_HOME": str(codex_home)}
