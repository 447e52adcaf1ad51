"""However a call ends, it is charged and its reservation is released."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from hermes_superpowers.gateway.accounting.ledger import Ledger, Limit, get_ledger_path
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.backends.base import GatewayError
from support.gateway import (
    DONE,
    FINISH,
    HELLO,
    TEXT,
    USAGE,
    MockResponse,
    begin_stream,
    build_config,
    build_response,
    call_model,
    encode_usage_event,
    pause_stream,
    send_request,
    start_gateway_process,
    write_config,
)
from support.tools import wait_until

ACTUAL_USD, RESERVED_USD = Decimal("0.001"), Decimal("0.01")
ERROR = chat.encode_event({"error": {"message": "Overloaded"}})


def get_ledger_totals(ledger):
    """Return the amounts spent and reserved."""
    return ledger.get_usage(Limit("total", "", Decimal(1)))[1:]


@pytest.mark.parametrize(
    ("chunks", "charge"),
    [
        ([TEXT, None], RESERVED_USD),
        ([None], RESERVED_USD),
        ([TEXT, FINISH, DONE], RESERVED_USD),
        ([TEXT, encode_usage_event()], RESERVED_USD),
        (
            [TEXT, FINISH, encode_usage_event({"prompt_tokens": 0, "completion_tokens": 0}), DONE],
            RESERVED_USD,
        ),
        (
            [TEXT, FINISH, encode_usage_event({"prompt_tokens": 9, "completion_tokens": -5}), DONE],
            RESERVED_USD,
        ),
        ([TEXT, ERROR], RESERVED_USD),
        ([ERROR], 0),
        ([TEXT, FINISH, encode_usage_event()], ACTUAL_USD),
    ],
)
def test_stream_without_final_usage_is_charged_reservation(start_gateway, provider, ledger, chunks, charge):
    provider.script = lambda _: MockResponse(chunks)
    response = call_model(start_gateway(), stream=True)

    assert get_ledger_totals(ledger) == (charge, 0)
    assert ledger.get_total().estimated_usd == (charge if charge == RESERVED_USD else 0)
    assert (b'"error"' in response.body) == (chunks[-1] in (None, ERROR))


@pytest.mark.parametrize("response", [build_response({}, None), MockResponse([b"{"]), MockResponse({}, 504)])
def test_non_streaming_response_without_usage_is_charged_reservation(
    start_gateway, provider, ledger, response
):
    provider.script = lambda _: response
    call_model(start_gateway())

    assert get_ledger_totals(ledger) == (RESERVED_USD, 0)


def test_call_rejected_by_proxy_is_not_charged(start_gateway, provider, ledger, monkeypatch):
    monkeypatch.setenv("https_proxy", provider.origin)
    response = call_model(start_gateway(upstream={"base_url": "https://provider.example/v1"}))

    assert "ClientHttpProxyError" in response.error["message"]
    assert get_ledger_totals(ledger) == (0, 0)


@pytest.mark.parametrize("stream", [False, True])
def test_call_is_drained_for_usage_after_client_disconnects(
    start_gateway, provider, ledger, resume_event, stream
):
    provider.script = lambda body: resume_event.wait(120) and build_response(body)
    address = start_gateway(gateway={"drain_seconds": 120})
    connection = send_request(
        address, "/chat/completions", {"model": "m", "messages": HELLO, "stream": stream}
    )
    wait_until(lambda: provider.received)
    connection.close()
    call_model(address, "unlisted")  # by now the gateway has detected the disconnection
    resume_event.set()

    wait_until(lambda: ledger.get_spent_usd())
    assert get_ledger_totals(ledger) == (ACTUAL_USD, 0)


def test_draining_times_out_and_charges_reservation(start_gateway, provider, ledger, resume_event):
    provider.script = pause_stream(resume_event)
    connection, response = begin_stream(start_gateway(gateway={"drain_seconds": 0.05}))
    assert get_ledger_totals(ledger) == (0, RESERVED_USD)
    response.close()
    connection.close()

    wait_until(lambda: ledger.get_spent_usd())
    assert get_ledger_totals(ledger) == (RESERVED_USD, 0)


@pytest.mark.parametrize("key", ["idle_seconds", "timeout_seconds"])
def test_stalled_provider_times_out(start_gateway, provider, ledger, resume_event, key):
    provider.script = pause_stream(resume_event)
    response = call_model(start_gateway(model={key: 0.2}), stream=True)

    assert f"models.m.{key}".encode() in response.body
    assert get_ledger_totals(ledger) == (RESERVED_USD, 0)


def test_waiting_call_charges_reservation_of_killed_gateway(start_gateway, provider, ledger, resume_event):
    provider.script = pause_stream(resume_event)
    write_config(build_config(provider, caps={"total_usd": 0.015}))
    other_gateway = start_gateway(caps={"total_usd": 0.015})
    with start_gateway_process() as (process, address), ThreadPoolExecutor() as pool:
        connection, _ = begin_stream(address)
        waiting = pool.submit(call_model, other_gateway)
        ledger.charge_abandoned_reservations()
        assert get_ledger_totals(ledger) == (0, RESERVED_USD)
        process.kill()

        assert waiting.result().status == 402
        connection.close()
    assert get_ledger_totals(ledger) == (RESERVED_USD, 0)


@pytest.mark.parametrize(("stop", "code"), [("kill", -9), ("terminate", 0)])
def test_gateway_stopped_during_call_records_charge(provider, resume_event, stop, code):
    provider.script = pause_stream(resume_event)
    write_config(build_config(provider, gateway={"drain_seconds": 0}))
    with start_gateway_process() as (process, address):
        connection, _ = begin_stream(address.for_bucket("b"))
        getattr(process, stop)()
        assert process.wait(90) == code
        connection.close()

    for _ in range(2):
        with Ledger(get_ledger_path()) as ledger:
            assert (get_ledger_totals(ledger), ledger.get_spent_usd(bucket="b")) == (
                (RESERVED_USD, 0),
                RESERVED_USD,
            )


def test_unwritable_ledger_refuses_calls_and_loses_no_charge(start_gateway, provider, ledger):
    address = start_gateway()
    with sqlite3.connect(get_ledger_path(), isolation_level=None) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON calls BEGIN SELECT raise(ABORT, 'disk full'); END")
        assert [call_model(address).status for _ in range(2)] == [200, 503]
        db.execute("DROP TRIGGER full")
    db.close()

    assert call_model(address).status == 200
    assert get_ledger_totals(ledger) == (2 * ACTUAL_USD, 0)


class SubscriptionStub:
    def __init__(self, usage):
        self.usage = usage

    async def is_on_subscription(self, model):
        return model == "real"

    async def complete(self, request, context):
        yield TEXT
        if self.usage is None:
            raise GatewayError(503, "Interrupted")
        yield FINISH + encode_usage_event(self.usage) + DONE


@pytest.mark.parametrize("price", [None, {"input": 0, "output": 10}])
def test_subscription_counts_against_no_cap(start_gateway, ledger, price):
    backend = SubscriptionStub(USAGE | {"subscription": True, "list_price_usd": 0.001})
    address = start_gateway(
        {"own": backend}, model={"upstream": "own", "price": price}, caps={"total_usd": 0}
    )
    assert call_model(address, stream=True).status == 200
    backend.usage = None
    assert b"Interrupted" in call_model(address, stream=True).body

    total = ledger.get_total()
    assert (total.calls, total.usd, total.subscription_usd, total.unpriced) == (2, 0, ACTUAL_USD, 0)


def test_model_outside_subscription_is_capped(start_gateway):
    address = start_gateway(
        {"own": SubscriptionStub(USAGE)}, model={"upstream": "own", "id": "expensive"}, caps={"total_usd": 0}
    )

    assert call_model(address).status == 402


def test_http_provider_cannot_report_subscription(start_gateway, provider, ledger):
    provider.script = lambda body: build_response(body, USAGE | {"subscription": True})
    call_model(start_gateway())

    assert ledger.get_spent_usd() == ACTUAL_USD
