"""Edits of the config file while the gateway runs."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.gateway.accounting.ledger import get_ledger_path
from hermes_superpowers.gateway.client import fetch_budget
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server import reload
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread
from support.gateway import (
    DONE,
    MODEL,
    MockProvider,
    begin_stream,
    build_config,
    build_response,
    call_model,
    pause_stream,
    write_config,
)
from support.tools import wait_until


@pytest.fixture
def address(provider, monkeypatch):
    monkeypatch.setattr(reload, "POLL_SECONDS", 0.02)
    write_config(build_config(provider, caps={"daily_usd": 0.015}))
    config = load_config(GatewayConfig)
    with serve_in_thread(
        config, ledger=get_ledger_path(), reload_config=lambda: load_config(GatewayConfig)
    ) as served:
        yield served


def test_lowered_cap_applies_without_restart(address, provider):
    assert call_model(address).status == 200
    write_config(build_config(provider, caps={"daily_usd": 0.001}))

    wait_until(lambda: fetch_budget(address).remaining_usd == 0)
    assert call_model(address).status == 402


def test_new_upstream_and_model_are_served(address, provider):
    with MockProvider() as other_provider:
        config = build_config(provider, others={"new": MODEL | {"upstream": "other"}})
        config["upstreams"]["other"] = {"base_url": other_provider.url}
        write_config(config)

        wait_until(lambda: call_model(address, "new").status == 200)
        assert (len(other_provider.received), provider.received) == (1, [])


def test_raised_cap_admits_waiting_call_and_stream_continues(address, provider, ledger, resume_event):
    provider.script = pause_stream(resume_event)
    connection, stream = begin_stream(address)
    provider.script = build_response
    with ThreadPoolExecutor() as pool:
        waiting_call = pool.submit(call_model, address)
        write_config(build_config(provider, caps={"daily_usd": 1}))
        assert waiting_call.result().status == 200
    resume_event.set()

    assert stream.read().endswith(DONE)
    assert ledger.get_spent_usd() == Decimal("0.002")
    connection.close()


@pytest.mark.parametrize(
    "content", ["caps: {daily_usd: [", "caps: {daily: 1}", "models: {m: {upstream: typo}}", "", None]
)
def test_invalid_edit_keeps_previous_config_and_is_reported(address, provider, caplog, content):
    if content is None:
        paths.get_config_path().unlink()
    else:
        paths.get_config_path().write_text(content)

    wait_until(lambda: fetch_budget(address).config_error)
    assert call_model(address).status == 200
    assert fetch_budget(address).remaining_usd == 0.014
    assert caplog.text.count("previous one stays in effect") == 1

    write_config(build_config(provider, caps={"daily_usd": 0.015}))
    wait_until(lambda: fetch_budget(address).config_error is None)
