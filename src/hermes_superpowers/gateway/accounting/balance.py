"""A reserve on the provider's balance, enforced as one more limit on the ledger."""

import asyncio
import math
import time
from decimal import Decimal
from functools import reduce
from operator import getitem
from typing import Any

import aiohttp

from hermes_superpowers.gateway.accounting.async_ledger import AsyncLedger
from hermes_superpowers.gateway.accounting.ledger import Limit
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.http import HttpBackend
from hermes_superpowers.gateway.config import Balance

MAX_STALE_SECONDS = 600
"""How long after its refresh time a balance is still used while refreshes fail."""
_RETRY_SECONDS = 5
_FETCH_TIMEOUT_SECONDS = 10


def _read_amount(response: Any, path: str) -> Decimal:
    try:
        keys = [int(key) if key.isdecimal() else key for key in path.split(".")]
        amount = Decimal(str(reduce(getitem, keys, response)))
        if abs(amount) < 10**12:
            return amount
    except LookupError, TypeError, ArithmeticError:
        pass
    raise GatewayError(502, f"the response has no number at {path!r}")


class BalanceMonitor:
    """Caches the balance of the upstream `name`, which it fetches through `backend`."""

    def __init__(self, name: str, balance: Balance, backend: HttpBackend, ledger: AsyncLedger) -> None:
        self._balance = balance
        self._backend = backend
        self._ledger = ledger
        self._lock = asyncio.Lock()
        self._limit = Limit("upstream", name, Decimal(0))
        self._refresh_at = self._expires_at = -math.inf
        self._last_error = ""

    async def get_limit(self) -> Limit:
        """Return the limit that protects the reserve. Raise GatewayError if the balance is unknown."""
        async with self._lock:
            if time.monotonic() >= self._refresh_at:
                await self._refresh_limit()
        if time.monotonic() > self._expires_at:
            cause = f"Cannot read the balance of upstream {self._limit.key!r} ({self._last_error})."
            remedy = f"Correct or remove upstreams.{self._limit.key}.balance."
            raise GatewayError(503, f"{cause} {remedy}", kind="superpowers_balance")
        return self._limit

    async def _refresh_limit(self) -> None:
        balance = self._balance
        # Read first: a call that settles during the request is then counted twice instead of never.
        (usage,) = await self._ledger.read_usages([self._limit])
        try:
            async with asyncio.timeout(_FETCH_TIMEOUT_SECONDS):
                response = await self._backend.fetch_json(balance.url)
            available = _read_amount(response, balance.field)
            available -= _read_amount(response, balance.minus) if balance.minus else 0
        except (GatewayError, aiohttp.ClientError, TimeoutError, ValueError) as error:
            self._last_error = (
                error.message[:200] if isinstance(error, GatewayError) else type(error).__name__
            )
            if isinstance(error, GatewayError) and error.status in (401, 403) and not balance.api_key_env:
                self._last_error += "; if it needs a separate key, set balance.api_key_env"
            self._refresh_at = time.monotonic() + min(balance.refresh_seconds, _RETRY_SECONDS)
            return
        self._limit = self._limit._replace(
            usd=usage.spent + available - balance.reserve_usd, balance_reserve_usd=balance.reserve_usd
        )
        self._refresh_at = time.monotonic() + balance.refresh_seconds
        self._expires_at = self._refresh_at + MAX_STALE_SECONDS
