"""Admission of a call: the choice of its model, and the wait until it can be reserved."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

from hermes_superpowers.gateway.accounting import caps
from hermes_superpowers.gateway.accounting.async_ledger import AsyncLedger, LedgerLockedError
from hermes_superpowers.gateway.accounting.ledger import Ledger
from hermes_superpowers.gateway.accounting.reservations import InsufficientBudgetError
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.server.budget import format_fallback_notice
from hermes_superpowers.gateway.server.client_request import ClientRequest
from hermes_superpowers.gateway.server.reload import ConfigReloader
from hermes_superpowers.gateway.server.reserver import Reservation, Reserver

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.05  # a settlement in another process sends no notification


class AdmittedCall(NamedTuple):
    reservation: Reservation
    notices: dict[str, str]
    """Response headers about the model and the budget."""


class Admission:
    """Admits calls under whichever config is active in `reloader` at each attempt."""

    def __init__(self, reloader: ConfigReloader, reserver: Reserver, ledger: AsyncLedger) -> None:
        self._reloader = reloader
        self._reserver = reserver
        self._ledger = ledger
        self._queues: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._logged_notices: set[Hashable] = set()

    async def admit_request(self, request: ClientRequest) -> AdmittedCall:
        """Reserve for `request`, waiting while other reservations or a ledger lock prevent it.

        Raise GatewayError if it is refused, or is still waiting after `gateway.wait_seconds`.
        """
        try:
            return await self._attempt_admission(request)
        except (InsufficientBudgetError, LedgerLockedError) as error:
            blocker = error
        queue_key = blocker.usage.limit[:2] if isinstance(blocker, InsufficientBudgetError) else None
        wait_seconds = self._reloader.active.config.gateway.wait_seconds
        try:
            # One waiter for each limit polls the ledger, and the others queue behind it.
            async with asyncio.timeout(wait_seconds), self._queues[queue_key]:
                while True:
                    settled = self._ledger.next_settlement
                    try:
                        await self._ledger.run_write(Ledger.charge_abandoned_reservations)
                        return await self._attempt_admission(request)
                    except (InsufficientBudgetError, LedgerLockedError) as error:
                        blocker = error
                    with suppress(TimeoutError):
                        await asyncio.wait_for(settled.wait(), _POLL_SECONDS)
        except TimeoutError as error:
            timeout = f"(gateway.wait_seconds={wait_seconds:g})"
            if isinstance(blocker, LedgerLockedError):
                message = f"Another process has locked the ledger {timeout}. Close it and try again."
                raise GatewayError(503, message, kind="superpowers_ledger", retry_after="5") from error
            name = caps.format_limit_name(blocker.usage.limit)
            message = f"Calls in flight have reserved the rest of the {name} {timeout}. Try again later."
            raise GatewayError(429, message, kind="superpowers_busy", retry_after="5") from error

    async def _attempt_admission(self, request: ClientRequest) -> AdmittedCall:
        active = self._reloader.active
        route = await active.find_route(request.body["model"], request.upstream)
        fallback_name, notices = route.model.cheaper, {}
        try:
            reservation = await self._reserver.reserve_call(
                active, request, route, has_fallback=bool(fallback_name)
            )
        except caps.CapExceededError as error:
            if fallback_name is None:
                raise
            reservation = await self._reserver.reserve_call(active, request, active.routes[fallback_name])
            notices["X-Superpowers-Lane"] = (
                f"{format_fallback_notice(route)} {caps.describe_usage(error.usage)}"
            )
            self._log_once((reservation.call.labels.day, route.name), notices["X-Superpowers-Lane"])
        notices["X-Superpowers-Model"] = reservation.call.route.name
        if usage := caps.find_warning_limit(active.config.caps, reservation.usages, reservation.usd):
            notices["X-Superpowers-Warning"] = caps.format_warning(usage, reservation.usd)
            self._log_once(usage.limit[:2], notices["X-Superpowers-Warning"])
        return AdmittedCall(reservation, notices)

    def _log_once(self, key: Hashable, message: str) -> None:
        if key not in self._logged_notices:
            self._logged_notices.add(key)
            log.warning("%s", message)
