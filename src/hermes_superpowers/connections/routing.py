"""Selects the provider settings with which Hermes calls one of the gateway's models.

Hermes keeps, or gets, the name and the address of the real provider, so that it builds the request as it
would for a direct call. The redirect plugin then sends that request to the gateway.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hermes_superpowers.connections.hermes_probe import (
    HermesRoute,
    ProbedRequest,
    ProviderDescription,
    probe_route,
)
from hermes_superpowers.connections.profile_upstreams import list_imported_upstreams, remove_upstreams
from hermes_superpowers.connections.provider_plugins import (
    CLAUDE_PROVIDER,
    PLUGINS_DIRECTORY,
    REDIRECT_PLUGIN,
    build_redirect_files,
)
from hermes_superpowers.connections.side_routes import remove_side_routes
from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.apis import APIS, find_api
from hermes_superpowers.gateway.config import GatewayConfig, HttpUpstream, Model
from hermes_superpowers.hermes.config.change_plan import read_config_without
from hermes_superpowers.hermes.config.edits import ABSENT, apply_settings
from hermes_superpowers.hermes.config.route_keys import ROUTE_KEYS, list_unit_keys
from hermes_superpowers.hermes.config.yaml_text import Config, get_config_value, read_config
from hermes_superpowers.hermes.env_file import list_defined_variables

PLACEHOLDER_KEY = "supplied-by-the-gateway"
SAVED_PROVIDER = "superpowers-upstream"
"""The entry of Hermes's `providers` for an upstream that none of its own providers covers."""

_API_MODES = frozendict(chat="chat_completions", messages="anthropic_messages", responses="codex_responses")


@dataclass(frozen=True)
class Routing:
    """How Hermes reaches one of the gateway's models."""

    settings: dict[str, Any]
    """Values for dotted keys of Hermes's config."""
    upstream_names: dict[str, str]
    """The gateway's upstream for each URL that Hermes may call."""
    variables: dict[str, str]
    """Placeholders for the provider's key, for a Hermes process that is not given the real one."""


def get_main_model(config: Mapping[str, Any]) -> str:
    """Return the name of the main model in Hermes's `config`, or ""."""
    model = config.get("model")
    return str((model.get("default") or model.get("model") if isinstance(model, dict) else model) or "")


def map_model_names(models: Mapping[str, Model]) -> dict[str, str]:
    """Return the key of `models` for each of their keys, aliases and provider's ids."""
    ids = {model.id or key: key for key, model in reversed(list(models.items()))}
    aliases = {alias: key for key, model in models.items() for alias in model.aliases}
    return ids | aliases | {key: key for key in models}


def list_model_names(route: HermesRoute, gateway: GatewayConfig) -> list[str]:
    """Return the names in `gateway` that may stand for the model of `route`, the best match first."""
    http_keys = [
        key
        for key, model in gateway.models.items()
        if isinstance(gateway.upstreams.get(model.upstream), HttpUpstream)
    ]
    names = [route.model, *(http_keys if len(http_keys) == 1 else [])]
    if request := route.request:
        identity = map_upstream_urls(gateway).get(request.url), request.model
        exact_keys = [
            key for key, model in gateway.models.items() if (model.upstream, model.id or key) == identity
        ]
        return [*exact_keys, request.model, *names]
    return names


def select_model(models: Mapping[str, Model], requested: str | None, *current_names: str) -> str:
    """Return the key of `models` for `requested`, else for one of `current_names`, else the only key.

    Raise UserError if there is no such key.
    """
    if not models:
        raise UserError(
            "The gateway, which enforces budgets, has no models. Run `superpowers connect gateway`, "
            f"or add `upstreams` and `models` to {paths.get_config_path()}."
        )
    keys = map_model_names(models)
    if requested and requested not in keys:
        raise UserError(format_unknown_name_error("gateway model", requested, models))
    for name in (requested, *current_names):
        if name in keys:
            return keys[name]
    if len(models) > 1:
        raise UserError(
            f"Hermes's model is not one of the gateway's. Name one as the model: {', '.join(models)}."
        )
    return next(iter(models))


def has_gateway_address(config: Mapping[str, Any]) -> bool:
    """Return True if `model.base_url` in `config` is the gateway itself, as it is for Claude Code."""
    url = get_config_value(config, "model.superpowers_gateway")
    return bool(url) and url == get_config_value(config, "model.base_url")


def is_connected(home: Path) -> bool:
    """Return True if the Hermes in `home` sends its model calls through the gateway."""
    settings_path = home / PLUGINS_DIRECTORY / REDIRECT_PLUGIN / "settings.json"
    return settings_path.exists() or has_gateway_address(read_config(home))


