"""What recent calls to one model reserved and cost, for warnings and for the next reservation."""

import time
from collections.abc import Sequence
from decimal import Decimal

from hermes_superpowers.gateway.accounting.ledger import LimitUsage
from hermes_superpowers.gateway.accounting.prices import PriceVariant

_MAX_RESERVATIONS = 8  # enough that requests for titles and summaries do not displace the conversation's
_OVERRUN_SECONDS = 3600  # an overrun above the whole cap must not block the model indefinitely


def _fits_all(usd: Decimal, usages: Sequence[LimitUsage]) -> bool:
    return all(usd <= usage.remaining for usage in usages)


class ReservationHistory:
    """Shared by the event loop and the ledger's thread, so each attribute is replaced and never mutated."""

    def __init__(self) -> None:
        self.default_variant: PriceVariant | None = None
        """What the provider last billed for a request that named no tier. None before the first response."""
        self._reservations: tuple[tuple[Decimal, bool], ...] = ()
        self._overrun = (Decimal(0), 0.0)

    def add_reservation(self, usd: Decimal, usages: Sequence[LimitUsage]) -> None:
        """Record an attempt to reserve `usd` under `usages`."""
        self._reservations = (*self._reservations, (usd, _fits_all(usd, usages)))[-_MAX_RESERVATIONS:]

    def add_overrun(self, usd: Decimal) -> None:
        """Record that a call cost `usd`, which was more than its computed maximum."""
        self._overrun = (max(usd, self.overrun_usd), time.monotonic() + _OVERRUN_SECONDS)

    @property
    def overrun_usd(self) -> Decimal:
        """The cost of the largest recent overrun, which is the minimum for the next reservation."""
        usd, expires_at = self._overrun
        return usd if time.monotonic() < expires_at else Decimal(0)

    @property
    def largest_usd(self) -> Decimal:
        """The largest recent reservation."""
        return max((usd for usd, _ in self._reservations), default=Decimal(0))

    def has_rejected_reservation(self, usages: Sequence[LimitUsage]) -> bool:
        """Return True if a recently rejected reservation still exceeds a limit in `usages`."""
        return any(not did_fit and not _fits_all(usd, usages) for usd, did_fit in self._reservations)
