"""Describes the providers that Hermes calls as upstreams and models of the gateway's config."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hermes_superpowers.connections.hermes_probe import HermesRoute, ProbedRequest
from hermes_superpowers.connections.profile_upstreams import list_imported_upstreams, remove_upstreams
from hermes_superpowers.connections.routing import PLACEHOLDER_KEY, map_upstream_urls
from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.service_units import get_keys_path
from hermes_superpowers.gateway.apis import find_api
from hermes_superpowers.gateway.config import GatewayConfig, HttpUpstream
from hermes_superpowers.gateway.server.routes import build_routes
from hermes_superpowers.hermes.config.edits import ABSENT, apply_settings
from hermes_superpowers.hermes.config.yaml_text import Config, get_config_value
from hermes_superpowers.hermes.env_file import read_env_file

_NO_KEY_VALUES = ("", "no-key-required")
_LOGIN_REMEDIES = frozendict(
    anthropic="Give Hermes an API key, or run `superpowers connect claude` to use Claude Code's login.",
    nous="The gateway can read Hermes's token with api_key_command: see docs/connections.md.",
)


def explain_unsupported_route(route: HermesRoute) -> str | None:
    """Return why the gateway cannot take over the main provider of `route`, or None if it can."""
    provider, name = route.get_provider(route.provider), route.provider
    remedy = "Select a provider that takes an API key with `hermes model`."
    if route.uses_login or (provider and provider.auth_type != "api_key"):
        return (
            f"Hermes's provider {name!r} (model.provider) uses a login or credentials that only Hermes can "
            f"refresh, so the gateway cannot call it. {_LOGIN_REMEDIES.get(name, remedy)}"
        )
    if route.request is None and route.error:
        return f"Hermes cannot call its provider {name!r} (model.provider): {route.error}"
    if route.request is None or find_api(route.request.url) is None:
        if name == "gemini":
            remedy = "Set model.base_url to https://generativelanguage.googleapis.com/v1beta/openai."
        return (
            f"Hermes calls its provider {name!r} (model.provider) through an API other than Chat "
            f"Completions, Messages and Responses, which the gateway cannot meter. {remedy}"
        )
    if not route.request.model:
        return "Hermes has no model (model.default). Select one with `hermes model`."
    return None


def find_unused_name(name: str, used_names: Collection[str]) -> str:
    """Return `name` as a key with no dots, numbered if it is one of `used_names`."""
    base_name = re.sub(r"[^\w-]+", "-", name, flags=re.ASCII).strip("-") or "model"
    candidates = (base_name, *(f"{base_name}-{number}" for number in range(2, len(used_names) + 3)))
    return next(candidate for candidate in candidates if candidate not in used_names)


class GatewayConfigDraft:
    """The gateway's config as the Hermes in `home` sees it, with pending changes."""

    def __init__(self, config: GatewayConfig, home: Path) -> None:
        self.settings: dict[str, Any] = {}
        self.secrets: dict[str, str] = {}
        """The variables that `settings` need in `keys.env`."""
        self.warnings: list[str] = []
        self._home = home
        self._full_config = config
        self._own_upstreams, self._other_upstreams = list_imported_upstreams(home)

    @property
    def config(self) -> GatewayConfig:
        """The config with `settings`, and without the upstreams that have another profile's keys."""
        return remove_upstreams(self._full_config, self._other_upstreams)

    @property
    def has_caps(self) -> bool:
        return bool(self.config.caps.model_dump(exclude_defaults=True).keys() - {"warn_at", "low_at"})

    def has_price(self, model_key: str) -> bool:
        """Return True if the gateway can price calls to `model_key`."""
        return build_routes(self.config)[model_key].billing.price_source is not None

    def update(self, settings: Mapping[str, Any]) -> None:
        """Set the dotted keys of `settings`."""
        self.settings |= settings
        values = apply_settings(self._full_config.model_dump(exclude_unset=True), settings)
        self._full_config = GatewayConfig.model_validate(values)

    def set_price(self, model_key: str, price: Mapping[str, float]) -> None:
        """Set the `price` of `model_key`, and of its entries for the provider's other APIs."""
        config = self.config

        def get_identity(key: str) -> tuple[str, str | None]:
            upstream = config.upstreams.get(config.models[key].upstream)
            if isinstance(upstream, HttpUpstream) and upstream.allow_unlisted_models:
                return config.models[key].id or key, urlsplit(upstream.base_url).netloc
            return key, None

        for key in (key for key in config.models if get_identity(key) == get_identity(model_key)):
            if "." in key:
                raise UserError(f"Set the price of {key!r} in the gateway's config: its key contains a dot.")
            self.update({f"models.{key}.price": dict(price)})

    def import_route(self, route: HermesRoute, hermes_config: Config) -> None:
        """Add the providers and models of `route`. Raise UserError if the main one cannot be served."""
        request = route.request
        if not (request and request.url in map_upstream_urls(self.config)) and (
            reason := explain_unsupported_route(route)
        ):
            raise UserError(reason)
        assert request
        self._import_request(request, route.provider)
        imported_urls = {request.url}
        for section, side_request in route.side_requests.items():
            has_main_key = side_request.key == request.key
            name = (
                route.provider
                if has_main_key
                else str(get_config_value(hermes_config, f"{section}.provider"))
            )
            provider = route.get_provider(name)
            uses_login = (provider and provider.auth_type != "api_key") or (
                name == "anthropic" and side_request.key_header == "authorization"
            )
            is_main_model = has_main_key and side_request.model == request.model
            if (
                uses_login
                or not find_api(side_request.url)
                or (is_main_model and side_request.url == request.url)
            ):
                continue
            is_new_url = side_request.url not in imported_urls
            key = self._import_request(side_request, name if provider else "custom", refresh_key=is_new_url)
            imported_urls.add(side_request.url)
            if self.has_caps and not is_main_model and not self.has_price(key):
                self.warnings.append(
                    f"The price of {side_request.model!r} ({section}) is not known, so its calls are refused "
                    f"until you set models.{key}.price in {paths.get_config_path()}."
                )

    def _import_request(self, request: ProbedRequest, provider_name: str, *, refresh_key: bool = True) -> str:
        """Add the upstream and the model of `request` if they are missing, and return the model's key."""
        api = find_api(request.url)
        assert api
        name = map_upstream_urls(self.config).get(request.url)
        if not name or (refresh_key and name in self._own_upstreams and PLACEHOLDER_KEY not in request.key):
            name = name or self._choose_upstream_name(provider_name, request.url, api.NAME)
            entry = {
                "base_url": request.url.removesuffix(api.PATH),
                "api": api.NAME,
                **self._locate_key(name, request),
                "allow_unlisted_models": True,
            }
            self.update({f"upstreams.{name}.{key}": value for key, value in entry.items()})
        models = self._full_config.models
        for key, model in models.items():
            if (model.upstream, model.id or key) == (name, request.model):
                return key
        used_names = {other for key, model in models.items() for other in (key, *model.aliases)}
        key = find_unused_name(request.model.rpartition("/")[2], used_names)
        self.update({f"models.{key}.upstream": name, f"models.{key}.id": request.model})
        if request.model not in {key, *used_names}:
            self.update({f"models.{key}.aliases": [request.model]})
        return key

    def _choose_upstream_name(self, provider_name: str, url: str, api_name: str) -> str:
        name = (urlsplit(url).hostname or "") if provider_name == "custom" else provider_name
        return find_unused_name(
            f"{name}-{api_name}" if name in self.config.upstreams else name, self._full_config.upstreams
        )

    def _locate_key(self, upstream_name: str, request: ProbedRequest) -> dict[str, Any]:
        """A key in Hermes's `.env` is read from there, so that a new one applies at once."""
        if request.key in _NO_KEY_VALUES:
            return dict.fromkeys(("api_key_env", "env_file", "api_key_header"), ABSENT)
        names = [name for name, value in read_env_file(self._home).items() if value.strip() == request.key]
        if names:
            name, path = names[0], self._home / ".env"
        else:
            name, path = f"SUPERPOWERS_{upstream_name.upper().replace('-', '_')}_API_KEY", get_keys_path()
            self.secrets[name] = request.key
        return {"api_key_env": name, "env_file": str(path), "api_key_header": request.key_header}
