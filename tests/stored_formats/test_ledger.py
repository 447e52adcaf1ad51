"""A ledger of format 1: a call of each basis, a prompt count, and a killed gateway's reservation."""

from decimal import Decimal
from pathlib import Path

import pytest

from hermes_superpowers.gateway.accounting.ledger import Ledger, Limit
from hermes_superpowers.gateway.accounting.prompt_prefixes import compute_prompt_bound
from hermes_superpowers.gateway.accounting.queries import UsageTotal
from hermes_superpowers.gateway.accounting.token_bounds import HIDDEN_PROMPT_TOKENS
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread
from support.gateway import HELLO, MockProvider, build_config, call_model


@pytest.fixture
def ledger_path(tmp_path):
    return (Path(__file__).parent / "v1/ledger/ledger.db").copy_into(tmp_path)


def test_every_stored_value_loads(ledger_path):
    with Ledger(ledger_path) as ledger:
        assert ledger.get_total() == UsageTotal(
            5, 1, 1530, 153, 700, 200, Decimal(2), Decimal("0.75"), Decimal("0.03")
        )
        assert list(ledger.get_totals("day")) == ["2026-12-01", "2026-12-02", "2026-12-03"]
        assert list(ledger.get_totals("model")) == ["big", "odd", "sonnet"]
        assert list(ledger.get_totals("session")) == ["", "s1", "s2", "s3"]
        assert ledger.get_spent_usd(bucket="pipeline:nightly:r1:fix") == Decimal("0.5")
        assert ledger.get_usage(Limit("month", "2026-12", Decimal(5)))[1:] == (2, 0)
        assert ledger.get_usage(Limit("upstream", "main", Decimal(5))).spent == 2
        bound = compute_prompt_bound(ledger, ["main", {"model": "real"}], HELLO)
        assert bound.max_tokens == 1234 + HIDDEN_PROMPT_TOKENS


def test_stored_spend_counts_against_cap(ledger_path):
    with MockProvider() as provider:
        config = GatewayConfig.model_validate(build_config(provider, caps={"total_usd": 2.01}))
        with serve_in_thread(config, ledger=ledger_path) as address:
            assert [call_model(address).status for _ in range(2)] == [200, 402]
    with Ledger(ledger_path) as ledger:
        assert ledger.get_spent_usd() == Decimal("2.001")
