"""The ledger of model calls. Any number of threads and processes may each open the same file.

It stores no prompt, response or key. `reservations.py` writes to it.
"""

import math
import sqlite3
import time
from collections.abc import Generator, Iterable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.money import to_units, to_usd
from hermes_superpowers.gateway.accounting import queries
from hermes_superpowers.gateway.accounting.owner_locks import OwnerLocks
from hermes_superpowers.gateway.accounting.queries import ALL_TIME, GroupBy, Period, UsageTotal
from hermes_superpowers.gateway.accounting.schema import LABEL_COLUMNS, SCOPE_KEYS, Scope, connect_database

Basis = Literal["metered", "estimated", "unpriced", "subscription"]


class Tokens(NamedTuple):
    prompt: int = 0
    """Cache reads and writes included."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Labels:
    """The attributes by which a call is capped and reported."""

    model: str
    upstream: str = ""
    bucket: str = ""
    session: str = ""
    at: float = field(default_factory=time.time)

    @cached_property
    def day(self) -> str:
        return date.fromtimestamp(self.at).isoformat()

    @property
    def row(self) -> tuple[object, ...]:
        """The values of `LABEL_COLUMNS`."""
        return (self.at, self.day, self.model, self.upstream, self.bucket, self.session)


class Charge(NamedTuple):
    usd: Decimal
    tokens: Tokens = Tokens()
    basis: Basis = "metered"


class Limit(NamedTuple):
    scope: Scope
    key: str
    usd: Decimal
    balance_reserve_usd: Decimal = Decimal(0)
    """The reserve on an upstream's balance, which `usd` already excludes."""


class LimitUsage(NamedTuple):
    limit: Limit
    spent: Decimal
    reserved: Decimal

    @property
    def remaining(self) -> Decimal:
        """The amount not yet spent, including what is reserved."""
        return max(self.limit.usd - self.spent, Decimal(0))


def get_ledger_path() -> Path:
    """Return the path of the default ledger."""
    return paths.get_state_directory() / "ledger.db"


class Ledger:
    """A connection to the ledger at `path`, for one thread at a time.

    Opening it creates a missing file and calls `charge_abandoned_reservations`. It raises UserError if the
    file is unreadable, damaged or of another format.
    """

    def __init__(self, path: Path) -> None:
        self.path = path = path.resolve()
        try:
            with ExitStack() as stack:
                self.owners = OwnerLocks(path.with_name(f"{path.name}-owners"))
                with self.owners.lock_directory():
                    self.connection = connect_database(path)
                stack.callback(self.close)
                self.charge_abandoned_reservations()
                stack.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise UserError(
                f"Cannot open the ledger {path}: {error}. Check its permissions. If it is damaged, restore "
                "it from a backup, or move it away: the caps then count from zero."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. Its unsettled reservations are then abandoned."""
        self.connection.close()
        self.owners.close()

    @contextmanager
    def begin_write(self) -> Generator[None]:
        """Take the write lock, and commit on success."""
        self.connection.execute("BEGIN IMMEDIATE")
        with self.connection:
            yield

    def insert_call(self, labels: Labels, charge: Charge) -> None:
        """Record a finished call, in the current transaction."""
        row = (*labels.row, charge.basis, to_units(charge.usd), *charge.tokens)
        self.connection.execute("INSERT INTO calls VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", row)

    def charge_abandoned_reservations(self) -> None:
        """Charge in full the reservations of gateways that are no longer running."""
        owner_ids = {owner_id for (owner_id,) in self.connection.execute("SELECT owner FROM holds")}
        columns = f"{LABEL_COLUMNS}, basis, amount"
        for owner_id in owner_ids - self.owners.list_live_owners():
            with self.begin_write():
                self.connection.execute(
                    f"INSERT INTO calls ({columns}) SELECT {columns} FROM holds WHERE owner = ?", (owner_id,)
                )
                self.connection.execute("DELETE FROM holds WHERE owner = ?", (owner_id,))

    def get_usage(self, limit: Limit) -> LimitUsage:
        """Return the amounts spent and reserved under `limit`."""
        query = f"""SELECT ifnull((SELECT cost FROM spent WHERE scope = :scope AND key = :key), 0),
            (SELECT ifnull(sum(amount), 0) FROM holds AS new WHERE {SCOPE_KEYS[limit.scope]} = :key)"""
        spent, reserved = self.connection.execute(query, {"scope": limit.scope, "key": limit.key}).fetchone()
        return LimitUsage(limit, to_usd(spent), to_usd(reserved))

    def get_totals(self, by: GroupBy, period: Period = ALL_TIME) -> dict[str, UsageTotal]:
        """Return the totals in `period` for each value of the label `by`, sorted by that value.

        Calls with no bucket or session are under "". Days are local, as YYYY-MM-DD.
        """
        query = f"SELECT name, {queries.SUMS} FROM ({queries.select_rows(by)}) GROUP BY name ORDER BY name"
        rows = self.connection.execute(query, queries.bind_period(period))
        return {name: queries.build_total(sums) for name, *sums in rows}

    def get_total(
        self, period: Period = ALL_TIME, *, bucket: str | None = None, session: str | None = None
    ) -> UsageTotal:
        """Return the total of the calls in `period`, optionally only of one `bucket` or `session`."""
        rows = queries.select_rows("day" if bucket is None else "bucket")
        query = f"""SELECT {queries.SUMS} FROM ({rows if session is None else queries.SESSION_ROWS})
            WHERE :bucket IS NULL OR name = :bucket"""
        parameters = queries.bind_period(period) | {"bucket": bucket, "session": session}
        return queries.build_total(self.connection.execute(query, parameters).fetchone())

    def get_spent_usd(self, *, bucket: str | None = None) -> Decimal:
        """Return the amount billed, optionally only in `bucket`. It excludes calls with no known price."""
        return self.get_total(bucket=bucket).usd

    def get_prompt_percentiles(
        self, period: Period = ALL_TIME, percents: Iterable[int] = (50, 90, 99)
    ) -> dict[int, int]:
        """Return prompt tokens at `percents`, by nearest rank. Empty if no call in `period` had usage."""
        source = "FROM calls WHERE prompt_tokens > 0 AND at >= :since AND at < :until"
        parameters = queries.bind_period(period)
        (count,) = self.connection.execute(f"SELECT count(*) {source}", parameters).fetchone()
        query = f"SELECT prompt_tokens {source} ORDER BY prompt_tokens DESC LIMIT 1 OFFSET :offset"
        offsets = {percent: count - max(1, math.ceil(count * percent / 100)) for percent in percents if count}
        return {
            percent: self.connection.execute(query, parameters | {"offset": offset}).fetchone()[0]
            for percent, offset in offsets.items()
        }
