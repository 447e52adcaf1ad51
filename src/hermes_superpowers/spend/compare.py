"""Compares two periods of spend against criteria."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import ge, gt, le, lt
from typing import Literal

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.gateway.accounting.queries import Period
from hermes_superpowers.hermes.config.change_plan import get_record_path
from hermes_superpowers.hermes.profiles import list_homes
from hermes_superpowers.spend.report import SpendReport, build_report


def _compute_ratio(numerator: float | None, denominator: float) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None


def _get_usd(report: SpendReport) -> float | None:
    """Return the total cost, or None if unpriced calls would make it too low."""
    return None if report.total.unpriced else float(report.total.usd)


MEASURES: dict[str, Callable[[SpendReport], float | None]] = {
    "usd": _get_usd,
    "calls": lambda report: report.total.calls,
    "usd_per_call": lambda report: _compute_ratio(_get_usd(report), report.total.calls),
    "usd_per_session": lambda report: _compute_ratio(_get_usd(report), len(report.by["session"])),
    "cache_hit_rate": lambda report: report.total.cache_hit_rate,
    "prompt_p50": lambda report: report.prompt_tokens.get(50),
    "prompt_p90": lambda report: report.prompt_tokens.get(90),
    "prompt_p99": lambda report: report.prompt_tokens.get(99),
    "compactions_per_100_calls": lambda report: _compute_ratio(
        100 * report.events["compactions"], report.total.calls
    ),
    "capped_children_rate": lambda report: _compute_ratio(
        report.events["capped_children"], report.events["children"]
    ),
}
DEFAULT_CRITERIA = (
    "usd_per_call <= +0%",
    "prompt_p50 <= +0%",
    "prompt_p90 <= +0%",
    "cache_hit_rate >= -10%",
    "capped_children_rate <= +0%",
)
_OPERATORS = {"<=": le, ">=": ge, "<": lt, ">": gt}
_CRITERION = re.compile(r"(\w+)(<=|>=|<|>)(?:([-+][0-9]*\.?[0-9]+)%|([0-9]*\.?[0-9]+))")

CriterionVerdict = Literal["met", "missed", "no data"]


@dataclass(frozen=True)
class PeriodComparison:
    before: Period
    after: Period
    measures: dict[str, tuple[float | None, float | None]]
    criteria: dict[str, CriterionVerdict]
    passed: bool


def compare_periods(before: Period, after: Period, criteria: Sequence[str]) -> PeriodComparison:
    """Evaluate `criteria`, or the default ones, on the two periods.

    An explicit criterion with no data fails, and a default one does not. Raise UserError if a criterion is
    invalid or a period has no calls.
    """
    reports = build_report(before), build_report(after)
    measures = {name: (measure(reports[0]), measure(reports[1])) for name, measure in MEASURES.items()}
    verdicts = {text: _evaluate_criterion(text, measures) for text in criteria or DEFAULT_CRITERIA}
    for name, calls in zip(("first", "second"), measures["calls"], strict=True):
        if not calls:
            raise UserError(
                f"The {name} period has no model calls. See `superpowers spend report` for days that do."
            )
    allowed = {"met"} if criteria else {"met", "no data"}
    return PeriodComparison(before, after, measures, verdicts, set(verdicts.values()) <= allowed)


def split_at_tuning(now: datetime) -> tuple[Period, Period]:
    """Return the periods before and since the last `tune --apply` on any profile. Raise UserError if none."""
    records = [path for home in list_homes() if (path := get_record_path("tune", home)).exists()]
    if not records:
        raise UserError("Give two periods, as in `14d..7d 7d..`, or run `superpowers tune --apply` first.")
    tuned_at = datetime.fromtimestamp(max(path.stat().st_mtime for path in records))
    return Period(None, tuned_at), Period(tuned_at, now)


def _evaluate_criterion(
    text: str, measures: dict[str, tuple[float | None, float | None]]
) -> CriterionVerdict:
    match = _CRITERION.fullmatch("".join(text.lower().split()))
    if not match:
        raise UserError(
            f"{text!r} is not a criterion. Write a limit, as in 'cache_hit_rate >= 0.6', "
            "or a change with its sign, as in 'usd_per_call <= -20%'."
        )
    name, operator, change, limit = match.groups()
    if name not in measures:
        raise UserError(format_unknown_name_error("measure", name, measures))
    before, after = measures[name]
    if after is None or (change and before is None):
        return "no data"
    bound = (before or 0) * (1 + float(change) / 100) if change else float(limit)
    return "met" if _OPERATORS[operator](round(after, 12), round(bound, 12)) else "missed"
