"""Combines the gateway's ledger with Hermes's records of all other calls."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import accumulate
from operator import add
from typing import Any, get_args

from hermes_superpowers.connections.routing import map_model_names
from hermes_superpowers.core.config import load_config
from hermes_superpowers.gateway.accounting.ledger import Ledger, get_ledger_path
from hermes_superpowers.gateway.accounting.queries import GroupBy, Period, UsageTotal
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.hermes.history import SessionUsage, count_events, read_usage
from hermes_superpowers.hermes.profiles import list_homes
from hermes_superpowers.spend.ledger_matching import list_unmetered_usage
from hermes_superpowers.spend.periods import to_timestamps

PERCENTILES = (50, 90, 99)


@dataclass
class SpendReport:
    period: Period
    ledger: UsageTotal = field(default_factory=UsageTotal)
    outside: UsageTotal = field(default_factory=UsageTotal)
    """Calls that did not go through the gateway, at Hermes's own estimate."""
    by: dict[str, dict[str, UsageTotal]] = field(default_factory=lambda: {by: {} for by in get_args(GroupBy)})
    titles: dict[str, str] = field(default_factory=dict)
    prompt_tokens: dict[int, int] = field(default_factory=dict)
    prompts_are_averages: bool = False
    """Without the ledger, each call counts at the average size of its session."""
    events: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> UsageTotal:
        return sum_totals([self.ledger, self.outside])

    def to_json(self) -> dict[str, Any]:
        """Return the fields of `spend report --json`."""
        total = _serialize_total(self.total)
        return {
            "since": self.period.since,
            "until": self.period.until,
            "total_usd": total.pop("usd"),
            "ledger_usd": float(self.ledger.usd),
            "outside_usd": float(self.outside.usd),
            **total,
            "prompt_size": {f"p{percent}": size for percent, size in self.prompt_tokens.items()},
            "prompt_size_from_averages": self.prompts_are_averages,
            **{name: self.events[name] for name in ("compactions", "children", "capped_children")},
            **{
                f"by_{by}": {name: _serialize_total(row) for name, row in rows.items()}
                for by, rows in self.by.items()
            },
        }


def build_report(period: Period) -> SpendReport:
    """Return the spend in `period`, for the ledger and every Hermes profile."""
    report = SpendReport(period)
    config = load_config(GatewayConfig)
    gateway_models = _read_ledger(report, config)
    since, until = to_timestamps(period)
    usage: list[SessionUsage] = []
    for home in list_homes():
        usage += read_usage(home, since, until)
        report.events += count_events(home, since, until)
    outside = list_unmetered_usage(usage, gateway_models, config.gateway.port)
    report.outside = sum_usage(outside)
    days = _group_usage((date.fromtimestamp(row.at).isoformat(), row) for row in outside)
    for by, totals in (("day", days), ("model", _group_usage((row.model, row) for row in outside))):
        report.by[by] = _merge_totals([*report.by[by].items(), *totals.items()])
    # A pipeline has a bucket for each step of each run.
    buckets = report.by["bucket"].items()
    report.by["bucket"] = _merge_totals(
        (":".join(name.split(":")[:2]) if name.startswith("pipeline:") else name, row)
        for name, row in buckets
    )
    report.by["session"] = _sum_by_session(report.by["session"], usage, outside)
    report.titles = {row.session: row.title for row in usage}
    if not report.prompt_tokens and outside:
        report.prompt_tokens, report.prompts_are_averages = _compute_average_percentiles(outside), True
    return report


def _sum_by_session(
    labelled: dict[str, UsageTotal], usage: list[SessionUsage], outside: list[SessionUsage]
) -> dict[str, UsageTotal]:
    """Combine the ledger's `labelled` sessions with Hermes's records of the sessions that have no label."""
    parents = {row.own_session: row.session for row in usage}
    session_totals = _merge_totals((parents.get(name, name), total) for name, total in labelled.items())
    remaining_usage = [row for row in usage if row.session not in session_totals] + [
        row for row in outside if row.session in session_totals
    ]
    return _merge_totals(
        [*session_totals.items(), *_group_usage((row.session, row) for row in remaining_usage).items()]
    )


def _read_ledger(report: SpendReport, config: GatewayConfig) -> set[str]:
    """Fill `report` from the ledger, and return the names that Hermes may use for the gateway's models."""
    if not get_ledger_path().exists():
        return set()
    with Ledger(get_ledger_path()) as ledger:
        report.ledger = ledger.get_total(report.period)
        for by in get_args(GroupBy):
            report.by[by] = {name: row for name, row in ledger.get_totals(by, report.period).items() if name}
        report.prompt_tokens = ledger.get_prompt_percentiles(report.period, PERCENTILES)
        return {*ledger.get_totals("model"), *map_model_names(config.models)}


def sum_usage(usage: list[SessionUsage]) -> UsageTotal:
    """Return the total of Hermes's `usage` rows."""
    return UsageTotal(
        calls=sum(row.calls for row in usage),
        unpriced=sum(row.calls for row in usage if row.usd is None),
        prompt_tokens=sum(row.prompt_tokens for row in usage),
        output_tokens=sum(row.output_tokens for row in usage),
        cache_read_tokens=sum(row.cache_read_tokens for row in usage),
        cache_write_tokens=sum(row.cache_write_tokens for row in usage),
        usd=Decimal(f"{math.fsum(row.usd or 0 for row in usage):.12f}"),
    )


def sum_totals(totals: Iterable[UsageTotal]) -> UsageTotal:
    """Return the field-wise sum of `totals`."""
    sums = list(vars(UsageTotal()).values())
    for total in totals:
        sums = list(map(add, sums, vars(total).values(), strict=True))
    return UsageTotal(*sums)


def _group_usage(rows: Iterable[tuple[str, SessionUsage]]) -> dict[str, UsageTotal]:
    groups = defaultdict(list)
    for name, row in rows:
        groups[name].append(row)
    return {name: sum_usage(group) for name, group in groups.items()}


def _merge_totals(rows: Iterable[tuple[str, UsageTotal]]) -> dict[str, UsageTotal]:
    merged: dict[str, UsageTotal] = {}
    for name, total in rows:
        merged[name] = sum_totals([merged[name], total]) if name in merged else total
    return dict(sorted(merged.items()))


def _compute_average_percentiles(usage: list[SessionUsage]) -> dict[int, int]:
    sizes = sorted((row.prompt_tokens // row.calls, row.calls) for row in usage if row.calls)
    ranks = list(accumulate(calls for _, calls in sizes))
    return {
        percent: next(
            size for (size, _), rank in zip(sizes, ranks, strict=True) if rank * 100 >= ranks[-1] * percent
        )
        for percent in PERCENTILES
        if sizes
    }


def _serialize_total(total: UsageTotal) -> dict[str, Any]:
    numbers = {
        name: float(value) if isinstance(value, Decimal) else value for name, value in vars(total).items()
    }
    return numbers | {"cache_hit_rate": total.cache_hit_rate}
