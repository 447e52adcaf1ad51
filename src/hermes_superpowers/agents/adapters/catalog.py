"""Selects the adapter of each configured agent."""

from hermes_superpowers.agents.adapters.base import Adapter
from hermes_superpowers.agents.adapters.claude import ClaudeAdapter
from hermes_superpowers.agents.adapters.codex import CodexAdapter
from hermes_superpowers.agents.adapters.generic import GenericAdapter
from hermes_superpowers.agents.adapters.opencode import OpencodeAdapter
from hermes_superpowers.agents.settings import AgentsConfig, AgentSettings
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error

ADAPTER_CLASSES = (GenericAdapter, ClaudeAdapter, CodexAdapter, OpencodeAdapter)


def list_adapters(config: AgentsConfig) -> list[Adapter]:
    """Return an adapter for each configured or built-in agent, whether or not it is installed."""
    classes = {adapter_class.kind: adapter_class for adapter_class in ADAPTER_CLASSES}
    return [
        classes[config.get_kind(name)](name, config.agents.get(name, AgentSettings()))
        for name in config.agent_names
    ]


def list_installed_names(config: AgentsConfig) -> list[str]:
    """Return the names of the agents whose programs are installed."""
    return [adapter.name for adapter in list_adapters(config) if adapter.find_program()]


def find_adapter(config: AgentsConfig, name: str | None) -> Adapter:
    """Return the adapter of the agent `name`, or for None of the default agent. Raise UserError if none."""
    name = name or config.delegation.default_agent
    for adapter in list_adapters(config):
        if adapter.name.lower() == name.lower() if name else adapter.find_program():
            return adapter
    if name:
        raise UserError(format_unknown_name_error("agent", name, config.agent_names))
    commands = filter(None, (adapter_class.install_command for adapter_class in ADAPTER_CLASSES))
    raise UserError(f"No agent is installed. Install one with any of: `{'`, `'.join(commands)}`.")
