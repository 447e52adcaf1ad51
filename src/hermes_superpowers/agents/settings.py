"""The `agents` and `delegation` keys of config.yaml. The field names are the keys."""

import shlex
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hermes_superpowers.agents.policy import Access, resolve_path, split_commands
from hermes_superpowers.core.config import ConfigSection
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.core.yaml_loader import StrictModel

AgentKind = Literal["acp", "claude", "codex", "opencode"]
BUILT_IN_AGENTS: tuple[AgentKind, ...] = get_args(AgentKind)[1:]


def _validate_directory(path: Path) -> Path:
    if not str(path).startswith(("/", "~")):
        raise ValueError(f"give a path that starts with / or ~, got {str(path)!r}")
    return resolve_path(path)


def _validate_command_prefix(text: str) -> str:
    if [bool(words) for words in split_commands(text)] != [True] or "*" in text:
        raise ValueError("give the first words of one command, such as `npm test`, with no wildcard")
    return text


def _validate_variable_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("give the name of an environment variable, not its value")
    return name


_AS_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_AS_LOWERCASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_AS_WORDS = BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)
Directory = Annotated[Path, AfterValidator(_validate_directory)]
VariableName = Annotated[str, AfterValidator(_validate_variable_name)]
CommandPrefixes = Annotated[tuple[Annotated[str, AfterValidator(_validate_command_prefix)], ...], _AS_LIST]
PositiveNumber = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class AgentSettings(StrictModel):
    protocol: Annotated[AgentKind, _AS_LOWERCASE] = "acp"
    """`acp` for any ACP agent; `claude`, `codex` or `opencode` for a second setup of a built-in one."""
    command: Annotated[tuple[str, ...], _AS_WORDS] = ()
    """The program and its arguments. A built-in agent is found without it."""
    env: dict[str, str] = Field(default_factory=dict)
    """Environment variables to set for the agent."""
    pass_env: Annotated[tuple[VariableName, ...], _AS_LIST] = ()
    """Variables that the agent inherits from your environment, such as a key."""
    model: str | None = None
    """The model for a task that names none."""
    models: dict[str, str] = Field(default_factory=dict)
    """Aliases for models. For Claude Code, `haiku`, `sonnet` and `opus` set its tiers."""
    base_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    """Claude Code only: an Anthropic-compatible endpoint."""
    api_key_env: VariableName | None = None
    """Claude Code only: the variable that contains the key for `base_url`."""
    modes: dict[Access, str] = Field(default_factory=dict)
    """The agent's mode for each access level. You declare that in it, the agent asks before it acts."""
    asks_first: bool = False
    """Declares that the agent asks before each edit and command in every mode, so any level may be used."""


class DelegationSettings(StrictModel):
    default_agent: str | None = None
    """The agent for a task that names none. Default: the first one installed."""
    default_cwd: Directory | None = None
    """The workspace for an MCP call that names none. Default: the Hermes session's directory."""
    roots: Annotated[tuple[Directory, ...], _AS_LIST] = ()
    """Where MCP calls may work. Default: `default_cwd`, or the session's directory, but never your home."""
    max_access: Annotated[Access, _AS_LOWERCASE] = "edit"
    """The highest access level that an MCP call may request."""
    commands: CommandPrefixes = ()
    """Commands allowed with `edit` access, by their first words. Any arguments may follow."""
    read_commands: CommandPrefixes = ()
    """Commands allowed with `read` access too."""
    trusted_projects: Annotated[tuple[Directory, ...], _AS_LIST] = ()
    """Directories whose own agent settings, hooks and MCP servers may run."""
    timeout: PositiveNumber = 1800
    """The timeout in seconds for a task that gives none."""
    max_timeout: PositiveNumber = 86_400
    """The longest timeout in seconds that an MCP call may request."""
    idle_seconds: PositiveNumber = 600
    """How long an agent's process waits for a follow-up. Its session can be continued later too."""
    max_jobs: Annotated[int, Field(ge=1)] = 32
    """The number of jobs that may run at once."""
    keep_days: PositiveNumber = 30
    """How long jobs and sessions are kept."""


class AgentsConfig(ConfigSection):
    agents: dict[str, Annotated[AgentSettings, BeforeValidator(lambda value: value or {})]] = Field(
        default_factory=dict
    )
    """Agents by name. `claude`, `codex` and `opencode` are built in, and an entry adjusts them."""
    delegation: DelegationSettings = Field(default_factory=DelegationSettings)
    """Defaults and limits for delegated tasks."""

    @property
    def agent_names(self) -> list[str]:
        """The configured agents, followed by the other built-in ones."""
        return list(dict.fromkeys([*self.agents, *BUILT_IN_AGENTS]))

    def get_kind(self, name: str) -> AgentKind:
        """Return the kind of adapter that runs the agent `name`."""
        entry = self.agents.get(name, AgentSettings())
        if name == "claude" and "protocol" in entry.model_fields_set:
            return entry.protocol
        # Codex and opencode use ACP, so `protocol: acp` must not replace their adapters with the generic one.
        return name if name in BUILT_IN_AGENTS and entry.protocol == "acp" else entry.protocol

    @model_validator(mode="after")
    def _validate_agents(self) -> Self:
        for name, entry in self.agents.items():
            if self.get_kind(name) == "acp" and not entry.command:
                raise ValueError(f"agents.{name} needs a `command`, such as [my-agent, acp]")
            if self.get_kind(name) != "claude" and (entry.base_url or entry.api_key_env):
                raise ValueError(f"agents.{name}: `base_url` and `api_key_env` need `protocol: claude`")
        if (default := self.delegation.default_agent) not in (None, *self.agent_names):
            raise ValueError(
                "default_agent: " + format_unknown_name_error("agent", default, self.agent_names)
            )
        return self
