"""The base class of adapters. An adapter contains everything that is specific to one kind of agent."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from hermes_superpowers.agents.policy import ACCESS_LEVELS, Action, Policy, exceeds_access, resolve_path
from hermes_superpowers.agents.settings import AgentKind, AgentSettings
from hermes_superpowers.agents.workspace import find_git_root, read_instructions
from hermes_superpowers.claude_code import discovery
from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.redaction import find_secret_values, redact_secrets

NETWORK_VARIABLES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
)
_BASIC_VARIABLE = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LC_[A-Z]+|XDG_[A-Z]+_(HOME|DIRS)"
)


@dataclass(frozen=True)
class LaunchOptions:
    """Everything that is fixed once an agent's process has started."""

    adapter: Adapter
    policy: Policy
    model: str | None = None
    mode: str | None = None
    is_trusted: bool = False
    """Whether the workspace is in `delegation.trusted_projects`."""
    max_usd: float | None = None


@dataclass(frozen=True)
class ProcessSpec:
    """How to start an agent's process."""

    command: list[str]
    environment: dict[str, str]


@dataclass(frozen=True)
class Adapter:
    """One configured agent. The defaults describe an ACP agent; a subclass overrides what differs."""

    name: str
    settings: AgentSettings

    kind: ClassVar[AgentKind]
    wire_protocol: ClassVar[Literal["acp", "stream-json"]] = "acp"
    default_command: ClassVar[tuple[str, ...]] = ()
    install_command: ClassVar[str] = ""
    native_variables: ClassVar[tuple[str, ...]] = ()
    """The variables that the program reads, which it inherits without being named in `pass_env`."""
    instructions_name: ClassVar[str] = "AGENTS.md"
    """The file that `--init` creates."""
    skipped_instruction_names: ClassVar[tuple[str, ...]] = ()
    """The instruction files that the agent skips together with an untrusted project's settings."""
    always_loaded_patterns: ClassVar[tuple[str, ...]] = ()
    """Globs for project settings that can run commands, and that no option of the agent disables."""
    is_restricted: ClassVar[bool] = False
    """Whether this adapter makes the agent request permission for each change below full access."""
    has_sandbox: ClassVar[bool] = False
    """Whether commands that run without a permission request are confined by the operating system."""
    uses_client_methods: ClassVar[bool] = False
    """Whether the agent is offered ACP's file and terminal methods."""
    supports_cost_limit: ClassVar[bool] = False

    def find_program(self) -> str | None:
        """Return the absolute path of the agent's program, or None if it is not installed."""
        return discovery.find_program((self.settings.command or self.default_command)[0])

    def get_command(self) -> list[str]:
        """Return the agent's program and arguments. Raise UserError if it is not installed."""
        name, *arguments = self.settings.command or self.default_command
        if program := self.find_program():
            return [program, *arguments]
        remedy = "Install it" if self.settings.command else f"Install it with `{self.install_command}`"
        raise UserError(
            f"{self.name}: the program {name} was not found. "
            f"{remedy}, or give its path as agents.{self.name}.command in {paths.get_config_path()}."
        )

    def list_configured_variables(self) -> list[str]:
        """Return the names of the variables that the config tells the agent to inherit."""
        return list(filter(None, [*self.settings.pass_env, self.settings.api_key_env]))

    def list_native_variables(self) -> Sequence[str]:
        """Return the names in `native_variables` that apply with these settings."""
        return self.native_variables

    def build_environment(self) -> dict[str, str]:
        """Return the allow-listed variables of this process, updated with the configured `env`."""
        basic_names = filter(_BASIC_VARIABLE.fullmatch, os.environ)
        names = [*basic_names, *NETWORK_VARIABLES, *self.list_native_variables(), *self.settings.pass_env]
        return {**{name: value for name in names if (value := read_variable(name))}, **self.settings.env}

    def redact_text(self, text: str) -> str:
        """Return `text` without the agent's keys and without unpaired surrogates, which JSON can contain."""
        return redact_secrets(text, self._secrets).encode(errors="replace").decode()

    @cached_property
    def _secrets(self) -> list[str]:
        api_key = read_variable(self.settings.api_key_env or "") or ""
        return [*find_secret_values(self.build_environment()), *find_secret_values({"key": api_key})]

    def validate_launch(self, launch: LaunchOptions) -> None:
        """Raise UserError if the agent cannot be made to comply with `launch`."""
        if launch.max_usd and not self.supports_cost_limit:
            raise UserError(f"{self.name} cannot enforce a cost limit (max_usd). Set a timeout instead.")
        if not launch.is_trusted and (path := next(self._find_loaded_settings(launch), None)):
            raise UserError(
                f"{self.name} would load {path}, which can run commands. Use another agent, "
                "or have the user add the project to delegation.trusted_projects."
            )
        if not self.is_restricted:
            self.require_declared_mode(launch)

    def can_run_code(self, path: Path) -> bool:
        """Return True if `path`, which matches `always_loaded_patterns`, may make the agent run code."""
        return True

    def _find_loaded_settings(self, launch: LaunchOptions) -> Iterator[Path]:
        workspace = launch.policy.workspace
        root = find_git_root(workspace) or Path("/")
        for directory in (workspace, *workspace.parents):
            if directory.is_relative_to(root) and directory != resolve_path("~"):
                for pattern in self.always_loaded_patterns:
                    yield from filter(self.can_run_code, directory.glob(pattern))

    def require_declared_mode(self, launch: LaunchOptions) -> None:
        """Raise UserError unless the config declares that the agent asks first in `launch.mode`."""
        access = launch.policy.access
        if access == "full" or self.settings.asks_first:
            return
        levels = [level for level in ACCESS_LEVELS if not exceeds_access(level, access)]
        if launch.mode is None:
            raise UserError(
                f"{access} access cannot be enforced on {self.name}: it may act without asking. Use another "
                f"agent or full access, or declare that it asks with agents.{self.name}.asks_first or "
                f".modes.{access} in the config."
            )
        if launch.mode not in map(self.settings.modes.get, levels):
            raise UserError(
                f"In mode {launch.mode!r} {self.name} may act without asking, so it needs full access. "
                "Leave the mode out."
            )

    def always_asks(self, launch: LaunchOptions) -> bool:
        """Return True if a permission request precedes every change. A trusted project's hooks send none."""
        is_restricted = self.is_restricted and launch.policy.access != "full"
        return (is_restricted or self.settings.asks_first) and not launch.is_trusted

    async def prepare_process(
        self, launch: LaunchOptions, native_id: str | None, stack: AsyncExitStack
    ) -> ProcessSpec:
        """Return how to start the agent for the session `native_id`, or raise UserError.

        `stack` is closed after the process has ended, and so can own temporary files.
        """
        return ProcessSpec(self.get_command(), self.build_environment())

    def list_acceptable_modes(self, launch: LaunchOptions) -> Sequence[str]:
        """Return the modes of which the session must use the first that is offered. Empty for any mode."""
        return [launch.mode] if launch.mode else []

    def list_login_variables(self, method: JsonObject) -> Sequence[str]:
        """Return the variables of which one is enough to log in with the ACP authentication `method`."""
        return [variable["name"] for variable in method.get("vars", [])]

    def get_denial_reason(self, launch: LaunchOptions, action: Action) -> str | None:
        """Return why `action` is denied, or None if it is allowed."""
        return launch.policy.get_denial_reason(action)

    def build_notes(self, launch: LaunchOptions, *, is_new_session: bool) -> list[str]:
        """Return the texts to add to the first prompt of a process: project instructions and its access."""
        notes = []
        if is_new_session and not launch.is_trusted:
            notes.append(read_instructions(launch.policy.workspace, self.skipped_instruction_names))
        # A continued session is told even of full access, since it may have had less.
        if launch.policy.access != "full" or not is_new_session:
            notes.append(launch.policy.describe_access())
        return list(filter(None, notes))


def read_variable(name: str) -> str | None:
    """Return the environment variable `name`, or None if it is unset or empty."""
    value = os.environ.get(name)
    # For a variable that is not set, Hermes gives its MCP servers the unexpanded `${NAME}`.
    return value if value and value != f"${{{name}}}" else None


def parse_json_variable(environment: Mapping[str, str], name: str) -> JsonObject:
    """Return the JSON object in `environment[name]`, or {} if it is unset. Raise UserError if invalid."""
    try:
        return {**json.loads(environment.get(name, "{}"))}
    except (ValueError, TypeError) as error:
        raise UserError(f"{name} is not a JSON object. Correct it, or unset it.") from error
