import math
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.accounting.ledger import Charge, Labels, Ledger, Limit, Tokens
from hermes_superpowers.gateway.accounting.queries import Period, UsageTotal
from hermes_superpowers.gateway.accounting.reservations import InsufficientBudgetError, reserve_cost
from support.gateway import record_calls

START = datetime(2027, 1, 30)
CALLS = [
    (
        Labels(
            f"m{i % 2}",
            "u",
            f"b{i % 3}" * (i % 4 > 0),
            f"s{i // 9}",
            (START + timedelta(hours=i)).timestamp(),
        ),
        Charge(Decimal(i) / 10**7, Tokens(1 + i * 37 % 100, 5, 1)),
    )
    for i in range(96)
]
DATETIMES = st.none() | st.integers(-4, 20).map(lambda n: START + timedelta(hours=6 * n))


@pytest.fixture(scope="module")
def populated_ledger(tmp_path_factory):
    with Ledger(tmp_path_factory.mktemp("ledger") / "a b.db") as ledger:
        record_calls(ledger, CALLS)
        yield ledger


@given(DATETIMES, DATETIMES, st.sampled_from(["day", "model", "bucket", "session"]))
def test_reports_equal_sum_of_calls(populated_ledger, since, until, by):
    low, high = since.timestamp() if since else 0, until.timestamp() if until else math.inf
    calls_in_period = [(labels, charge) for labels, charge in CALLS if low <= labels.at < high]
    expected = {}
    for labels, charge in calls_in_period:
        expected[getattr(labels, by)] = expected.get(getattr(labels, by), 0) + charge.usd
    sizes = sorted(charge.tokens.prompt for _, charge in calls_in_period)
    period = Period(since, until)

    assert {name: total.usd for name, total in populated_ledger.get_totals(by, period).items()} == expected
    assert populated_ledger.get_total(period).calls == len(calls_in_period)
    assert populated_ledger.get_total(period).cache_hit_rate == (len(sizes) / sum(sizes) if sizes else None)
    assert populated_ledger.get_prompt_percentiles(period) == {
        percent: sizes[math.ceil(len(sizes) * percent / 100) - 1] for percent in (50, 90, 99) if sizes
    }


def test_total_filters_by_session_and_bucket(populated_ledger):
    assert populated_ledger.get_total(session="s2").calls == 9
    assert populated_ledger.get_total(session="s2", bucket="b1").usd == Decimal(19 + 22 + 25) / 10**7


def test_unused_bucket_has_zero_total(populated_ledger):
    assert populated_ledger.get_total(bucket="'; --") == UsageTotal()


def test_concurrent_connections_create_one_ledger_and_respect_limit(tmp_path):
    def try_reservation(_):
        with Ledger(tmp_path / "new" / "ledger.db") as ledger:
            try:
                with ledger.begin_write():
                    usage = ledger.get_usage(Limit("total", "", Decimal("0.7")))
                    return reserve_cost(ledger, Labels("m"), Charge(Decimal("0.1")), [usage])
            except InsufficientBudgetError:
                return None

    with ThreadPoolExecutor(20) as pool:
        assert len(list(filter(None, pool.map(try_reservation, range(20))))) == 7


def test_damaged_or_newer_ledger_is_refused_and_unchanged(tmp_path):
    path = tmp_path / "ledger.db"
    Ledger(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="not a ledger of format 1"):
        Ledger(path)

    path.write_text("damaged" * 100)
    with pytest.raises(UserError, match="Cannot open the ledger"):
        Ledger(path)
    assert path.read_text() == "damaged" * 100


@pytest.mark.parametrize("size", [0, 50, 4096, 20_480, -1, -4096])
def test_truncated_ledger_is_refused_and_unchanged(tmp_path, size):
    path = tmp_path / "ledger.db"
    with Ledger(path) as ledger:
        record_calls(ledger, CALLS)
    content = path.read_bytes()[:size]
    path.write_bytes(content)

    with pytest.raises(UserError, match=r"Cannot open the ledger.*backup"):
        Ledger(path)
    assert path.read_bytes() == content


def test_new_ledger_ignores_log_of_ledger_that_was_moved_away(tmp_path):
    path, log_path = tmp_path / "ledger.db", tmp_path / "ledger.db-wal"
    with Ledger(path) as ledger:
        record_calls(ledger, CALLS)
        log_content = log_path.read_bytes()
    path.rename(tmp_path / "old.db")
    log_path.write_bytes(log_content)

    with Ledger(path) as ledger:
        assert ledger.get_total() == UsageTotal()
