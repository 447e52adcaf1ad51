"""The ledger under a power cut, a slow disk and another process's lock."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from decimal import Decimal

from hermes_superpowers.gateway.accounting.ledger import Ledger, Limit, get_ledger_path
from hermes_superpowers.gateway.address import GatewayAddress
from support.gateway import (
    DONE,
    begin_stream,
    build_request_body,
    build_response,
    call_model,
    fetch_response,
    pause_stream,
    send_request,
)
from support.tools import wait_until


@contextmanager
def lock_ledger():
    with closing(sqlite3.connect(get_ledger_path(), isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def test_power_cut_loses_no_call_and_no_reservation(
    start_gateway, provider, resume_event, monkeypatch, tmp_path
):
    """After the simulated power cut, the log has only the bytes that it had at its last fsync."""
    log_path, flushed = get_ledger_path().with_name("ledger.db-wal"), [b""]

    def record_flush(descriptor):
        if os.path.samestat(os.fstat(descriptor), log_path.stat()):
            flushed[0] = log_path.read_bytes()

    address = start_gateway()
    database_content = get_ledger_path().read_bytes()
    monkeypatch.setattr(os, "fsync", record_flush)
    for _ in range(20):
        call_model(address)
    provider.script = pause_stream(resume_event)
    connection, _ = begin_stream(address)
    wait_until(lambda: flushed[0] == log_path.read_bytes(), 20)
    (tmp_path / "ledger.db").write_bytes(database_content)
    (tmp_path / "ledger.db-wal").write_bytes(flushed[0])
    resume_event.set()
    connection.close()

    with Ledger(tmp_path / "ledger.db") as ledger:
        assert (ledger.get_total().calls, ledger.get_spent_usd()) == (21, Decimal("0.03"))


def test_calls_do_not_wait_for_flush(start_gateway, resume_event, monkeypatch):
    address, flushes = start_gateway(), []
    monkeypatch.setattr(os, "fsync", lambda _: flushes.append(resume_event.wait(120)))

    assert [call_model(address).status for _ in range(3)] == [200] * 3
    assert flushes == []
    resume_event.set()
    wait_until(lambda: flushes)


def test_only_new_calls_wait_for_write_lock(start_gateway, provider, ledger, resume_event):
    address = start_gateway(caps={"total_usd": 1})
    provider.script = pause_stream(resume_event)
    connection, stream = begin_stream(address)
    provider.script = build_response
    with ThreadPoolExecutor() as pool, closing(connection):
        with lock_ledger():
            new_call = pool.submit(call_model, address)
            resume_event.set()
            assert stream.read().endswith(DONE)
            assert (
                fetch_response(GatewayAddress(address.url.removesuffix("/v1"), ""), "/healthz").status == 200
            )
            assert fetch_response(address, "/budget").json["remaining_usd"] == 1
            assert (new_call.done(), len(provider.received)) == (False, 1)
        assert new_call.result().status == 200

    assert ledger.get_spent_usd() == Decimal("0.002")


def test_wait_for_write_lock_times_out(start_gateway, provider):
    address = start_gateway(gateway={"wait_seconds": 0.1})
    with lock_ledger():
        response = call_model(address)

    assert (response.status, response.error["type"], provider.received) == (503, "superpowers_ledger", [])


def test_clients_that_disconnect_during_admission_leave_no_reservation(start_gateway, provider, ledger):
    address = start_gateway()
    for _ in range(30):
        send_request(address, "/chat/completions", build_request_body("chat")).close()
    call_model(address)

    wait_until(lambda: ledger.get_usage(Limit("total", "", Decimal(1))).reserved == 0, 20)
    assert ledger.get_spent_usd() == Decimal("0.001") * len(provider.received)
