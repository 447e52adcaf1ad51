"""Determines which of the calls that Hermes recorded are also in the gateway's ledger.

The address in Hermes's record cannot tell: a direct provider may be on loopback, and a call that is
redirected to the gateway keeps its provider's address. Calls are matched by time, session and model instead.
"""

import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from contextlib import closing

from hermes_superpowers.gateway.accounting.ledger import get_ledger_path
from hermes_superpowers.hermes.history import SessionUsage

# An eval trial has a Hermes home of its own, so no profile has a record of its calls.
_CALLS = """
    SELECT at, model, ifnull(session, '') FROM calls
    WHERE at BETWEEN ? AND ? AND ifnull(bucket, '') NOT GLOB 'eval-*' ORDER BY at
"""


def list_unmetered_usage(
    usage: list[SessionUsage], gateway_models: Collection[str], gateway_port: int
) -> list[SessionUsage]:
    """Return the part of `usage` that is not in the ledger. A partly metered row is scaled down.

    `gateway_models` are the names of the models that the gateway serves or has served.
    """
    addresses = (f"http://127.0.0.1:{gateway_port}/", f"http://localhost:{gateway_port}/")
    candidates = [row for row in usage if row.model in gateway_models]
    unmetered = [row for row in usage if row.model not in gateway_models]
    if all(row.base_url.startswith(addresses) for row in candidates):
        return unmetered
    candidates.sort(key=lambda row: (not row.base_url.startswith(addresses), row.at))
    for row, call_count in zip(candidates, _count_unmatched_calls(candidates), strict=True):
        if call_count and not row.base_url.startswith(addresses):
            unmetered.append(_scale_usage(row, call_count))
    return unmetered


def _count_unmatched_calls(rows: list[SessionUsage]) -> list[int]:
    """Assign each ledger call to at most one of `rows`, and return how many calls each row has left."""
    time_range = min(row.started_at for row in rows), max(row.at for row in rows)
    with closing(sqlite3.connect(f"{get_ledger_path().as_uri()}?mode=ro", uri=True, timeout=30)) as database:
        calls: list[tuple[float, str, str]] = database.execute(_CALLS, time_range).fetchall()
    times = [call[0] for call in calls]
    remaining = [row.calls for row in rows]
    is_matched = bytearray(len(calls))
    # The strongest evidence comes first: a session label, then the same model, then the time alone.
    for evidence in ("session", "model", "time"):
        for row_index, row in enumerate(rows):
            sessions = (row.own_session, row.session) if evidence == "session" else ("",)
            for index in reversed(range(bisect_left(times, row.started_at), bisect_right(times, row.at))):
                if not remaining[row_index]:
                    break
                _, model, session = calls[index]
                if (
                    not is_matched[index]
                    and session in sessions
                    and (evidence != "model" or model == row.model)
                ):
                    is_matched[index] = True
                    remaining[row_index] -= 1
    return remaining


def _scale_usage(row: SessionUsage, call_count: int) -> SessionUsage:
    share = call_count / row.calls
    return row._replace(
        calls=call_count,
        prompt_tokens=round(row.prompt_tokens * share),
        output_tokens=round(row.output_tokens * share),
        cache_read_tokens=round(row.cache_read_tokens * share),
        cache_write_tokens=round(row.cache_write_tokens * share),
        usd=row.usd and row.usd * share,
    )
