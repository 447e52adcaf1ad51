"""The allow-list, with the defaults of each entry resolved from its provider and model."""

import json
import re
import time
from dataclasses import dataclass

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.accounting import charges, prices
from hermes_superpowers.gateway.accounting.charges import BillingRules
from hermes_superpowers.gateway.backends.hosts import is_in_domain, is_local_url
from hermes_superpowers.gateway.config import GatewayConfig, HttpUpstream, Model, Price

LONG_CACHE_PATTERN = re.compile(rb'"ttl"\s*:\s*"1h"')
UNBOUNDED_REASONING_TOKENS = 128_000
_COST_REPORTING_DOMAINS = ("openrouter.ai", "x.ai")
# These have no public weights, so a local server that offers one is a proxy for a paid provider.
_PROPRIETARY_MODEL = re.compile(r"(^|/)(claude|gemini|grok|gpt-[3-9]|o\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Route:
    """One model that clients may call. `name` is its key in the ledger, and `id` the provider's name."""

    name: str
    id: str
    model: Model
    billing: BillingRules
    http: HttpUpstream | None
    """None for a backend in this process."""
    always_uses_long_cache: bool

    @property
    def base_url(self) -> str:
        return self.http.base_url if self.http else ""

    @property
    def current_price(self) -> Price | None:
        source = self.billing.price_source
        return source.get_price(time.time(), 0) if source else None

    @property
    def missing_price_message(self) -> str:
        setting = f"models.{self.name}.price: {{input: ..., output: ...}} (USD for a million tokens)"
        return f"Model {self.name!r} has no known price, which a cap requires. Add {setting} to the config."

    @property
    def is_free(self) -> bool:
        """No cap applies to a free model."""
        source = self.billing.price_source
        return isinstance(source, prices.FixedPrice) and not any(rate for _, rate in source.price)

    @property
    def has_unbounded_reasoning(self) -> bool:
        """The provider bills reasoning that the output limit does not bound."""
        model_id = self.id.lower()
        is_affected = "grok" in model_id or is_in_domain(self.base_url, "x.ai", "aliyuncs.com")
        return is_affected and "non-reasoning" not in model_id

    def build_list_entry(self, name: str) -> JsonObject:
        """Return this route's item in `GET /v1/models`, under its key or alias `name`."""
        source, price = self.billing.price_source, self.current_price
        optional_fields = {
            "context_length": self.model.context_length or (source and source.context_length),
            "max_completion_tokens": self.model.max_output_tokens,
            "pricing": price and self._format_token_prices(price),
        }
        entry = {"id": name, "object": "model", "created": 0, "owned_by": self.model.upstream}
        return entry | {key: value for key, value in optional_fields.items() if value}

    def _format_token_prices(self, price: Price) -> dict[str, str]:
        """Hermes shows no cost if a rate that a call needs is missing."""
        read, write = charges.get_cache_rates(price, long_cache=self.always_uses_long_cache)
        rates = {"prompt": price.input, "completion": price.output, "cache_read": read, "cache_write": write}
        return {name: f"{(rate / 1_000_000).normalize():f}" for name, rate in rates.items()}


def _find_price_source(model: Model, model_id: str, http: HttpUpstream | None) -> prices.PriceSource | None:
    if model.price:
        return prices.FixedPrice(model.price)
    if http is None:
        return prices.find_table_price(model_id, None)
    is_local = http.local
    if is_local is None:
        is_paid = http.trust_cost or http.balance or _PROPRIETARY_MODEL.search(model_id)
        is_local = is_local_url(http.base_url) and not is_paid
    if is_local:
        return prices.FixedPrice(prices.FREE, "local server")
    return prices.find_table_price(model_id, http.base_url)


def build_route(config: GatewayConfig, name: str, model: Model) -> Route:
    """Return the route for the entry `model` under the key `name`. It may load the price table."""
    upstream = config.upstreams.get(model.upstream)
    http = upstream if isinstance(upstream, HttpUpstream) else None
    model_id = model.id or name
    price_source = _find_price_source(model, model_id, http)
    if http is None:
        billing = BillingRules(price_source, None if model.price else "list_price", allows_subscription=True)
    else:
        is_trusted = (
            is_in_domain(http.base_url, *_COST_REPORTING_DOMAINS)
            if http.trust_cost is None
            else http.trust_cost
        )
        billing = BillingRules(price_source, "provider" if is_trusted else None)
    is_claude_code = upstream is not None and http is None
    uses_long_cache = is_claude_code or bool(LONG_CACHE_PATTERN.search(json.dumps(model.extra_body).encode()))
    return Route(name, model_id, model, billing, http, uses_long_cache)


def build_routes(config: GatewayConfig) -> dict[str, Route]:
    """Return the route for each key and alias of `config.models`."""
    routes: dict[str, Route] = {}
    for name, model in config.models.items():
        routes |= dict.fromkeys([name, *model.aliases], build_route(config, name, model))
    return routes
