"""The ledger's SQLite file: its schema, its creation and its validation.

Table, column and value names are stored data. A row of `holds` is a reservation.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Literal

from hermes_superpowers.core.errors import UserError

VERSION = 1
Scope = Literal["total", "month", "day", "model", "bucket", "upstream"]
SCOPE_KEYS = frozendict[Scope, str](
    {
        "total": "''",
        "month": "substr(new.day, 1, 7)",
        "day": "new.day",
        "model": "new.model",
        "bucket": "new.bucket",
        "upstream": "new.upstream",
    }
)
"""For each scope, the SQL expression for the key of the row `new`."""
LABEL_COLUMNS = "at, day, model, upstream, bucket, session"
MEASURES = (
    "calls",
    "unpriced",
    "prompt_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "cost",
    "estimated",
    "subscription",
)
_MIN_PAGE_BYTES = 4096
_DAILY_ROWS = ", ".join(
    f"(new.day, '{scope}', new.{scope}, {', '.join(f'new.{measure}' for measure in MEASURES)})"
    for scope in ("model", "bucket", "session")
)
_SPENT_ROWS = ", ".join(f"('{scope}', {key}, new.cost)" for scope, key in SCOPE_KEYS.items())
_SCHEMA = f"""
BEGIN;
CREATE TABLE holds (id INTEGER PRIMARY KEY, owner, {LABEL_COLUMNS}, basis, amount);
CREATE TABLE calls (
    {LABEL_COLUMNS}, basis, amount,
    prompt_tokens DEFAULT 0, output_tokens DEFAULT 0,
    cache_read_tokens DEFAULT 0, cache_write_tokens DEFAULT 0,
    calls AS (1),
    unpriced AS (basis = 'unpriced'),
    cost AS (amount * (basis != 'subscription')),
    estimated AS (amount * (basis = 'estimated')),
    subscription AS (amount * (basis = 'subscription'))
);
CREATE INDEX calls_by_day ON calls (day);
CREATE INDEX calls_by_size ON calls (prompt_tokens, at);
CREATE TABLE prompts (id INTEGER PRIMARY KEY, digest UNIQUE, tokens);
CREATE TABLE spent (scope, key, cost, PRIMARY KEY (scope, key)) WITHOUT ROWID;
CREATE TABLE daily (day, scope, key, {", ".join(MEASURES)}, PRIMARY KEY (day, scope, key)) WITHOUT ROWID;
CREATE TRIGGER add_up AFTER INSERT ON calls BEGIN
    INSERT INTO spent VALUES {_SPENT_ROWS}
        ON CONFLICT DO UPDATE SET cost = cost + excluded.cost;
    INSERT INTO daily VALUES {_DAILY_ROWS}
        ON CONFLICT DO UPDATE SET {", ".join(f"{m} = {m} + excluded.{m}" for m in MEASURES)};
END;
PRAGMA user_version = {VERSION};
COMMIT;
PRAGMA journal_mode = WAL;
"""


def _create_database(path: Path) -> None:
    """The file appears with its schema in it, so a file without one is always damaged, never new."""
    temporary_path = path.with_name(f".{path.name}.new")
    temporary_path.unlink(missing_ok=True)
    with closing(sqlite3.connect(temporary_path, isolation_level=None)) as connection:
        connection.executescript(_SCHEMA)
    for suffix in ("-wal", "-shm"):  # SQLite would apply the log of a ledger that was moved away
        path.with_name(path.name + suffix).unlink(missing_ok=True)
    temporary_path.replace(path)


def connect_database(path: Path) -> sqlite3.Connection:
    """Open the ledger at `path`, creating it if it is missing. The caller excludes other creators.

    Raise sqlite3.Error if it is damaged or truncated, and UserError if it has another format.
    """
    if not path.exists():
        _create_database(path)
    size = path.stat().st_size
    # SQLite detects missing pages, but takes an empty file for a new one and pads a partial page.
    if size == 0 or size % _MIN_PAGE_BYTES:
        raise sqlite3.DatabaseError(f"the file is truncated ({size:,} bytes)")
    connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON")
        if connection.execute("PRAGMA user_version").fetchone() != (VERSION,):
            raise UserError(f"{path} is not a ledger of format {VERSION}. Upgrade, or move the file away.")
    except BaseException:
        connection.close()
        raise
    return connection
