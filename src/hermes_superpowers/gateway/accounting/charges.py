"""The only place that decides what a call can cost, and what it did cost."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.accounting.ledger import Charge, Tokens
from hermes_superpowers.gateway.accounting.prices import PriceSource, PriceVariant
from hermes_superpowers.gateway.accounting.usage_parser import ResponseSummary
from hermes_superpowers.gateway.apis.events import as_object
from hermes_superpowers.gateway.config import Price

_MILLION = 1_000_000
_MAX_RESERVATION_USD = Decimal(1_000_001)  # above any cap, and within SQLite's integers
_MAX_REPORTED_USD = 100_000
_XAI_TICKS_PER_USD = 10**10
_STANDARD_OPTIONS = ("default", "standard", "on_demand", "global", "not_available")


@dataclass(frozen=True)
class BillingRules:
    """How calls to one model are billed."""

    price_source: PriceSource | None
    reported_cost: Literal["provider", "list_price"] | None = None
    """Which reported amount overrides `price_source`: the provider's bill, or Claude Code's list price."""
    allows_subscription: bool = False
    """Only a backend in this process may report that a subscription covered a call."""


@dataclass(frozen=True)
class CallTerms:
    """What is known about the cost of a call before its response."""

    rules: BillingRules
    timestamp: float
    max_tokens: Tokens
    variant: PriceVariant
    uses_long_cache: bool
    is_subscription: bool = False


def apply_options(variant: PriceVariant, options: JsonObject) -> PriceVariant:
    """Return `variant` with the pricing options of a request or response. `auto` leaves the tier as it is."""
    values = {key: options.get(key) for key in PriceVariant._fields}
    return variant._replace(
        **{
            key: "" if value in _STANDARD_OPTIONS else value
            for key, value in values.items()
            if isinstance(value, str) and value != "auto"
        }
    )


def get_cache_rates(price: Price, *, long_cache: bool) -> tuple[Decimal, Decimal]:
    """Return the cache read and write rates of `price`, with their defaults applied."""
    write_rates = (price.cache_write_1h if long_cache else None, price.cache_write, price.input)
    write_rate = next(rate for rate in write_rates if rate is not None)
    return price.input if price.cache_read is None else price.cache_read, write_rate


def compute_token_cost(price: Price, tokens: Tokens, long_cache_write_tokens: int = 0) -> Decimal:
    """Return the USD for `tokens`, of whose cache writes `long_cache_write_tokens` last one hour."""
    read_rate, write_rate = get_cache_rates(price, long_cache=False)
    _, long_write_rate = get_cache_rates(price, long_cache=True)
    return (
        (tokens.prompt - tokens.cache_read - tokens.cache_write) * price.input
        + tokens.cache_read * read_rate
        + (tokens.cache_write - long_cache_write_tokens) * write_rate
        + long_cache_write_tokens * long_write_rate
        + tokens.output * price.output
    ) / _MILLION


def compute_max_charge(terms: CallTerms) -> Charge:
    """Return the most that a call on `terms` can cost: every prompt token at its highest possible rate."""
    if terms.is_subscription:
        return Charge(Decimal(0), basis="subscription")
    if terms.rules.price_source is None:
        return Charge(Decimal(0), basis="unpriced")
    tokens = terms.max_tokens
    price = terms.rules.price_source.get_price(terms.timestamp, tokens.prompt, terms.variant)
    prompt_rate = max(price.input, *get_cache_rates(price, long_cache=terms.uses_long_cache))
    usd = (tokens.prompt * prompt_rate + tokens.output * price.output) / _MILLION
    return Charge(min(usd, _MAX_RESERVATION_USD), basis="estimated")


def compute_charge(terms: CallTerms, response: ResponseSummary) -> Charge | None:
    """Return the charge for a call on `terms` with `response`, or None if the provider did not bill it."""
    tokens = response.tokens
    reported_usd = _read_reported_cost(terms, response)
    if response.has_error and not (response.has_output or tokens.output or reported_usd):
        return None
    if not response.has_final_usage:
        if reported_usd and response.has_ended:
            return _build_charge(terms, response, reported_usd)
        return _estimate_charge(terms, response)
    usd = _compute_list_cost(terms, response, tokens) if reported_usd is None else reported_usd
    return _build_charge(terms, response, usd)


def _build_charge(terms: CallTerms, response: ResponseSummary, usd: Decimal | None) -> Charge:
    if terms.rules.allows_subscription and response.usage.get("subscription") is True:
        return Charge(usd or Decimal(0), response.tokens, "subscription")
    return Charge(Decimal(0), response.tokens, "unpriced") if usd is None else Charge(usd, response.tokens)


def _estimate_charge(terms: CallTerms, response: ResponseSummary) -> Charge:
    """Without final usage, charge the maximum output, and the maximum prompt unless it was counted."""
    charge, tokens = compute_max_charge(terms), response.tokens
    if not (charge.usd and tokens.prompt):
        return charge
    max_tokens = tokens._replace(output=max(tokens.output, terms.max_tokens.output))
    return Charge(_compute_list_cost(terms, response, max_tokens) or charge.usd, tokens, "estimated")


def _compute_list_cost(terms: CallTerms, response: ResponseSummary, tokens: Tokens) -> Decimal | None:
    source = terms.rules.price_source
    if source is None:
        return None
    price = source.get_price(terms.timestamp, tokens.prompt, apply_options(terms.variant, response.options))
    long_writes = response.long_cache_write_tokens
    if long_writes is None:
        long_writes = tokens.cache_write if terms.uses_long_cache else 0
    usd = compute_token_cost(price, tokens, min(long_writes, tokens.cache_write))
    if response.web_search_count:
        usd += response.web_search_count * source.get_search_fee(terms.timestamp)
    return min(usd, _MAX_RESERVATION_USD)


def _read_usd(value: Any, units_per_usd: int = 1) -> Decimal | None:
    is_amount = type(value) in (int, Decimal) and 0 <= value < _MAX_REPORTED_USD * units_per_usd
    return Decimal(value) / units_per_usd if is_amount else None


def _read_reported_cost(terms: CallTerms, response: ResponseSummary) -> Decimal | None:
    usage = response.usage
    if terms.rules.reported_cost is None:
        return None
    if terms.rules.reported_cost == "list_price":
        return _read_usd(usage.get("list_price_usd"))
    usd = _read_usd(usage.get("cost"))
    if usd is None:
        return _read_usd(usage.get("cost_in_usd_ticks"), _XAI_TICKS_PER_USD)
    if usage.get("is_byok") is not True:
        return usd
    # With the user's own key, `cost` is only OpenRouter's fee. The model's provider bills separately.
    upstream_usd = _read_usd(as_object(usage.get("cost_details")).get("upstream_inference_cost"))
    if not upstream_usd and (response.has_output or not response.has_error):
        upstream_usd = _compute_list_cost(terms, response, response.tokens)
    return None if upstream_usd is None else usd + upstream_usd
