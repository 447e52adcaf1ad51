"""The change to Hermes's config that makes it start our MCP server."""

import os
import sys
from pathlib import Path

from hermes_superpowers.agents.adapters.base import NETWORK_VARIABLES
from hermes_superpowers.agents.adapters.catalog import list_adapters
from hermes_superpowers.agents.settings import AgentsConfig
from hermes_superpowers.core import paths
from hermes_superpowers.hermes.config.change_plan import Change
from hermes_superpowers.hermes.config.yaml_text import get_config_value, read_config

_DISCOVERY_TIMEOUT_SECONDS = 10
_SHUTDOWN_MARGIN_SECONDS = 120


def build_mcp_change(home: Path, config: AgentsConfig) -> Change:
    """Return the change that registers the delegation tools with the Hermes in `home`."""
    adapters = list_adapters(config)
    installed = [adapter for adapter in adapters if adapter.find_program()]
    # Hermes gives a server only the variables that its entry names. An agent's native key is named only if
    # this shell has it, because Hermes's own ANTHROPIC_API_KEY would replace the user's Claude login.
    native_names = [name for adapter in installed for name in adapter.list_native_variables()]
    configured_names = [name for adapter in adapters for name in adapter.list_configured_variables()]
    names = [*filter(os.environ.get, [*NETWORK_VARIABLES, *native_names]), *configured_names]
    variables = {name: f"${{{name}}}" for name in names} | {"HERMES_HOME": str(home)}
    if os.environ.get("SUPERPOWERS_HOME"):
        variables["SUPERPOWERS_HOME"] = str(paths.get_config_path().parent)
    entry = {
        "command": sys.executable,
        "args": ["-P", "-m", "hermes_superpowers", "mcp"],
        # Longer than any job, so that our timeout, which ends the agent, always expires before Hermes's.
        "timeout": int(config.delegation.max_timeout) + _SHUTDOWN_MARGIN_SECONDS,
        **{f"env.{name}": value for name, value in variables.items()},
    }
    settings = {f"mcp_servers.superpowers.{key}": value for key, value in entry.items()}
    # By default Hermes waits 1.5 s for a server, which is about the import time of the MCP SDK.
    discovery_timeout = get_config_value(read_config(home), "mcp_discovery_timeout")
    if not isinstance(discovery_timeout, int | float) or discovery_timeout < _DISCOVERY_TIMEOUT_SECONDS:
        settings["mcp_discovery_timeout"] = _DISCOVERY_TIMEOUT_SECONDS
    agent_list = ", ".join(adapter.name for adapter in installed) or "none is installed yet"
    roots = ", ".join(map(str, config.delegation.roots)) or "the project that Hermes is started in"
    return Change(
        "agents",
        settings=settings,
        note=f"Restart Hermes. Agents: {agent_list}. They get up to {config.delegation.max_access} access, "
        f"in {roots}. To change that, see `delegation` in {paths.get_config_path()}.",
    )
