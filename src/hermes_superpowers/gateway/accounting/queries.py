"""SQL for reports on past calls. Whole days come from running sums, so a large ledger stays fast."""

import math
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from typing import Any, Literal

from hermes_superpowers.core.money import to_usd
from hermes_superpowers.gateway.accounting.schema import MEASURES

GroupBy = Literal["day", "model", "bucket", "session"]


@dataclass(frozen=True)
class Period:
    """From `since` up to, but not including, `until`. None is open-ended; a naive time is local."""

    since: datetime | None = None
    until: datetime | None = None


ALL_TIME = Period()


@dataclass(frozen=True)
class UsageTotal:
    calls: int = 0
    unpriced: int = 0
    """Calls to a model with no known price. Their cost is missing from `usd`."""
    prompt_tokens: int = 0
    """Cache reads and writes included."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    usd: Decimal = Decimal(0)
    """The amount billed."""
    estimated_usd: Decimal = Decimal(0)
    """The part of `usd` for calls that reported no usage, which are charged their maximum cost."""
    subscription_usd: Decimal = Decimal(0)
    """The list price of calls that ran on a subscription. Not part of `usd`."""

    @property
    def cache_hit_rate(self) -> float | None:
        return self.cache_read_tokens / self.prompt_tokens if self.prompt_tokens else None


def bind_period(period: Period) -> dict[str, Any]:
    """Return the query parameters for `period`."""
    since, until = (moment and moment.astimezone() for moment in (period.since, period.until))
    first, last = (str(moment.date()) if moment else "" for moment in (since, until))
    return {
        "since": since.timestamp() if since else -math.inf,
        "until": until.timestamp() if until else math.inf,
        "first": first,
        "last": last or "9999",
        "partial": first if since and (since.time() != time.min or first == last) else "",
    }


def select_rows(by: GroupBy) -> str:
    """Return a query with running sums for a period's whole days, and single calls for its partial days."""
    measures = ", ".join(MEASURES)
    return f"""
        SELECT {"day" if by == "day" else "key"} AS name, {measures} FROM daily
        WHERE day >= :first AND day < :last AND day != :partial AND scope = '{"model" if by == "day" else by}'
        UNION ALL
        SELECT {by}, {measures} FROM calls WHERE day IN (:partial, :last) AND at >= :since AND at < :until
    """


SESSION_ROWS = f"""
    SELECT bucket AS name, {", ".join(MEASURES)} FROM calls
    WHERE day IN (SELECT day FROM daily WHERE scope = 'session' AND key = :session)
    AND session = :session AND at >= :since AND at < :until
"""
SUMS = ", ".join(f"ifnull(sum({measure}), 0)" for measure in MEASURES)


def build_total(sums: list[Any]) -> UsageTotal:
    """Return the total for a row of `SUMS`."""
    return UsageTotal(*sums[:-3], *map(to_usd, sums[-3:]))