def read_direct_config(home: Path) -> Config:
    """Return the config of `home` without the connections that replaced its provider with the gateway."""
    config, undone_names = read_config(home), list[str]()
    while len(undone_names) < 2 and has_gateway_address(config):
        is_claude = get_config_value(config, "model.provider") == CLAUDE_PROVIDER
        undone_names.append("claude" if is_claude else "gateway")
        config = read_config_without(home, undone_names)
    return config


def check_plugin_isolation(config: Config) -> None:
    """Raise UserError if `config` makes Hermes load the redirect plugin in another process."""
    if str(get_config_value(config, "plugins.isolation")).strip().lower() == "host":
        raise UserError(
            "plugins.isolation is `host` in Hermes's config, so the plugin that sends model calls to the "
            "gateway would have no effect. Remove that setting."
        )


def is_request_served(gateway: GatewayConfig, upstream_name: str | None, request: ProbedRequest) -> bool:
    """Return True if the upstream `upstream_name` of `gateway` accepts the model of `request`."""
    upstream = gateway.upstreams.get(upstream_name or "")
    models = {key: model for key, model in gateway.models.items() if model.upstream == upstream_name}
    return isinstance(upstream, HttpUpstream) and (
        upstream.allow_unlisted_models or request.model in map_model_names(models)
    )


def map_upstream_urls(gateway: GatewayConfig) -> dict[str, str]:
    """Return the name of the first HTTP upstream of `gateway` for each endpoint URL."""
    upstreams = reversed(gateway.upstreams.items())
    return {entry.endpoint_url: name for name, entry in upstreams if isinstance(entry, HttpUpstream)}


def plan_routing(
    route: HermesRoute,
    config: Config,
    gateway: GatewayConfig,
    model_key: str,
    address: GatewayAddress,
    defined_variables: Collection[str],
) -> Routing:
    """Return how a Hermes with `config` and `route` reaches the model `model_key` of `gateway` at `address`.

    `defined_variables` are those that Hermes has a value for.
    """
    model, api_name = gateway.models[model_key], gateway.get_api_name(model_key)
    upstream = gateway.upstreams.get(model.upstream)
    url = upstream.endpoint_url if isinstance(upstream, HttpUpstream) else address.url + APIS["chat"].PATH
    model_name = _get_wire_name(gateway, model_key)
    upstream_names = map_upstream_urls(gateway)
    if isinstance(upstream, HttpUpstream):
        upstream_names[url] = model.upstream
    provider = _find_provider(route, url)
    request, settings = route.request, dict[str, Any]()
    current_provider = route.get_provider(route.provider)
    if (
        not request
        and current_provider
        and current_provider.auth_type != "api_key"
        and _has_endpoint(current_provider, url)
    ):
        raise UserError(
            f"Hermes has no valid login for its provider {route.provider!r}. Send it one message, so that it "
            f"refreshes the login, and try again. {route.error}"
        )
    # An address that Hermes has no provider for may be a relay in front of its current provider.
    is_provider_kept = request is not None and (
        request.url == url
        or (
            isinstance(upstream, HttpUpstream)
            and provider is None
            and find_api(request.url) is APIS[api_name]
            and route.provider != "custom"
            and (request.model == model_name or bool(config.get("provider_routing")))
        )
    )
    if request and is_provider_kept:
        provider = route.provider
        if isinstance(upstream, HttpUpstream):
            upstream_names[request.url] = model.upstream
    else:
        settings = {f"model.{key}": ABSENT for key in (*ROUTE_KEYS, "superpowers_gateway")}
        if provider is None or not set(route.providers[provider].key_variables) & set(defined_variables):
            provider = SAVED_PROVIDER
            base_url = url.removesuffix(APIS[api_name].PATH)
            settings[f"providers.{SAVED_PROVIDER}"] = {
                "base_url": base_url.removesuffix("/v1") if api_name == "messages" else base_url,
                "api_key": PLACEHOLDER_KEY,
                "api_mode": _API_MODES[api_name],
            }
        else:
            settings["model.api_mode"] = _API_MODES[api_name]
        settings["model.provider"] = provider
    if not (request and is_provider_kept and request.model == model_name):
        settings["model.default"] = model_name
        if get_main_model(config) not in (model_name, model_key) or model.context_length:
            settings["model.context_length"] = model.context_length or ABSENT
    settings |= _plan_side_routes(route, config, gateway, model_key, upstream_names, is_provider_kept)
    description = route.get_provider(provider)
    # Hermes chooses the address and the authentication of some providers by the prefix of the key.
    prefix = re.match(r"(?:[a-z]{1,6}\d{0,2}-){1,3}", request.key) if request and is_provider_kept else None
    placeholder = (prefix[0] if prefix else "") + PLACEHOLDER_KEY
    return Routing(
        settings,
        upstream_names,
        dict.fromkeys(description.key_variables[:1] if description else [], placeholder),
    )


