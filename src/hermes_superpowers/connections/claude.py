"""The change that `superpowers connect claude` makes: Claude Code as an upstream and as Hermes's provider."""

import asyncio
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hermes_superpowers.claude_code import discovery
from hermes_superpowers.connections.provider_plugins import CLAUDE_PROVIDER, build_claude_files
from hermes_superpowers.connections.routing import get_main_model
from hermes_superpowers.connections.side_routes import (
    describe_removed_routes,
    pin_auxiliary_tasks,
    remove_side_routes,
)
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.claude.account import ClaudeAccount, ClaudeModel
from hermes_superpowers.gateway.backends.claude.backend import convert_errors
from hermes_superpowers.gateway.backends.claude.process import start_claude
from hermes_superpowers.gateway.backends.claude.request import ClaudeRequest
from hermes_superpowers.gateway.backends.claude.thinking import delete_all_thinking
from hermes_superpowers.gateway.claude_config import ClaudeUpstream
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.hermes.config.change_plan import ABSENT, Change, get_record_path
from hermes_superpowers.hermes.config.route_keys import ROUTE_KEYS
from hermes_superpowers.hermes.config.yaml_text import Config, get_config_value, read_config
from hermes_superpowers.hermes.profiles import list_homes

_TERMS_NOTICE = (
    "Anthropic's terms limit the use of a subscription in other tools: read "
    "https://code.claude.com/docs/en/legal-and-compliance. An API key works too (--pass-env)."
)


@dataclass(frozen=True)
class ClaudeInstallation:
    """The user's Claude Code, as the gateway would run it."""

    upstream_name: str
    upstream: ClaudeUpstream
    account: ClaudeAccount
    models: dict[str, ClaudeModel]
    """By the gateway's key for each."""


def inspect_claude(
    command: Path | None, pass_env: Sequence[str], ignore_inherited: bool
) -> ClaudeInstallation:
    """Start Claude Code with these upstream settings, and return its login and models. No model is called.

    Raise UserError if it is not installed or not logged in.
    """
    config = load_config(GatewayConfig)
    entries = ((name, entry) for name, entry in config.upstreams.items() if isinstance(entry, ClaudeUpstream))
    name, upstream = next(entries, (_avoid_name_conflict("claude", config.upstreams), ClaudeUpstream()))
    if not all(variable.isidentifier() and variable.isascii() for variable in pass_env):
        raise UserError("--pass-env takes the name of a variable, such as ANTHROPIC_API_KEY, not its value.")
    # Hermes may start the gateway from a service, with another PATH and without this variable.
    directory = os.environ.get("CLAUDE_CONFIG_DIR")
    settings = {
        "command": tuple(discovery.find_claude([str(command)] if command else upstream.command)),
        "env": ({"CLAUDE_CONFIG_DIR": str(Path(directory).absolute())} if directory else {}) | upstream.env,
        "pass_env": tuple(dict.fromkeys([*upstream.pass_env, *pass_env])),
        "ignore_inherited": ignore_inherited or upstream.ignore_inherited,
    }
    upstream = upstream.model_copy(update=settings)
    account, _ = _query_claude(upstream)
    used_names = {alias for entry in config.models.values() for alias in entry.aliases}
    used_names |= {key for key, entry in config.models.items() if entry.upstream != name}
    # A dot would be read as a level of the config.
    models = {
        _avoid_name_conflict(model.name.replace(".", "-"), used_names): model for model in account.models
    }
    return ClaudeInstallation(name, upstream, account, models)


def build_claude_change(claude: ClaudeInstallation, home: Path, requested_model: str | None) -> Change:
    """Return the change that makes `requested_model` of `claude`, by default Sonnet, the model in `home`."""
    config = read_config(home)
    model_key = _select_model(claude, requested_model, config)
    _, context_length = _query_claude(claude.upstream, claude.models[model_key].id)
    address = daemon.get_address()
    settings = {f"model.{key}": ABSENT for key in ROUTE_KEYS} | {
        "model.provider": CLAUDE_PROVIDER,
        "model.default": model_key,
        "model.base_url": address.url,
        "model.api_key": f"${{{daemon.TOKEN_VARIABLE}}}",
        # Hermes sizes its context before its first call, when the gateway may not be running.
        "model.context_length": context_length,
        "model.supports_vision": True,  # otherwise an image is described by a second call
        "model.superpowers_gateway": address.url,
    }
    side_settings = remove_side_routes(config, {key: key for key in claude.models})
    return Change(
        "claude",
        settings=settings | side_settings | _build_aliases(claude, config) | pin_auxiliary_tasks(config),
        own_settings=_build_gateway_settings(claude),
        secrets={daemon.TOKEN_VARIABLE: address.token},
        files=build_claude_files(address, list(claude.models)),
        note=_format_note(claude, side_settings),
    )


