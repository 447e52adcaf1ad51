"""The reservation and settlement of one call. Every API and backend takes this path."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.money import format_usd
from hermes_superpowers.gateway.accounting import caps, charges, token_bounds
from hermes_superpowers.gateway.accounting.async_ledger import AsyncLedger
from hermes_superpowers.gateway.accounting.charges import CallTerms
from hermes_superpowers.gateway.accounting.ledger import Charge, Labels, Ledger, Limit, LimitUsage
from hermes_superpowers.gateway.accounting.prices import STANDARD, PriceVariant
from hermes_superpowers.gateway.accounting.prompt_prefixes import compute_prompt_bound
from hermes_superpowers.gateway.accounting.reservation_history import ReservationHistory
from hermes_superpowers.gateway.accounting.reservations import (
    InsufficientBudgetError,
    Settlement,
    reserve_cost,
)
from hermes_superpowers.gateway.accounting.usage_parser import ResponseSummary
from hermes_superpowers.gateway.apis import APIS
from hermes_superpowers.gateway.backends.base import Backend, GatewayError
from hermes_superpowers.gateway.config import Caps
from hermes_superpowers.gateway.server.active_config import ActiveConfig
from hermes_superpowers.gateway.server.client_request import ClientRequest
from hermes_superpowers.gateway.server.routes import Route
from hermes_superpowers.gateway.server.upstream_request import build_upstream_request, extract_prompt_settings

log = logging.getLogger(__name__)
_PREFIX_SEARCH_FRACTION = Decimal("0.01")  # of what remains. A smaller reservation blocks no other call
_PRIORITY = PriceVariant(service_tier="priority")


@dataclass(frozen=True)
class PlannedCall:
    request: ClientRequest
    route: Route
    backend: Backend
    labels: Labels
    upstream_body: JsonObject
    terms: CallTerms

    @property
    def uses_default_tier(self) -> bool:
        """The provider chooses the service tier, from the settings of the user's account."""
        return self.upstream_body.get("service_tier") in (None, "auto")


@dataclass(frozen=True)
class Reservation:
    id: int
    call: PlannedCall
    usd: Decimal
    usages: list[LimitUsage]
    """The usage of each applicable limit before this reservation."""
    prompt_digest: bytes | None


class Reserver:
    """Reserves and settles calls on `ledger`."""

    def __init__(self, ledger: AsyncLedger) -> None:
        self.histories: defaultdict[str, ReservationHistory] = defaultdict(ReservationHistory)
        self._ledger = ledger

    async def reserve_call(
        self, active: ActiveConfig, request: ClientRequest, route: Route, *, has_fallback: bool = False
    ) -> Reservation:
        """Reserve the maximum cost of `request` on `route`.

        Raise CapExceededError if it exceeds a cap or, with `has_fallback`, once usage reaches `caps.low_at`.
        Raise InsufficientBudgetError or LedgerLockedError if a later attempt can succeed, and GatewayError if
        the request is invalid.
        """
        self._check_api(active, request, route)
        if request.upstream != route.model.upstream:
            request = replace(request, upstream="")
        is_subscription = await active.is_on_subscription(route)
        labels = Labels(route.name, route.model.upstream, request.bucket, request.session)
        limits = [] if is_subscription or route.is_free else await active.list_limits(labels)
        if limits and route.billing.price_source is None:
            raise GatewayError(403, route.missing_price_message, kind="superpowers_price")
        body, max_tokens, variant = build_upstream_request(request, route, is_capped=bool(limits))
        uses_long_cache = route.always_uses_long_cache or request.uses_long_cache
        terms = CallTerms(route.billing, labels.at, max_tokens, variant, uses_long_cache, is_subscription)
        call = PlannedCall(request, route, active.backends[route.model.upstream], labels, body, terms)

        fallback_caps = active.config.caps if has_fallback else None
        operation = partial(_reserve_on_ledger, call, limits, self.histories[route.name], fallback_caps)
        future = self._ledger.run_write(operation, undo=self._release_reservation)
        try:
            return await future
        except asyncio.CancelledError:
            if not future.cancelled() and future.exception() is None:  # the result had just arrived
                self._release_reservation(future.result())
            raise

    @staticmethod
    def _check_api(active: ActiveConfig, request: ClientRequest, route: Route) -> None:
        upstream_name = route.model.upstream
        if upstream_name not in active.config.upstreams:
            return  # a backend that the caller provided answers on any API
        api = APIS[route.http.api if route.http else "chat"]
        if api is not request.api:
            message = (
                f"Model {route.name!r} is served at /v1{api.PATH}, and the gateway does not translate. "
                f"Call that route, or set upstreams.{upstream_name}.api: {request.api.NAME}."
            )
            raise GatewayError(400, message, kind="superpowers_api")

    def _release_reservation(self, reservation: Reservation) -> None:
        self._ledger.schedule_settlement(Settlement(reservation.id, reservation.call.labels, None))

    async def settle_call(self, reservation: Reservation, response: ResponseSummary | None) -> None:
        """Replace `reservation` with the charge for `response`, which is None if nothing was billed."""
        call = reservation.call
        charge = charges.compute_charge(call.terms, response) if response else None
        if response and charge:
            self._record_outcome(reservation, response, charge)
        await self._ledger.commit_settlement(
            Settlement(reservation.id, call.labels, charge, reservation.prompt_digest)
        )

    def _record_outcome(self, reservation: Reservation, response: ResponseSummary, charge: Charge) -> None:
        call, name = reservation.call, reservation.call.route.name
        history = self.histories[name]
        if charge.basis == "estimated" and charge.usd:
            log.warning("A call to %s reported no final usage: charged %s.", name, format_usd(charge.usd))
        variant = charges.apply_options(call.terms.variant, response.options)
        if call.uses_default_tier and response.has_ended:
            history.default_variant = STANDARD._replace(service_tier=variant.service_tier)
        if (
            reservation.usages
            and charge.basis == "metered"
            and (charge.usd > reservation.usd or history.overrun_usd)
        ):
            if charge.usd > charges.compute_max_charge(replace(call.terms, variant=variant)).usd:
                history.add_overrun(charge.usd)
            if charge.usd > reservation.usd:
                amounts = format_usd(charge.usd), format_usd(reservation.usd)
                log.warning("A call to %s cost %s, over the %s reserved for it.", name, *amounts)


