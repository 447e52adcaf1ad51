"""One version of the config, with the routes and backends that serve it. A reload replaces it whole."""

import asyncio
import logging
from collections.abc import Mapping
from typing import NamedTuple

import aiohttp

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.gateway.accounting import caps
from hermes_superpowers.gateway.accounting.async_ledger import AsyncLedger
from hermes_superpowers.gateway.accounting.balance import BalanceMonitor
from hermes_superpowers.gateway.accounting.ledger import Labels, Limit
from hermes_superpowers.gateway.backends.base import Backend, GatewayError, SubscriptionBackend
from hermes_superpowers.gateway.backends.http import HttpBackend
from hermes_superpowers.gateway.config import GatewayConfig, HttpUpstream, Model
from hermes_superpowers.gateway.server.routes import Route, build_route, build_routes
lazy from hermes_superpowers.gateway.backends.claude.backend import ClaudeBackend

log = logging.getLogger(__name__)
_MAX_MODEL_NAME_CHARS = 200
_MAX_UNLISTED_ROUTES = 1000


class ServerResources(NamedTuple):
    """What every version of the config shares."""

    ledger: AsyncLedger
    session: aiohttp.ClientSession
    provided_backends: Mapping[str, Backend]


class ActiveConfig:
    """Serves `config`, reusing each backend of `previous` whose upstream is unchanged.

    The constructor may load the price table. It raises UserError if `config` can serve no call.
    """

    def __init__(
        self, config: GatewayConfig, resources: ServerResources, previous: ActiveConfig | None = None
    ) -> None:
        self.config = config
        self.backends: dict[str, Backend] = dict(resources.provided_backends)
        self._balances: dict[str, BalanceMonitor] = {}
        self._unlisted_routes: dict[tuple[str, str], Route] = {}
        used_names = self._list_used_upstreams()
        for name in sorted(used_names - self.backends.keys()):
            if (
                previous
                and name in previous.backends
                and previous.config.upstreams[name] == config.upstreams[name]
            ):
                self.backends[name] = previous.backends[name]
                self._balances |= {key: value for key, value in previous._balances.items() if key == name}
            else:
                self._add_backend(name, resources)
        self._check_keys(used_names)
        self._subscription_backends = {
            name: backend
            for name, backend in self.backends.items()
            if isinstance(backend, SubscriptionBackend)
        }
        self.routes = build_routes(config)
        for route in (self.routes[name] for name in config.models):
            if (
                route.http
                and not route.billing.price_source
                and caps.list_limits(config.caps, Labels(route.name))
            ):
                log.warning("%s", route.missing_price_message)

    def _list_used_upstreams(self) -> set[str]:
        known_names = self.config.upstreams.keys() | self.backends.keys()
        for name, model in self.config.models.items():
            if model.upstream not in known_names:
                cause = format_unknown_name_error("upstream", model.upstream, known_names)
                raise UserError(f"models.{name}.upstream: {cause}")
        used_names = {model.upstream for model in self.config.models.values()}
        return used_names | set(filter(self._allows_unlisted_models, self.config.upstreams))

    def _allows_unlisted_models(self, upstream_name: str) -> bool:
        upstream = self.config.upstreams.get(upstream_name)
        return isinstance(upstream, HttpUpstream) and upstream.allow_unlisted_models

    def _add_backend(self, name: str, resources: ServerResources) -> None:
        upstream = self.config.upstreams[name]
        if upstream.kind == "claude-cli":
            self.backends[name] = ClaudeBackend(upstream)
            return
        backend = self.backends[name] = HttpBackend(name, upstream, resources.session)
        if balance := upstream.balance:
            if balance.api_key_env:
                key_settings = {
                    "api_key_env": balance.api_key_env,
                    "api_key_command": None,
                    "api_key_header": "authorization",
                }
                backend = HttpBackend(name, upstream.model_copy(update=key_settings), resources.session)
            self._balances[name] = BalanceMonitor(name, balance, backend, resources.ledger)

    def _check_keys(self, used_names: set[str]) -> None:
        messages = []
        for backend in (self.backends[name] for name in sorted(used_names)):
            try:
                if isinstance(backend, HttpBackend):
                    backend.key_source.read_variable()
            except GatewayError as error:
                messages.append(error.message)
        if messages and len(messages) == len(used_names):
            raise UserError("\n".join(messages))
        for message in messages:
            log.warning("%s", message)

    async def find_route(self, model: str, upstream: str = "") -> Route:
        """Return the route for `model`: a provider's id at `upstream`, if that is set, or a key or alias.

        Raise GatewayError if it is not allowed.
        """
        named_route, allows_unlisted = self.routes.get(model), self._allows_unlisted_models(upstream)
        for candidate in (named_route, *self.routes.values()):
            if candidate and (candidate.model.upstream, candidate.id) == (upstream, model):
                return candidate
        # Where the named upstream can serve any id, a request for it never goes to another provider.
        if named_route and (not allows_unlisted or named_route.model.upstream == upstream):
            return named_route
        if route := self._unlisted_routes.get((upstream, model)):
            return route
        if allows_unlisted and 0 < len(model) <= _MAX_MODEL_NAME_CHARS and model.isprintable():
            route = await asyncio.to_thread(build_route, self.config, model, Model(upstream=upstream))
            if len(self._unlisted_routes) < _MAX_UNLISTED_ROUTES:
                self._unlisted_routes[upstream, model] = route
            return route
        if upstream and upstream not in self.config.upstreams:
            cause = format_unknown_name_error("upstream", upstream, self.config.upstreams)
        else:
            cause = format_unknown_name_error("model", model[:_MAX_MODEL_NAME_CHARS], self.routes)
        message = f"Not on the gateway's allow-list: {cause} (or add it under `models`)"
        raise GatewayError(403, message, kind="superpowers_model")

    async def is_on_subscription(self, route: Route) -> bool:
        """Return True if a subscription covers calls on `route`. Raise GatewayError if that is unknown."""
        backend = self._subscription_backends.get(route.model.upstream)
        return backend is not None and await backend.is_on_subscription(route.id)

    async def list_limits(self, labels: Labels) -> list[Limit]:
        """Return the caps and balance reserves for a call with `labels`. An empty upstream matches all.

        Raise GatewayError if a balance is unknown.
        """
        monitors = [monitor for name, monitor in self._balances.items() if labels.upstream in ("", name)]
        return caps.list_limits(self.config.caps, labels) + [
            await monitor.get_limit() for monitor in monitors
        ]
