"""The report of `gateway status`. Its field names are the keys of `--json`."""

import os
from datetime import date, datetime, time
from importlib.metadata import version

from pydantic import BaseModel

from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.accounting import caps, prices
from hermes_superpowers.gateway.accounting.ledger import Labels, Ledger, LimitUsage, get_ledger_path
from hermes_superpowers.gateway.accounting.queries import Period
from hermes_superpowers.gateway.apis import ApiName
from hermes_superpowers.gateway.client import Budget, fetch_budget
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.routes import Route, build_route


class CapStatus(BaseModel):
    name: str
    cap_usd: float
    spent_usd: float
    reserved_usd: float
    remaining_usd: float


class ModelStatus(BaseModel):
    name: str
    upstream: str
    id: str
    api: ApiName
    price: dict[str, float] | None
    price_from: str | None


class PriceTableStatus(BaseModel):
    version: str
    date: str | None
    age_days: int | None


class GatewayStatus(BaseModel):
    running: bool
    url: str
    token_from: str
    config: str
    config_error: str | None
    """Why the config file is not in effect. `caps` and `models` are then empty."""
    ledger: str
    today_usd: float
    total_usd: float
    budget: Budget | None
    caps: list[CapStatus]
    models: list[ModelStatus]
    price_table: PriceTableStatus


def _describe_cap(usage: LimitUsage) -> CapStatus:
    return CapStatus(
        name=caps.format_limit_name(usage.limit),
        cap_usd=float(usage.limit.usd),
        spent_usd=float(usage.spent),
        reserved_usd=float(usage.reserved),
        remaining_usd=float(usage.remaining),
    )


def _describe_model(route: Route) -> ModelStatus:
    price, source = route.current_price, route.billing.price_source
    return ModelStatus(
        name=route.name,
        upstream=route.model.upstream,
        id=route.id,
        api=route.http.api if route.http else "chat",
        price={key: float(rate) for key, rate in price if rate is not None} if price else None,
        price_from=source.origin if source else None,
    )


def _describe_price_table() -> PriceTableStatus:
    table_date = prices.get_table_date()
    return PriceTableStatus(
        version=version("genai-prices"),
        date=table_date.isoformat() if table_date else None,
        age_days=(date.today() - table_date).days if table_date else None,
    )


def get_status() -> GatewayStatus:
    """Return the state of the default gateway and its ledger.

    Raise UserError if the ledger is damaged, or if the config is invalid and no gateway is running.
    """
    address = daemon.get_address()
    budget = fetch_budget(address)
    config, config_error = GatewayConfig(), budget.config_error if budget else None
    try:
        if not config_error:
            config = load_config(GatewayConfig)
    except UserError as error:
        if budget is None:
            raise
        config_error = str(error)
    all_labels = [Labels(model) for model in ("", *config.models)]
    all_labels += [Labels("", bucket=bucket) for bucket in config.caps.buckets]
    limits = dict.fromkeys(limit for labels in all_labels for limit in caps.list_limits(config.caps, labels))
    has_token_variable = os.environ.get(daemon.TOKEN_VARIABLE, "").strip()
    with Ledger(get_ledger_path()) as ledger:
        return GatewayStatus(
            running=budget is not None,
            url=address.url,
            token_from=daemon.TOKEN_VARIABLE if has_token_variable else str(daemon.get_token_path()),
            config=str(paths.get_config_path()),
            config_error=config_error,
            ledger=str(get_ledger_path()),
            today_usd=float(ledger.get_total(Period(datetime.combine(date.today(), time.min))).usd),
            total_usd=float(ledger.get_spent_usd()),
            budget=budget,
            caps=[_describe_cap(ledger.get_usage(limit)) for limit in limits],
            models=[
                _describe_model(build_route(config, name, model)) for name, model in config.models.items()
            ],
            price_table=_describe_price_table(),
        )