def _compute_reservation(
    call: PlannedCall, history: ReservationHistory, usages: Sequence[LimitUsage]
) -> Charge:
    """Return the maximum charge of `call`, raised to what the provider has been seen to bill, or may bill."""
    charge, source = charges.compute_max_charge(call.terms), call.terms.rules.price_source
    if not (usages and source):
        return charge
    amounts = [charge.usd, history.overrun_usd]
    if call.uses_default_tier:
        variant = history.default_variant or (_PRIORITY if source.has_rates(_PRIORITY) else STANDARD)
        if variant.service_tier:
            tier_terms = replace(
                call.terms, variant=call.terms.variant._replace(service_tier=variant.service_tier)
            )
            usd = charges.compute_max_charge(tier_terms).usd
            # Until a response shows the tier, the premium excludes concurrent calls but refuses none.
            amounts.append(
                usd if history.default_variant else min(usd, *(usage.remaining for usage in usages))
            )
    return charge._replace(usd=max(amounts))


def _reserve_on_ledger(
    call: PlannedCall,
    limits: list[Limit],
    history: ReservationHistory,
    fallback_caps: Caps | None,
    ledger: Ledger,
) -> Reservation:
    """Runs in the ledger's thread."""
    with ledger.begin_write():
        usages = [ledger.get_usage(limit) for limit in limits]
        max_charge, digest = _compute_reservation(call, history, usages), None
        if any(max_charge.usd > usage.remaining * _PREFIX_SEARCH_FRACTION for usage in usages):
            api_name, body = call.request.api.NAME, call.upstream_body
            settings = [call.labels.upstream, extract_prompt_settings(api_name, body)]
            digest, prompt_tokens = compute_prompt_bound(
                ledger, settings, token_bounds.list_messages(api_name, body)
            )
            if prompt_tokens:
                terms = replace(call.terms, max_tokens=call.terms.max_tokens._replace(prompt=prompt_tokens))
                call = replace(call, terms=terms)
                max_charge = _compute_reservation(call, history, usages)
        bound_usd = max_charge.usd if history.default_variant else charges.compute_max_charge(call.terms).usd
        history.add_reservation(bound_usd, usages)
        if fallback_caps and (low_usage := caps.find_low_limit(fallback_caps, usages)):
            raise caps.CapExceededError(low_usage, bound_usd)
        try:
            reservation_id = reserve_cost(ledger, call.labels, max_charge, usages)
        except InsufficientBudgetError as error:
            if error.is_temporary:
                raise
            raise caps.CapExceededError(error.usage, bound_usd) from None
    return Reservation(reservation_id, call, bound_usd, usages, digest)