def _get_wire_name(gateway: GatewayConfig, model_key: str) -> str:
    """Hermes adapts to a model by its id, so the key is used only where the id would not identify it."""
    model = gateway.models[model_key]
    identities = [(other.upstream, other.id or key) for key, other in gateway.models.items()]
    is_unique = identities.count((model.upstream, model.id or model_key)) == 1
    is_http = isinstance(gateway.upstreams.get(model.upstream), HttpUpstream)
    return model.id if model.id and is_unique and is_http else model_key


def _find_provider(route: HermesRoute, url: str) -> str | None:
    for name, provider in route.providers.items():
        if provider.auth_type == "api_key" and _has_endpoint(provider, url):
            return name
    return None


def _has_endpoint(provider: ProviderDescription, url: str) -> bool:
    base_url = re.escape(provider.base_url.rstrip("/"))
    return bool(re.fullmatch(rf"{base_url}(/chat/completions|/responses|(/v1)?/messages)", url))


def _plan_side_routes(
    route: HermesRoute,
    config: Config,
    gateway: GatewayConfig,
    model_key: str,
    upstream_names: dict[str, str],
    is_provider_kept: bool,
) -> dict[str, Any]:
    upstream_name, api_name = gateway.models[model_key].upstream, gateway.get_api_name(model_key)
    model_names = {
        name: _get_wire_name(gateway, key) if gateway.models[key].upstream == upstream_name else key
        for name, key in map_model_names(gateway.models).items()
        if gateway.get_api_name(key) == api_name
    }
    kept_sections = [
        section
        for section, request in route.side_requests.items()
        if is_provider_kept and is_request_served(gateway, upstream_names.get(request.url), request)
    ]

    def is_fallback_kept(entry: Any) -> bool:
        if not (route.request and is_provider_kept and isinstance(entry, dict)):
            return False
        request = route.request.model_copy(update={"model": entry.get("model")})
        is_main_provider = entry.get("provider") == route.provider != "custom" and not entry.get("base_url")
        return is_main_provider and is_request_served(gateway, upstream_name, request)

    return remove_side_routes(config, model_names, kept_sections, is_fallback_kept)


def copy_model_route(source: Config, target: Config) -> dict[str, Any]:
    """Return the settings that give `target` the main provider and model of `source`."""
    source = (
        source | {"model": {"default": source["model"]}} if isinstance(source.get("model"), str) else source
    )
    values = {key: get_config_value(source, key, ABSENT) for key in list_unit_keys("model")}
    return {key: value for key, value in values.items() if value != get_config_value(target, key, ABSENT)}


class ProfileRouter:
    """Points temporary profiles, derived from `base_home` with `hermes_config`, at models of `gateway`."""

    def __init__(self, hermes: Path, base_home: Path, hermes_config: Config, gateway: GatewayConfig) -> None:
        check_plugin_isolation(hermes_config)
        own_upstreams, other_upstreams = list_imported_upstreams(base_home)
        self._hermes, self._base_home = hermes, base_home
        self._gateway = remove_upstreams(gateway, other_upstreams) if own_upstreams else gateway
        self._current_model = get_main_model(hermes_config)
        self._direct_settings: dict[str, Any] = {}
        if has_gateway_address(hermes_config):
            self._direct_settings = copy_model_route(read_direct_config(base_home), hermes_config)
        self._config = apply_settings(hermes_config, self._direct_settings)

    @cached_property
    def _route(self) -> HermesRoute:
        # A custom endpoint has no provider profile to preserve, and the probe takes seconds.
        if get_config_value(self._config, "model.provider") == "custom":
            return HermesRoute()
        return probe_route(self._hermes, self._base_home, self._config)

    def select_model(self, requested: str | None) -> str:
        """Return the gateway's key for `requested` (default: Hermes's model), or raise UserError."""
        names = [self._current_model]
        if not (requested or self._direct_settings):
            names = (
                [*list_model_names(self._route, self._gateway)[:1], *names] if self._route.request else names
            )
        return select_model(self._gateway.models, requested, *names)

    def route_profile(self, profile_home: Path, address: GatewayAddress, model_key: str) -> Routing:
        """Install the redirect to `address` in `profile_home`, and return the settings for `model_key`."""
        variables = list_defined_variables(self._base_home)
        routing = plan_routing(self._route, self._config, self._gateway, model_key, address, variables)
        for name, source in build_redirect_files(address, routing.upstream_names).items():
            write_atomic(profile_home / name, source.read_bytes() if isinstance(source, Path) else source)
        return Routing(self._direct_settings | routing.settings, routing.upstream_names, routing.variables)
