"""Dollar amounts. They are stored as integer units of 1e-12 USD, so that sums are exact."""

import math
from decimal import Decimal

_DECIMAL_PLACES = 12
_CENT = Decimal("0.01")


def to_units(usd: Decimal) -> int:
    """Convert `usd` to storage units, rounding up."""
    return math.ceil(usd.scaleb(_DECIMAL_PLACES))


def to_usd(units: int) -> Decimal:
    """Convert storage `units` to dollars."""
    return Decimal(units) / Decimal(10) ** _DECIMAL_PLACES


def format_usd(amount: Decimal | float) -> str:
    """Format `amount` to the cent, or to as many as six decimal places if it is less than a cent."""
    usd = Decimal(str(amount))
    text = f"{usd:,.2f}" if abs(usd) >= _CENT else f"{usd:.6f}"
    integer_part, _, fraction = text.partition(".")
    return f"${integer_part}.{fraction.rstrip('0'):0<2}"
