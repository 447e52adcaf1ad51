"""The options of `superpowers connect gateway`."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from pydantic import TypeAdapter, ValidationError

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.config import Usd

_RATE_NAMES = ("input", "output", "cache_read")


@dataclass(frozen=True)
class GatewayOptions:
    """Amounts are in USD, as numbers that YAML can represent."""

    model: str | None = None
    caps: Mapping[str, float] = frozendict()
    """By key of the config's `caps`."""
    price: Mapping[str, float] = frozendict()
    """By key of a model's `price`."""

    @classmethod
    def parse(cls, model: str | None, price: str | None, **caps: str | None) -> Self:
        """Parse the text of `--price` and of the options for `caps`. Raise UserError if one is invalid."""
        amounts = {
            name: _parse_usd(text, f"--{name.replace('_', '-')}")
            for name, text in caps.items()
            if text is not None
        }
        rates = [] if price is None else [_parse_usd(text, "--price") for text in price.split(",")]
        if len(rates) not in (0, 2, 3):
            raise UserError(
                f"--price takes INPUT,OUTPUT[,CACHE_READ] in USD per million tokens, got {price!r}."
            )
        return cls(model, amounts, dict(zip(_RATE_NAMES, rates, strict=False)))


def _parse_usd(text: str, option: str) -> float:
    try:
        amount: Decimal = TypeAdapter(Usd).validate_python(text.strip())
    except ValidationError as error:
        raise UserError(f"{option} takes amounts from 0 to 1000000, such as 2.50, got {text!r}.") from error
    return int(amount) if amount == int(amount) else float(amount)
