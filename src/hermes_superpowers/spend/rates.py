"""Estimates what a token of the prompt cost in a recorded session."""

from typing import NamedTuple

from hermes_superpowers.connections.routing import map_model_names
from hermes_superpowers.core.config import load_config
from hermes_superpowers.gateway.accounting.prices import find_table_price
from hermes_superpowers.gateway.config import GatewayConfig, Price
from hermes_superpowers.hermes.history import SessionUsage


class TokenRates(NamedTuple):
    """USD for one token of each kind."""

    input: float
    output: float
    cache_read: float
    cache_write: float


# The proportions used to split a recorded cost when the model's price is unknown.
TYPICAL_RATIOS = TokenRates(input=1, output=5, cache_read=0.1, cache_write=1.25)


class RateEstimator:
    """Prices tokens from the gateway's config, else Hermes's recorded cost, else the price table."""

    def __init__(self) -> None:
        models = load_config(GatewayConfig).models
        self._configured = {alias: models[name].price for alias, name in map_model_names(models).items()}
        self._listed: dict[tuple[str, str], TokenRates | None] = {}

    def estimate_rates(self, row: SessionUsage) -> TokenRates | None:
        """Return the rates at which the calls of `row` were billed, or None if they are unknown."""
        if price := self._configured.get(row.model):
            return _to_rates(price)
        key = row.model, row.base_url
        if key not in self._listed:
            source = find_table_price(row.model, row.base_url or None)
            self._listed[key] = _to_rates(source.get_price(row.at, 0)) if source else None
        if row.usd is None:
            return self._listed[key]
        ratios = self._listed[key] or TYPICAL_RATIOS
        uncached_tokens = row.prompt_tokens - row.cache_read_tokens - row.cache_write_tokens
        counts = uncached_tokens, row.output_tokens, row.cache_read_tokens, row.cache_write_tokens
        weight = sum(count * ratio for count, ratio in zip(counts, ratios, strict=True))
        return TokenRates(*(ratio * row.usd / weight if weight else 0 for ratio in ratios))


def _to_rates(price: Price) -> TokenRates:
    rates = price.input, price.output, price.cache_read, price.cache_write
    return TokenRates(*(float(price.input if rate is None else rate) / 1e6 for rate in rates))


def compute_token_cost(row: SessionUsage, rates: TokenRates, leading_tokens: float) -> float:
    """Return the average USD per token of the first `leading_tokens` of each prompt of `row`.

    A provider caches the start of a prompt, so cache reads, and then cache writes, go to those tokens first.
    """
    total_tokens = min(leading_tokens * row.calls, row.prompt_tokens)
    if not total_tokens:
        return 0
    # The first call finds them in the cache only if another session put them there.
    reads_in_later_calls = row.prompt_tokens - total_tokens / row.calls
    reusable_share = 1 if row.cache_read_tokens > reads_in_later_calls else 1 - 1 / row.calls
    read_tokens = min(row.cache_read_tokens, total_tokens * reusable_share)
    written_tokens = min(row.cache_write_tokens, total_tokens - read_tokens)
    uncached_tokens = total_tokens - read_tokens - written_tokens
    usd = read_tokens * rates.cache_read + written_tokens * rates.cache_write + uncached_tokens * rates.input
    return usd / total_tokens
