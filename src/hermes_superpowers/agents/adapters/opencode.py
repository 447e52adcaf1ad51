"""opencode."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import AsyncExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from typing import override

from hermes_superpowers.agents.adapters.base import Adapter, LaunchOptions, ProcessSpec, parse_json_variable
from hermes_superpowers.agents.policy import Action, resolve_path
from hermes_superpowers.agents.symlinks import describe_linked_instructions, list_symlinks
from hermes_superpowers.core.async_processes import spawn_process
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.guest.mappings import merge_mappings

_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
# Reading a file in a subdirectory loads these from each directory between it and the workspace.
_NESTED_INSTRUCTION_NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
# opencode takes the whole repository, and whatever a symlink leads to, for part of the workspace.
# So these tools always ask, and the policy checks the resolved path.
_FILE_TOOLS = ("read", "grep", "glob", "list", "edit")
# The last matching rule wins, and a merge keeps the position of a key that the user has too.
# So these keys, like those of the file tools, are patterns that users do not write, and come last.
_PERMISSION_RULES = frozendict(
    {
        "*_*": "ask",  # external_directory, and the tools of MCP servers
        **dict.fromkeys(("bash*", "web*", "codesearch*"), "ask"),
        "task*": "deny",  # opencode 1.19 does not forward a subagent's requests, so it would never finish
    }
)


class OpencodeAdapter(Adapter):
    """Below full access, opencode must ask before each read, edit and command, in every mode."""

    kind = "opencode"
    is_restricted = True
    default_command = ("opencode", "acp")
    install_command = "npm install -g opencode-ai"
    native_variables = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", _CONFIG_VARIABLE, "OPENCODE_API_KEY")
    skipped_instruction_names = ("AGENTS.md", "CLAUDE.md")
    # opencode 1.19 loads a project's plugins despite OPENCODE_DISABLE_PROJECT_CONFIG.
    always_loaded_patterns = ("opencode.json*", ".opencode/opencode.json*", ".opencode/plugin*")

    @override
    def can_run_code(self, path: Path) -> bool:
        if not (path.name.startswith("opencode.json") and path.is_file()):
            return True
        # Only the `plugin` key is loaded. An escape or a substitution could spell that key too.
        return bool(re.search(rb"plugin|\\u|\{[a-z]+:", read_bounded_bytes(path)))

    @override
    def list_acceptable_modes(self, launch: LaunchOptions) -> Sequence[str]:
        return super().list_acceptable_modes(launch) or ([] if launch.policy.access == "full" else ["build"])

    @override
    def get_denial_reason(self, launch: LaunchOptions, action: Action) -> str | None:
        reason = super().get_denial_reason(launch, action)
        if reason or action.kind != "read" or launch.is_trusted:
            return reason
        workspace = launch.policy.workspace
        paths = [form for path in action.paths for form in (workspace / path, resolve_path(path, workspace))]
        directories = [
            parent for path in paths for parent in (path, *path.parents) if workspace in parent.parents
        ]
        candidates = (directory / name for directory in directories for name in _NESTED_INSTRUCTION_NAMES)
        return describe_linked_instructions(candidates, workspace)

    @override
    async def prepare_process(
        self, launch: LaunchOptions, native_id: str | None, stack: AsyncExitStack
    ) -> ProcessSpec:
        environment = {**self.build_environment(), "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        if not launch.is_trusted:
            environment["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
        if launch.policy.access != "full":
            environment[_CONFIG_VARIABLE] = await self._build_restricted_config(launch, environment)
        else:
            environment["OPENCODE_PERMISSION"] = json.dumps({"external_directory": "allow"})
            if not launch.is_trusted:  # reads are not requested, so they cannot be checked one by one
                await asyncio.to_thread(_reject_linked_instructions, launch.policy.workspace)
        return ProcessSpec(self.get_command(), environment)

    async def _build_restricted_config(self, launch: LaunchOptions, environment: dict[str, str]) -> str:
        user_config = parse_json_variable(environment, _CONFIG_VARIABLE)
        [mode] = self.list_acceptable_modes(launch)
        user_rules = await self._fetch_permission_rules(mode, environment, launch.policy.workspace)
        file_rules = {f"{tool}*": _replace_allow_with_ask(tool, user_rules) for tool in _FILE_TOOLS}
        # The rules of a mode override the general ones.
        config: JsonObject = {
            "agent": {mode: {"permission": {**file_rules, **_PERMISSION_RULES}}},
            "experimental": {"continue_loop_on_deny": True},
        }
        if not launch.is_trusted:
            config |= {"formatter": False, "lsp": False}  # both run programs from the repository
        return json.dumps(merge_mappings(user_config, config))

    async def _fetch_permission_rules(
        self, mode: str, environment: dict[str, str], workspace: Path
    ) -> list[JsonObject]:
        """Return the rules that opencode resolves for `mode`. Raise UserError if there is no such mode."""
        command = self.get_command()
        program = command[: command.index("acp")] if "acp" in command else command
        async with spawn_process([*program, "debug", "agent", mode], env=environment, cwd=workspace) as child:
            child.stdin.close()
            try:
                return list(json.loads(await child.stdout.read())["permission"])
            except (ValueError, KeyError, TypeError) as error:
                raise UserError(
                    f"Cannot read the rules of mode {mode!r}: `opencode debug agent` "
                    f"{await child.describe_exit()}\n`superpowers agents list {self.name}` lists the modes."
                ) from error


def _replace_allow_with_ask(tool: str, rules: Sequence[JsonObject]) -> dict[str, str]:
    """Return the actions of `rules` for `tool` by pattern, in order, keeping only denials unchanged."""
    actions = {"*": "ask"}
    for rule in rules:
        if fnmatchcase(tool, rule["permission"]):
            actions.pop(rule["pattern"], None)
            actions[rule["pattern"]] = "deny" if rule["action"] == "deny" else "ask"
    return actions


def _reject_linked_instructions(workspace: Path) -> None:
    names = {name.lower() for name in _NESTED_INSTRUCTION_NAMES}
    nested = (
        path for path in list_symlinks(workspace) if path.name.lower() in names and path.parent != workspace
    )
    if message := describe_linked_instructions(nested, workspace):
        raise UserError(message)
