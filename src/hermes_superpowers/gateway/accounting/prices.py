"""Token prices: from the config, or from the table that is bundled with genai-prices."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import NamedTuple, Protocol

lazy from genai_prices.data_snapshot import get_snapshot  # 0.4 s, so only if a model has no `price`
lazy from genai_prices.types import ModelInfo, calc_unit_price

from hermes_superpowers.gateway.config import Price

FREE = Price(input=Decimal(0), output=Decimal(0))
_WEB_SEARCH_USD = Decimal("0.01")  # at both Anthropic and OpenAI
_TABLE_KEYS = frozendict({name: f"{name}_mtok" for name in Price.model_fields})
# A model with one of these bills for more than the tokens that a reservation can count.
_OTHER_FEES = ("requests_kcount", "output_reasoning_mtok", "output_citation_mtok")
# OpenRouter adds a fee for each search, and a tag such as Ollama's `:8b` is not the maker's hosted model.
_OTHER_PRODUCT = re.compile(r":(online|latest|[\d.]+b)")
# These choose among OpenRouter's providers of the same model.
_ROUTING_SUFFIX = re.compile(r":(nitro|floor|exacto)(?=:|$)")
# For a price with no rates of its own for a tier: the highest premium that any provider charges for it.
_TIER_MULTIPLIERS = frozendict(priority=Decimal("2.5"), fast=Decimal("2.5"), ultrafast=Decimal(6))
_FAST_MODE_MULTIPLIER = Decimal(6)
_US_INFERENCE_MULTIPLIER = Decimal("1.1")


class PriceVariant(NamedTuple):
    """The options of a call that change its rates. Each is empty for the standard rates."""

    service_tier: str = ""
    speed: str = ""
    """Anthropic's fast mode."""
    inference_geo: str = ""
    """Anthropic's data residency."""


STANDARD = PriceVariant()


class PriceSource(Protocol):
    @property
    def origin(self) -> str:
        """Where the price comes from, for `gateway status`."""

    @property
    def context_length(self) -> int | None: ...

    def get_price(self, timestamp: float, prompt_tokens: int, variant: PriceVariant = STANDARD) -> Price:
        """Return the rates for a call at `timestamp` with `prompt_tokens` and the options in `variant`."""

    def has_rates(self, variant: PriceVariant) -> bool:
        """Return True if the rates of `variant` are known, and not inferred from a multiplier."""

    def get_search_fee(self, timestamp: float) -> Decimal:
        """Return the USD for one web search that the provider runs at `timestamp`."""


def _apply_multipliers(price: Price, variant: PriceVariant, *, has_rates: bool) -> Price:
    multiplier = _US_INFERENCE_MULTIPLIER if variant.inference_geo == "us" else Decimal(1)
    if not has_rates:
        multiplier *= _TIER_MULTIPLIERS.get(variant.service_tier, 1)
        multiplier *= _FAST_MODE_MULTIPLIER if variant.speed == "fast" else 1
    if multiplier == 1:
        return price
    return price.model_copy(update={name: rate * multiplier for name, rate in price if rate is not None})


@dataclass(frozen=True)
class FixedPrice:
    price: Price
    origin: str = "config"
    context_length = None

    def get_price(self, timestamp: float, prompt_tokens: int, variant: PriceVariant = STANDARD) -> Price:
        return _apply_multipliers(self.price, variant, has_rates=False)

    def has_rates(self, variant: PriceVariant) -> bool:
        return not (variant.service_tier or variant.speed)

    def get_search_fee(self, timestamp: float) -> Decimal:
        return _WEB_SEARCH_USD if self.price != FREE else Decimal(0)


def _to_price_context(variant: PriceVariant) -> dict[str, str]:
    return {key: value for key, value in variant._asdict().items() if value and key != "inference_geo"}


class TablePrice:
    # Not a dataclass, which would evaluate the annotation `ModelInfo` and so load the table on import.
    def __init__(self, model: ModelInfo, origin: str) -> None:
        self.model = model
        self.origin = origin
        self._cached_price: tuple[tuple[int, PriceVariant], Price] | None = None

    @property
    def context_length(self) -> int | None:
        return self.model.context_window

    def get_price(self, timestamp: float, prompt_tokens: int, variant: PriceVariant = STANDARD) -> Price:
        # Rates change only on whole minutes, and most do not depend on the prompt.
        key = (int(timestamp // 60), variant)
        if (cached := self._cached_price) and cached[0] == key:
            return cached[1]
        listed = vars(
            self.model.get_prices(datetime.fromtimestamp(timestamp, UTC), _to_price_context(variant))
        )
        rates = {
            name: calc_unit_price(listed[table_key], 1, prompt_tokens, 1)
            for name, table_key in _TABLE_KEYS.items()
            if listed.get(table_key) is not None
        }
        price = _apply_multipliers(FREE.model_copy(update=rates), variant, has_rates=self.has_rates(variant))
        if all(isinstance(rate, Decimal | None) for rate in listed.values()):
            self._cached_price = (key, price)
        return price

    def has_rates(self, variant: PriceVariant) -> bool:
        context = _to_price_context(variant)
        return not context or any(entry.when == context for entry in self.model.price_variants or ())

    def get_search_fee(self, timestamp: float) -> Decimal:
        listed = vars(self.model.get_prices(datetime.fromtimestamp(timestamp, UTC)))
        fee = listed.get("web_searches_kcount")
        return _WEB_SEARCH_USD if fee is None else calc_unit_price(fee, 1, 0, 1000)


def find_table_price(model_id: str, base_url: str | None) -> PriceSource | None:
    """Return the price of `model_id` at the provider that `base_url` identifies, or None if it is unknown.

    For an unknown provider, use the maker's price, or OpenRouter's if `model_id` contains a slash.
    """
    table = get_snapshot()
    provider = table.find_provider(None, "openrouter", None)
    for model_reference, url in (None if "/" in model_id else model_id, None), (None, base_url):
        with suppress(LookupError):
            provider = table.find_provider(model_reference, None, url)
    # Claude Code marks a long context window with a suffix in brackets.
    name = model_id.lower().partition("[")[0]
    if _OTHER_PRODUCT.search(name):
        return None
    if provider.id == "openrouter":
        name = _ROUTING_SUFFIX.sub("", name)
        if name.endswith(":free"):
            return FixedPrice(FREE, "OpenRouter's :free suffix")
    model = provider.find_model(name, all_providers=table.providers)
    if model is None:
        return None
    rate_keys = {key for key, rate in vars(model.get_prices(datetime.now(UTC))).items() if rate is not None}
    if rate_keys >= {"input_mtok", "output_mtok"} and rate_keys.isdisjoint(_OTHER_FEES):
        return TablePrice(model, f"genai-prices: {provider.id}")
    return None


def _iterate_verification_dates() -> Iterator[date]:
    for provider in get_snapshot().providers:
        for comment in (provider.price_comments, *(model.price_comments for model in provider.models)):
            pattern = r"(?i:verified|checked|released)(?: on| from)? (\d{4}-\d\d-\d\d)"
            yield from map(date.fromisoformat, re.findall(pattern, comment or ""))


def get_table_date() -> date | None:
    """Return the latest past date on which the table says a price was published or verified, or None.

    The package records no release date, and file times are those of the installation.
    """
    return max((day for day in _iterate_verification_dates() if day <= date.today()), default=None)
