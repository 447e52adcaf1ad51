"""The files of the two provider plugins through which Hermes reaches the gateway."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hermes_superpowers import guest
from hermes_superpowers.core import paths
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.claude import on_demand

CLAUDE_PROVIDER = "superpowers-claude"
REDIRECT_PLUGIN = "superpowers-gateway"
PLUGINS_DIRECTORY = "plugins/model-providers"

_GUEST_DIRECTORY = Path(guest.__file__).parent


def build_start_settings(address: GatewayAddress) -> dict[str, Any]:
    """Return the settings with which a provider plugin starts the default gateway at `address`."""
    port = urlsplit(address.url).port
    lock_path = str(paths.get_state_directory() / "claude/gateway.lock")
    # Hermes may run as a service, with other variables than this shell. An empty value is ignored.
    variables = {name: os.environ.get(name, "") for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME")} | {
        "SUPERPOWERS_HOME": str(paths.get_config_path().parent) if os.environ.get("SUPERPOWERS_HOME") else "",
        "HOME": str(Path.home()),
        daemon.TOKEN_VARIABLE: address.token,
    }
    command = [sys.executable, "-E", "-P", "-m", on_demand.__name__, str(port), lock_path]
    return {"port": port, "lock": lock_path, "start": command, "env": variables}


def build_redirect_files(
    address: GatewayAddress,
    upstream_names: Mapping[str, str],
    start_settings: Mapping[str, Any] = frozendict(),
) -> dict[str, str | Path]:
    """Return, by path under a Hermes home, the plugin that sends model calls to the gateway at `address`.

    `upstream_names` has the gateway's upstream for each URL that Hermes may call.
    """
    settings = {
        "url": address.url,
        "token": address.token,
        "upstreams": dict(upstream_names),
        **start_settings,
    }
    return _build_files(REDIRECT_PLUGIN, "gateway_redirect.py", "Sends model calls to the gateway", settings)


def build_claude_files(address: GatewayAddress, model_names: list[str]) -> dict[str, str | Path]:
    """Return, by path under a Hermes home, the provider that serves `model_names` from `address`."""
    profile = {
        "name": CLAUDE_PROVIDER,
        "display_name": "Claude Code (Superpowers)",
        "base_url": address.url,
        "env_vars": [daemon.TOKEN_VARIABLE],
        "fallback_models": model_names,
        "supports_vision": True,
        "supports_health_check": False,
    }
    settings = build_start_settings(address) | {"profile": profile}
    return _build_files(CLAUDE_PROVIDER, "claude_provider.py", "Claude Code as the model", settings)


def _build_files(name: str, module: str, description: str, settings: dict[str, Any]) -> dict[str, str | Path]:
    files: dict[str, str | Path] = {
        "__init__.py": _GUEST_DIRECTORY / module,
        "gateway_starter.py": _GUEST_DIRECTORY / "gateway_starter.py",
        "plugin.yaml": f"name: {name}\nkind: model-provider\nversion: 1.0.0\ndescription: {description}\n",
        "settings.json": json.dumps({"version": 1} | settings, indent=2),
    }
    return {f"{PLUGINS_DIRECTORY}/{name}/{file_name}": source for file_name, source in files.items()}
