"""The response to `GET /v1/budget`."""

from collections.abc import Mapping
from decimal import Decimal

from hermes_superpowers.gateway.accounting import caps
from hermes_superpowers.gateway.accounting.async_ledger import AsyncLedger
from hermes_superpowers.gateway.accounting.ledger import Labels
from hermes_superpowers.gateway.accounting.reservation_history import ReservationHistory
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.client import Budget
from hermes_superpowers.gateway.server.active_config import ActiveConfig
from hermes_superpowers.gateway.server.routes import Route


def format_fallback_notice(route: Route) -> str:
    """Return the sentence that says that the `cheaper` model of `route` is in use."""
    return f"{route.model.cheaper} answers in place of {route.name}."


async def compute_budget(
    active: ActiveConfig,
    ledger: AsyncLedger,
    histories: Mapping[str, ReservationHistory],
    bucket: str,
    model: str,
) -> Budget:
    """Return the budget for calls in `bucket` to `model` (a name or id), or to any if it is unlisted."""
    route = active.routes.get(model) or next(
        (each for each in active.routes.values() if each.id == model), None
    )
    labels = Labels(route.name if route else "", route.model.upstream if route else "", bucket)
    is_uncapped = route and (route.is_free or await active.is_on_subscription(route))
    try:
        usages = [] if is_uncapped else await ledger.read_usages(await active.list_limits(labels))
    except GatewayError as error:
        return Budget(remaining_usd=0, low=True, warning=True, lane="", message=error.message)

    cap_settings = active.config.caps
    is_low = caps.find_low_limit(cap_settings, usages) is not None
    names = [route.name] if route else list(dict.fromkeys([*active.config.models, *histories]))
    fallback_notice = " ".join(
        format_fallback_notice(active.routes[name])
        for name in names
        if name in active.config.models
        and active.routes[name].model.cheaper
        and (is_low or histories[name].has_rejected_reservation(usages))
    )
    pending_usd = max((histories[name].largest_usd for name in names), default=Decimal(0))
    warning_usage = caps.find_warning_limit(cap_settings, usages, pending_usd)
    tightest_usage = min(usages, key=lambda usage: usage.remaining, default=None)
    if warning_usage:
        message = caps.format_warning(warning_usage, pending_usd)
    else:
        message = caps.describe_usage(tightest_usage) if tightest_usage else "No cap applies."
    return Budget(
        remaining_usd=float(tightest_usage.remaining) if tightest_usage else None,
        low=is_low,
        warning=warning_usage is not None,
        lane=fallback_notice,
        message=f"{message} {fallback_notice}".strip(),
    )
