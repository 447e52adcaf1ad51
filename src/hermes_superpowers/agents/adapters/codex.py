"""Codex, through `codex-acp`."""

import json
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import override

from hermes_superpowers.agents.adapters import codex_sandbox
from hermes_superpowers.agents.adapters.base import Adapter, LaunchOptions, ProcessSpec, parse_json_variable
from hermes_superpowers.agents.symlinks import describe_linked_instructions
from hermes_superpowers.agents.workspace import list_project_directories, read_instructions
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.guest.mappings import merge_mappings

READ_ONLY_MODE = "read-only"
"""Codex's own mode of this name can read every file, so below full access our sandbox replaces it."""

_KEY_VARIABLES = ("CODEX_API_KEY", "OPENAI_API_KEY")
_FULL_ACCESS_MODES = ("agent-full-access", "full-access")  # the second is the name in Zed's adapter


class CodexAdapter(Adapter):
    """Below full access, Codex runs in a sandbox that can only read the workspace, and asks to leave it."""

    kind = "codex"
    is_restricted = True
    default_command = ("codex-acp",)
    install_command = codex_sandbox.INSTALL_COMMAND
    native_variables = ("CODEX_HOME", *_KEY_VARIABLES)
    # codex-acp starts a project's MCP servers in every mode.
    always_loaded_patterns = (".codex/config.toml", ".codex/hooks.json", ".codex/rules")
    has_sandbox = True

    @override
    def validate_launch(self, launch: LaunchOptions) -> None:
        super().validate_launch(launch)
        workspace = launch.policy.workspace
        directories = [] if launch.is_trusted else list_project_directories(workspace)
        paths = (directory / name for directory in directories for name in codex_sandbox.INSTRUCTION_NAMES)
        if message := describe_linked_instructions(paths, workspace):
            raise UserError(message)
        if not _uses_sandbox(launch):
            self.require_declared_mode(launch)

    @override
    def list_acceptable_modes(self, launch: LaunchOptions) -> Sequence[str]:
        if _uses_sandbox(launch):
            return [codex_sandbox.MODE]
        return super().list_acceptable_modes(launch) or _FULL_ACCESS_MODES

    @override
    def list_login_variables(self, method: JsonObject) -> Sequence[str]:
        return _KEY_VARIABLES if method["id"] == "api-key" else super().list_login_variables(method)

    @override
    def build_notes(self, launch: LaunchOptions, *, is_new_session: bool) -> list[str]:
        # Codex loads instructions through the sandbox, and so misses those above the workspace.
        is_needed = is_new_session and _uses_sandbox(launch)
        parents = list_project_directories(launch.policy.workspace)[1:] if is_needed else []
        notes = (read_instructions(parent, codex_sandbox.INSTRUCTION_NAMES) for parent in reversed(parents))
        return list(dict.fromkeys(filter(None, notes)))

    @override
    async def prepare_process(
        self, launch: LaunchOptions, native_id: str | None, stack: AsyncExitStack
    ) -> ProcessSpec:
        command = self.get_command()
        environment = {**self.build_environment(), "NO_BROWSER": "1", "INITIAL_AGENT_MODE": READ_ONLY_MODE}
        config = parse_json_variable(environment, "CODEX_CONFIG")
        if _uses_sandbox(launch):
            workspace = launch.policy.workspace
            environment.update(await codex_sandbox.prepare_sandbox(command, environment, workspace, stack))
            config = merge_mappings(config, codex_sandbox.SESSION_CONFIG)
        elif native_id:  # the session may have stored our profile, which is not defined in this process
            config.setdefault("default_permissions", ":read-only")
        return ProcessSpec(command, {**environment, "CODEX_CONFIG": json.dumps(config)})


def _uses_sandbox(launch: LaunchOptions) -> bool:
    return launch.policy.access != "full" and launch.mode in (None, READ_ONLY_MODE, codex_sandbox.MODE)