def delete_unused_thinking() -> None:
    """Delete the stored thinking, which contains conversation text, unless a profile is still connected."""
    if not any(get_record_path("claude", home).exists() for home in list_homes()):
        delete_all_thinking()


def _avoid_name_conflict(name: str, used_names: Collection[str]) -> str:
    return _avoid_name_conflict(f"{name}-cli", used_names) if name in used_names else name


def _query_claude(upstream: ClaudeUpstream, model_id: str = "") -> tuple[ClaudeAccount, int]:
    """Return the account, and the context length of `model_id` if it is given."""

    async def run_handshake() -> tuple[ClaudeAccount, int]:
        async with start_claude(upstream, ClaudeRequest(model_id) if model_id else None) as claude:
            result = await claude.fetch_account(), await claude.fetch_context_length() if model_id else 0
            await claude.wait_for_exit()
        return result

    try:
        with convert_errors(upstream):
            return asyncio.run(run_handshake())
    except GatewayError as error:
        raise UserError(error.message) from error


def _select_model(claude: ClaudeInstallation, requested: str | None, config: Config) -> str:
    keys = {name: key for key, model in claude.models.items() for name in (model.id, model.name, key)}
    if requested:
        if requested.lower() not in keys:
            raise UserError(format_unknown_name_error("Claude model", requested, claude.models))
        return keys[requested.lower()]
    # A model that is billed in addition to the plan is never selected by default.
    for name in (get_main_model(config), "sonnet", *keys):
        if name in keys and not claude.models[keys[name]].usage_credits:
            return keys[name]
    raise UserError(f"Claude Code lists no model that the login covers. Name one: --model {'|'.join(keys)}")


def _build_aliases(claude: ClaudeInstallation, config: Config) -> dict[str, Any]:
    """Without these, `/model opus` in Hermes 0.19.0 selects another provider, which has its own bill."""
    return {
        f"model_aliases.{key}": {"model": key, "provider": CLAUDE_PROVIDER}
        for key in claude.models
        if not any(
            get_config_value(config, f"{section}.{key}") for section in ("model_aliases", "model.aliases")
        )
    }


def _build_gateway_settings(claude: ClaudeInstallation) -> dict[str, Any]:
    upstream, prefix = claude.upstream, f"upstreams.{claude.upstream_name}"
    # The billing was checked just now. A key in Hermes's own .env must not stop later calls.
    settings: dict[str, Any] = {f"{prefix}.kind": upstream.kind, f"{prefix}.ignore_inherited": True}
    settings[f"{prefix}.command"] = list(upstream.command)
    if upstream.pass_env:
        settings[f"{prefix}.pass_env"] = list(upstream.pass_env)
    if directory := upstream.env.get("CLAUDE_CONFIG_DIR"):
        settings[f"{prefix}.env.CLAUDE_CONFIG_DIR"] = directory
    for key, model in claude.models.items():
        settings |= {f"models.{key}.upstream": claude.upstream_name, f"models.{key}.id": model.id}
    return settings


def _format_note(claude: ClaudeInstallation, side_settings: dict[str, Any]) -> str:
    lines = [
        *describe_removed_routes(side_settings),
        "Restart Hermes. It starts the gateway whenever a call needs it.",
    ]
    if names := ", ".join(claude.upstream.pass_env):
        lines.append(f"Whatever starts the gateway needs {names} set: in the shell, or in Hermes's .env.")
    return "\n".join([*lines, *([_TERMS_NOTICE] if claude.account.is_subscription else [])])
