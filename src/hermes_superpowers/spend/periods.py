"""Parses the times and periods of command-line options."""

import math
import re
from datetime import datetime, time, timedelta

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.accounting.queries import Period

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_duration(text: str) -> timedelta | None:
    """Return the duration in `text`, such as `90m` or `7d`, or None if it is not one."""
    match = re.fullmatch(r"([0-9]{1,4}) *([smhdw])", text.strip().lower())
    return timedelta(seconds=int(match[1]) * _SECONDS[match[2]]) if match else None


def parse_time(text: str, now: datetime) -> datetime | None:
    """Return `text` as a naive local time, or None if it is empty. Raise UserError if it is not a time."""
    normalized = text.strip().lower()
    midnight = datetime.combine(now.date(), time.min)
    named_times = {"": None, "now": now, "today": midnight, "yesterday": midnight - timedelta(days=1)}
    if normalized in named_times:
        return named_times[normalized]
    if (age := parse_duration(normalized)) is not None:
        return now - age
    try:
        return datetime.fromtimestamp(datetime.fromisoformat(normalized.upper()).timestamp())
    except (ValueError, OverflowError) as error:
        raise UserError(
            f"{text!r} is not a time. Write 2027-01-31, 2027-01-31T14:00, today, yesterday, "
            "or how long ago, as in 90m, 12h, 7d or 2w."
        ) from error


def parse_period(since: str, until: str, now: datetime) -> Period:
    """Return the period from `since` to `until`. Raise UserError if it is empty or invalid."""
    start, end = parse_time(since, now), parse_time(until, now)
    if start and end and start >= end:
        raise UserError(f"The period from {since} to {until} is empty. Put the earlier time first.")
    return Period(start, end)


def parse_range(text: str, now: datetime) -> Period:
    """Return the period `FROM..TO` in `text`. Either end may be omitted. Raise UserError if it is invalid."""
    since, separator, until = text.partition("..")
    if not separator:
        raise UserError(f"{text!r} is not a period. Write FROM..TO, as in 14d..7d, or 7d.. for up to now.")
    return parse_period(since, until, now)


def to_timestamps(period: Period) -> tuple[float, float]:
    """Return the start and end of `period` as Unix times, infinite for an open end."""
    since = period.since.timestamp() if period.since else -math.inf
    return since, period.until.timestamp() if period.until else math.inf
