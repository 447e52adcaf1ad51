"""Authentication, the allow-list and request limits."""

import json
import socket
from decimal import Decimal
from urllib.parse import urlsplit

import psutil
import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.backends.scripted import Reply, ScriptedBackend
from hermes_superpowers.gateway.server.handler import MAX_REQUEST_BYTES
from support.gateway import MockProvider, call_model, fetch_response


def test_listed_model_is_served_by_name_and_alias(start_gateway, provider, ledger):
    address = start_gateway(model={"aliases": ["short"]})

    assert call_model(address).json["choices"][0]["message"]["content"] == "Hi"
    assert call_model(address, "short").headers["X-Superpowers-Model"] == "m"
    assert [body["model"] for body in provider.received] == ["real", "real"]
    assert ledger.get_totals("model")["m"].calls == 2


@pytest.mark.parametrize("fields", [{"model": "real"}, {"model": "M"}, {"models": ["dear"]}, {"preset": "x"}])
def test_unlisted_model_does_not_reach_provider(start_gateway, provider, fields):
    assert call_model(start_gateway(), **fields).status == 403
    assert not provider.received


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Bearer é"])
def test_every_route_requires_token(start_gateway, authorization):
    address, headers = start_gateway(), {"Authorization": authorization}

    assert call_model(address, headers=headers).status == 401
    assert fetch_response(address, "/models", headers=headers).status == 401
    assert fetch_response(address, "/budget", headers=headers).status == 401


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://a.example"}, {"Sec-Fetch-Site": "cross-site"}, {"Host": "a.example:8788"}]
)
def test_web_page_is_refused_even_with_token(start_gateway, provider, headers):
    assert call_model(start_gateway(), headers=headers).status == 403
    assert not provider.received


def test_server_listens_only_on_loopback(start_gateway):
    port = urlsplit(start_gateway().url).port
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN]

    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"\xff",
        b'{"model": 1}',
        b'{"model": "m"}',
        b'{"model": "m", "messages": [1]}',
        b"[" * 10**5,
    ],
    ids=lambda body: repr(body[:40]),
)
def test_malformed_request_returns_400(start_gateway, provider, body):
    assert fetch_response(start_gateway(), "/chat/completions", body).status == 400
    assert not provider.received


def test_oversized_request_is_refused_before_reading(start_gateway):
    assert (
        fetch_response(
            start_gateway(), "/chat/completions", b"", {"Content-Length": MAX_REQUEST_BYTES + 1}
        ).status
        == 413
    )


def test_multi_megabyte_prompt_is_served(start_gateway):
    assert call_model(start_gateway(), messages=[{"role": "user", "content": "x" * 5_000_000}]).status == 200


def test_headers_set_bucket_and_session_and_url_overrides_bucket(start_gateway, ledger):
    address = start_gateway()
    headers = {"X-Superpowers-Bucket": "a", "X-Superpowers-Session": "s"}
    call_model(address, headers=headers)
    call_model(address.for_bucket("nightly/é 1"), headers=headers)

    assert list(ledger.get_totals("bucket")) == ["a", "nightly/é 1"]
    assert ledger.get_spent_usd(bucket="a") == Decimal("0.001")
    assert ledger.get_totals("session")["s"].calls == 2
    assert fetch_response(address.for_bucket("a"), "/models").status == 200
    assert call_model(address.for_bucket("a" * 201)).status == 400
    assert call_model(address.for_bucket("a\nb")).status == 400


def test_provided_backend_needs_no_upstream(start_gateway):
    address = start_gateway({"own": ScriptedBackend(lambda _: Reply("Mine"))}, model={"upstream": "own"})

    assert call_model(address).json["choices"][0]["message"]["content"] == "Mine"


def test_unknown_upstream_prevents_startup(start_gateway):
    with pytest.raises(UserError, match=r"models.m.upstream: unknown upstream 'mian'; did you mean 'main'"):
        start_gateway(model={"upstream": "mian"})


def test_exception_and_malformed_http_do_not_log_request(start_gateway, caplog):
    def script(prompt):
        raise RuntimeError(prompt.text)

    caplog.set_level("DEBUG")
    address = start_gateway({"main": ScriptedBackend(script)})
    response = call_model(address)
    with socket.create_connection(("127.0.0.1", urlsplit(address.url).port), timeout=60) as raw:
        raw.sendall(f"POST / HTTP/1.1\r\nAuthorization Bearer {address.token}\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)

    assert response.status == 500
    assert "RuntimeError" in caplog.text
    assert "Hello" not in caplog.text + response.body.decode()
    assert address.token not in caplog.text


def test_upstream_header_selects_model_by_provider_id(start_gateway, provider, ledger):
    address, headers = start_gateway(), {"X-Superpowers-Upstream": "main"}

    assert [call_model(address, model, headers).status for model in ("real", "m", "other")] == [200, 200, 403]
    assert call_model(address, "real", {"X-Superpowers-Upstream": "typo"}).status == 403
    assert ledger.get_totals("model")["m"].calls == 2


def test_unlisted_model_is_served_only_with_price_and_under_same_cap(start_gateway, provider, ledger):
    upstream, headers = {"allow_unlisted_models": True, "local": False}, {"X-Superpowers-Upstream": "main"}
    address = start_gateway(upstream=upstream, caps={"daily_usd": 0.3})

    assert call_model(address, "claude-sonnet-5-6", headers).status == 200
    assert ledger.get_totals("model")["claude-sonnet-5-6"].usd == Decimal("0.003")
    assert call_model(address, "gpt-5.5", headers).status == 402
    assert call_model(address, "no-such-model", headers).error["type"] == "superpowers_price"
    assert call_model(address, "claude-sonnet-5-6").error["type"] == "superpowers_model"
    assert len(provider.received) == 1


def test_request_for_one_upstream_is_not_served_by_another(start_gateway, provider):
    with MockProvider() as other_provider:
        upstreams = {
            "main": {"base_url": provider.url},
            "other": {"base_url": other_provider.url, "allow_unlisted_models": True},
        }
        assert (
            call_model(start_gateway(upstreams=upstreams), "m", {"X-Superpowers-Upstream": "other"}).status
            == 200
        )

    assert (provider.received, other_provider.received[0]["model"]) == ([], "m")


@pytest.mark.parametrize(("prefix", "text"), [(b"", "cut \ud83d"), (b"\xef\xbb\xbf", "é"), (b"", "😀\x00")])
def test_unusual_text_reaches_provider_unchanged(start_gateway, provider, prefix, text):
    messages = [{"role": "user", "content": text}]
    body = prefix + json.dumps({"model": "m", "messages": messages}).encode()

    assert fetch_response(start_gateway(caps={"total_usd": 0.1}), "/chat/completions", body).status == 200
    assert provider.received[0]["messages"] == messages
