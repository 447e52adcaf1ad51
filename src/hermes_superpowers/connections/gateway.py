"""The change that `superpowers connect gateway` makes: a gateway config, caps, and the redirect in Hermes."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hermes_superpowers.connections import routing
from hermes_superpowers.connections.gateway_options import GatewayOptions
from hermes_superpowers.connections.hermes_probe import HermesRoute
from hermes_superpowers.connections.provider_plugins import (
    CLAUDE_PROVIDER,
    build_redirect_files,
    build_start_settings,
)
from hermes_superpowers.connections.side_routes import describe_removed_routes
from hermes_superpowers.connections.upstream_import import GatewayConfigDraft
from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.money import format_usd
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.config import GatewayConfig, HttpUpstream
from hermes_superpowers.gateway.server.routes import build_routes
from hermes_superpowers.hermes.config.change_plan import Change
from hermes_superpowers.hermes.config.yaml_text import (
    Config,
    get_config_value,
    parse_config,
    read_config,
    read_text,
)
from hermes_superpowers.hermes.env_file import list_defined_variables

_CAP_PERIODS = frozendict(daily_usd="a day", monthly_usd="a month", total_usd="in all")


def build_gateway_change(
    home: Path, options: GatewayOptions, probe: Callable[[Config], HermesRoute]
) -> Change:
    """Return the change that sends every model call of the Hermes in `home` through the gateway.

    `probe` returns Hermes's route for a config. Raise UserError if the gateway cannot serve or price it.
    """
    current_config, direct_config = read_config(home), routing.read_direct_config(home)
    current_model, defined_variables = routing.get_main_model(current_config), list_defined_variables(home)
    routing.check_plugin_isolation(current_config)
    if "HERMES_SAFE_MODE" in defined_variables:
        raise UserError(
            f"HERMES_SAFE_MODE turns off the plugin that applies caps. Unset it, also in {home}/.env."
        )
    is_on_claude = get_config_value(current_config, "model.provider") == CLAUDE_PROVIDER
    has_old_connection = routing.has_gateway_address(current_config) and not is_on_claude
    # Claude Code stays the model. The provider beneath it is connected for when `connect claude` is undone.
    stays_on_claude = is_on_claude and not options.model

    draft = GatewayConfigDraft(load_config(GatewayConfig), home)
    draft.update({f"caps.{name}": usd for name, usd in options.caps.items()})
    address, route = daemon.get_address(), probe(direct_config)
    requested_model = options.model or (current_model if has_old_connection else None)
    try:
        candidate = copy.deepcopy(draft)
        model_key = _configure_model(candidate, route, direct_config, requested_model, options)
        planned = routing.plan_routing(
            route, direct_config, candidate.config, model_key, address, defined_variables
        )
    except UserError as error:
        if not stays_on_claude:
            raise
        planned = routing.Routing({}, routing.map_upstream_urls(draft.config), {})
        draft.warnings.append(f"If you undo `connect claude`, Hermes's previous provider is blocked. {error}")
    else:
        draft = candidate
    settings = planned.settings
    if stays_on_claude:
        model_key = routing.select_model(draft.config.models, None, current_model)
    elif is_on_claude:
        settings = routing.copy_model_route(direct_config, current_config) | settings
    return Change(
        "gateway",
        settings=settings,
        own_settings=({} if stays_on_claude else _list_required_settings(draft.config, model_key))
        | draft.settings,
        own_secrets=draft.secrets,
        files=build_redirect_files(address, planned.upstream_names, build_start_settings(address)),
        note=_format_note(draft, model_key, planned.settings),
        replaces_previous=has_old_connection,
        beneath="claude" if stays_on_claude else None,
    )


def _configure_model(
    draft: GatewayConfigDraft,
    route: HermesRoute,
    config: Config,
    requested: str | None,
    options: GatewayOptions,
) -> str:
    """Add Hermes's provider to `draft`, unless the user wrote an allow-list, and return the model's key."""
    upstreams = (draft.config.upstreams.get(model.upstream) for model in draft.config.models.values())
    has_allow_list = any(
        isinstance(entry, HttpUpstream) and not entry.allow_unlisted_models for entry in upstreams
    )
    is_on_gateway = route.request is not None and route.request.url.startswith(daemon.get_address().url)
    if not (has_allow_list or is_on_gateway or requested in routing.map_model_names(draft.config.models)):
        draft.import_route(route, config)
    model_key = routing.select_model(
        draft.config.models, requested, *routing.list_model_names(route, draft.config)
    )
    if options.price:
        draft.set_price(model_key, options.price)
    model, request = draft.config.models[model_key], route.request
    if draft.has_caps and isinstance(draft.config.upstreams.get(model.upstream), HttpUpstream):
        if not draft.has_price(model_key):
            raise UserError(
                f"The price of {model.id or model_key!r} is not known, and a cap needs it. Run `superpowers "
                "connect gateway` with --price INPUT,OUTPUT[,CACHE_READ], in USD per million tokens."
            )
        if request and request.provider_tools and request.model == (model.id or model_key):
            raise UserError(
                f"Hermes lets the provider {route.provider!r} run {', '.join(request.provider_tools)} "
                "itself, at a cost that no cap can bound. Run `hermes tools disable web`, then try again."
            )
    return model_key


def _list_required_settings(config: GatewayConfig, model_key: str) -> dict[str, Any]:
    """Recording the current values keeps a Claude Code model when `connect claude` is undone."""
    upstream_name, path = config.models[model_key].upstream, paths.get_config_path()
    if isinstance(config.upstreams.get(upstream_name), HttpUpstream):
        return {}
    current = parse_config(read_text(path), path)
    return {
        f"{section}.{name}.{key}": value
        for section, name in (("upstreams", upstream_name), ("models", model_key))
        for key, value in (get_config_value(current, f"{section}.{name}") or {}).items()
        if not isinstance(value, dict)
    }


def _format_note(draft: GatewayConfigDraft, model_key: str, settings: dict[str, Any]) -> str:
    caps = [
        f"{format_usd(usd)} {period}"
        for name, period in _CAP_PERIODS.items()
        if (usd := getattr(draft.config.caps, name)) is not None
    ]
    lines = [f"Caps: {', '.join(caps)}."] if caps else []
    if not draft.has_caps:
        lines.append("Calls are metered, but no cap is set. To set one, add --daily-usd or --monthly-usd.")
    elif build_routes(draft.config)[model_key].is_free:
        lines.append(f"Model {model_key} is free, so no cap applies to it. If it has a price, add --price.")
    lines += [*draft.warnings, *describe_removed_routes(settings)]
    return "\n".join([*lines, "Restart Hermes. It starts the gateway whenever a call needs it."])
