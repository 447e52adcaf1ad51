"""Which caps apply to a call, and the messages about them."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from decimal import Decimal

from hermes_superpowers.core.money import format_usd
from hermes_superpowers.gateway.accounting.ledger import Labels, Limit, LimitUsage
from hermes_superpowers.gateway.accounting.schema import Scope
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.client import CAP_ERROR_TYPE
from hermes_superpowers.gateway.config import Caps

_LIMIT_NAMES = frozendict[Scope, str](
    {
        "total": "lifetime cap",
        "month": "monthly cap",
        "day": "daily cap",
        "model": "cap on model {key}",
        "bucket": "cap on bucket {key}",
        "upstream": "balance of upstream {key}",
    }
)
_REMEDIES = frozendict[Scope, str](
    {
        "total": "Raise caps.total_usd in the gateway's config.",
        "month": "To raise caps.monthly_usd, run: superpowers connect gateway --monthly-usd {usd}",
        "day": "To raise caps.daily_usd, run: superpowers connect gateway --daily-usd {usd}",
        "model": "Raise caps.models.{key} in the gateway's config.",
        "bucket": "Raise the run's budget, or caps.buckets.{key} in the gateway's config.",
        "upstream": "Add credit, or lower upstreams.{key}.balance.reserve_usd in the gateway's config.",
    }
)


class CapExceededError(GatewayError):
    """A call that could cost `max_cost` exceeds the limit in `usage`."""

    def __init__(self, usage: LimitUsage, max_cost: Decimal) -> None:
        self.usage = usage
        limit = usage.limit
        suggested_usd = math.ceil(max(2 * limit.usd, usage.spent + 2 * max_cost))
        # Hermes retries a 402 whose text contains "quota", "usage limit" or "limit exceeded". It shows 300
        # characters. On messaging platforms, 0.19.0 replaces an error of under six lines with generic text.
        sentences = (
            describe_usage(usage),
            f"This call could cost {format_usd(max_cost)}.",
            _describe_reset(limit),
            _REMEDIES[limit.scope].format(key=limit.key, usd=suggested_usd),
        )
        super().__init__(402, "\n\n".join(sentences), kind=CAP_ERROR_TYPE, code=limit.scope)


def _describe_reset(limit: Limit) -> str:
    if limit.scope == "day":
        reset_date = date.fromisoformat(limit.key) + timedelta(days=1)
    elif limit.scope == "month":
        reset_date = (date.fromisoformat(f"{limit.key}-01") + timedelta(days=31)).replace(day=1)
    else:
        return "It does not reset."
    return f"It resets at midnight ({reset_date} 00:00)."


def list_limits(caps: Caps, labels: Labels) -> list[Limit]:
    """Return the limits in `caps` that apply to a call with `labels`."""
    bucket_usd = caps.buckets.get(labels.bucket, caps.bucket_usd) if labels.bucket else None
    candidates: tuple[tuple[Scope, str, Decimal | None], ...] = (
        ("total", "", caps.total_usd),
        ("model", labels.model, caps.models.get(labels.model)),
        ("bucket", labels.bucket, bucket_usd),
        ("month", labels.day[:7], caps.monthly_usd),
        ("day", labels.day, caps.daily_usd),
    )
    return [Limit(scope, key, usd) for scope, key, usd in candidates if usd is not None]


def _get_used_fraction(usage: LimitUsage, pending_usd: Decimal = Decimal(0)) -> Decimal:
    """For a balance, this is the reserve as a fraction of the balance."""
    limit, remaining = usage.limit, usage.remaining - pending_usd
    if remaining <= 0:
        return Decimal(1)
    if limit.scope == "upstream":
        return limit.balance_reserve_usd / (limit.balance_reserve_usd + remaining)
    return 1 - remaining / limit.usd


def find_low_limit(caps: Caps, usages: Iterable[LimitUsage]) -> LimitUsage | None:
    """Return the fullest of `usages` that has reached `caps.low_at`, or None."""
    low_usages = (usage for usage in usages if _get_used_fraction(usage) >= caps.low_at)
    return max(low_usages, key=_get_used_fraction, default=None)


def find_warning_limit(caps: Caps, usages: Sequence[LimitUsage], pending_usd: Decimal) -> LimitUsage | None:
    """Return the fullest of `usages` that reaches `caps.warn_at` once `pending_usd` is reserved, or None.

    Without the reservation, a long conversation would be refused before any warning.
    """
    fractions = {usage: _get_used_fraction(usage, pending_usd) for usage in usages}
    warned_usages = (usage for usage in usages if fractions[usage] >= caps.warn_at)
    return find_low_limit(caps, usages) or max(warned_usages, key=fractions.__getitem__, default=None)


def format_limit_name(limit: Limit) -> str:
    """Return a noun phrase for `limit`, such as "daily cap"."""
    return _LIMIT_NAMES[limit.scope].format(key=limit.key)


def describe_usage(usage: LimitUsage) -> str:
    """Return a sentence with the amount that remains in `usage`."""
    limit = usage.limit
    reference = (
        f"above a reserve of {format_usd(limit.balance_reserve_usd)}"
        if limit.scope == "upstream"
        else f"of {format_usd(limit.usd)}"
    )
    return f"The {format_limit_name(limit)} has {format_usd(usage.remaining)} left {reference}."


def format_warning(usage: LimitUsage, pending_usd: Decimal) -> str:
    """Return the warning for `usage`, when calls reserve `pending_usd`."""
    requirement = f" Calls now need {format_usd(pending_usd)} of it to start." if pending_usd else ""
    return describe_usage(usage) + requirement
