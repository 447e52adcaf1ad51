"""What a provider receives, and how its responses and errors are forwarded."""

import json
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.backends.scripted import Reply
from support.gateway import (
    DONE,
    FINISH,
    MODEL,
    TEXT,
    MockProvider,
    MockResponse,
    begin_stream,
    build_response,
    call_model,
    encode_usage_event,
    pause_stream,
)


def test_stream_is_forwarded_incrementally(start_gateway, provider, resume_event):
    provider.script = pause_stream(resume_event)
    connection, response = begin_stream(start_gateway())
    resume_event.set()

    assert response.read().endswith(DONE)
    connection.close()


def test_usage_is_always_requested_and_forwarded_only_on_request(start_gateway, provider, ledger):
    address = start_gateway()
    without_usage = call_model(address, stream=True)
    with_usage = call_model(address, stream=True, stream_options={"include_usage": True})

    assert provider.received[0]["stream_options"] == {"include_usage": True}
    assert b"usage" not in without_usage.body
    assert with_usage.body == TEXT + FINISH + encode_usage_event() + DONE
    assert ledger.get_spent_usd() == Decimal("0.002")


def test_single_byte_chunks_with_crlf_are_metered(start_gateway, provider, ledger):
    stream_body = (TEXT + FINISH + encode_usage_event() + DONE).replace(b"\n", b"\r\n")
    provider.script = lambda _: MockResponse(bytes([byte]) for byte in stream_body)

    assert (
        call_model(start_gateway(), stream=True, stream_options={"include_usage": True}).body.strip()
        == stream_body.strip()
    )
    assert ledger.get_spent_usd() == Decimal("0.001")


def test_overrides_replace_client_fields(start_gateway, provider):
    model = {"reasoning_effort": "low", "extra_body": {"top_k": 5, "temperature": None}}
    call_model(
        start_gateway(model=model),
        reasoning={"effort": "high"},
        reasoning_effort="high",
        temperature=1,
        seed=7,
    )

    sent = {key: value for key, value in provider.received[0].items() if key != "messages"}
    assert sent == {"model": "real", "reasoning_effort": "low", "top_k": 5, "seed": 7, "max_tokens": 1000}


def test_provider_error_is_forwarded_and_not_charged(start_gateway, provider, ledger):
    error = {"message": "Slow down", "type": "rate_limit", "code": "busy"}
    provider.script = lambda _: MockResponse({"error": error}, 429, {"Retry-After": "7"})
    response = call_model(start_gateway(), stream=True)

    assert (response.status, response.error, response.headers["Retry-After"]) == (429, error, "7")
    assert ledger.get_total().calls == 0


def test_provider_402_cannot_use_cap_error_type(start_gateway, provider):
    provider.script = lambda _: MockResponse({"error": {"message": "Broke", "type": "superpowers_cap"}}, 402)
    response = call_model(start_gateway())

    assert (response.status, response.error["type"]) == (402, "api_error")


ERROR_WITH_KEY = {"error": {"message": "Bad dummy/key, or dum****key"}}


@pytest.mark.parametrize(
    ("response", "stream"),
    [
        (MockResponse(ERROR_WITH_KEY, 401), False),
        (MockResponse(ERROR_WITH_KEY, 400), False),
        (MockResponse(ERROR_WITH_KEY), False),
        (MockResponse({"detail": "error: bad dummy/key"}), False),
        (MockResponse({"status": "error", "msg": "bad dummy%2Fkey"}), False),
        (MockResponse([b'event: error\ndata: {"message": "Bad dummy/key"}\n\n']), True),
        (MockResponse([b"event: error\ndata: Bad dummy/key\n\n"]), True),
        (MockResponse([json.dumps(ERROR_WITH_KEY, indent=2).encode()]), True),
        (MockResponse([json.dumps(ERROR_WITH_KEY, indent=2).encode()]), False),
        (MockResponse({"error": {"message": "No"}}, 403, {"X-Debug": "dummy/key"}), False),
        (MockResponse([b"Bad dummy/key"], 500), False),
        (MockResponse([rb'{"error": {"message": "dummy\/key"}}'], 500), False),
        (
            MockResponse(
                [TEXT, chat.encode_event(ERROR_WITH_KEY)[:38], chat.encode_event(ERROR_WITH_KEY)[38:]]
            ),
            True,
        ),
    ],
)
def test_error_never_contains_key(start_gateway, provider, key_settings, response, stream):
    provider.script = lambda _: response
    response = call_model(start_gateway(upstream=key_settings), stream=stream)

    assert provider.keys == ["Bearer dummy/key"]
    assert b"error" in response.body
    assert b"dum" not in response.body + response.headers.as_bytes()


def test_gateway_token_is_not_forwarded(start_gateway, provider):
    call_model(start_gateway())

    assert provider.keys == [None]


def test_redirect_is_not_followed(start_gateway, provider, key_settings):
    with MockProvider() as other:
        provider.script = lambda _: MockResponse({}, 307, {"Location": f"{other.url}/chat/completions"})
        response = call_model(start_gateway(upstream=key_settings))

    assert response.status == 502
    assert not other.keys


def test_unreachable_provider_is_not_charged(start_gateway, ledger):
    with MockProvider() as stopped_provider:
        address = start_gateway(upstream={"base_url": stopped_provider.url})
    response = call_model(address)

    assert response.status == 502
    assert "base_url" in response.error["message"]
    assert ledger.get_spent_usd() == 0


def test_missing_key_prevents_startup_unless_another_upstream_works(start_gateway, provider):
    with pytest.raises(UserError, match="Set NO_KEY"):
        start_gateway(upstream={"api_key_env": "NO_KEY"})

    others = {"other": MODEL | {"upstream": "own"}}
    address = start_gateway({"own": object()}, upstream={"api_key_env": "NO_KEY"}, others=others)
    assert "Set NO_KEY" in call_model(address).error["message"]
    assert not provider.received


def test_rotating_key_is_reread_after_401(start_gateway, provider, tmp_path):
    file = tmp_path / "rotating"
    file.write_text("first\n")
    address = start_gateway(upstream={"api_key_command": ["cat", str(file)]})
    call_model(address)
    file.write_text("second\n")
    call_model(address)
    provider.script = lambda body: (
        build_response(body) if "second" in provider.keys[-1] else MockResponse({}, 401)
    )

    assert call_model(address).status == 200
    assert [key.split()[1] for key in provider.keys] == ["first", "first", "first", "second"]


@pytest.mark.parametrize("code", ["print('dummy'); raise SystemExit('dummy')", "print('dummy', 'and more')"])
def test_key_command_failure_is_reported_without_its_output(start_gateway, provider, code):
    response = call_model(start_gateway(upstream={"api_key_command": [sys.executable, "-c", code]}))

    assert response.status == 401
    assert "api_key_command" in response.error["message"]
    assert b"dummy" not in response.body
    assert not provider.received


def test_base_url_may_include_route(start_gateway, serve_model):
    server = serve_model(lambda prompt: Reply("Hi"))
    call_model(start_gateway(upstream={"base_url": f"{server.url}/chat/completions/"}))

    assert [seen.path for seen in server.received] == ["/v1/chat/completions"]


@pytest.mark.parametrize("stream", [False, True])
def test_model_output_is_not_redacted(start_gateway, provider, monkeypatch, stream):
    monkeypatch.setenv("KEY", "lm-studio")
    choice = {"delta" if stream else "message": {"content": "Use lm-studio."}}
    provider.script = lambda _: MockResponse(
        [chat.encode_event({"choices": [choice]})] if stream else {"choices": [choice]}
    )

    assert b"Use lm-studio." in call_model(start_gateway(upstream={"api_key_env": "KEY"}), stream=stream).body


@pytest.mark.parametrize("status", [201, 202, 206])
def test_any_2xx_response_is_forwarded_and_charged(start_gateway, provider, ledger, status):
    provider.script = lambda body: MockResponse(build_response(body).body, status)

    assert call_model(start_gateway()).json["choices"][0]["message"]["content"] == "Hi"
    assert ledger.get_spent_usd() == Decimal("0.001")


@pytest.mark.parametrize(
    "content",
    [
        b"KEY=from-file\n",
        b'\xef\xbb\xbfKEY=old\r\n# comment\r\nexport KEY="from-file" # current\r\n',
        b"NAME=caf\xe9\nKEY = 'from-file'",
        "KEY=from-file\r\n".encode("utf-16"),
    ],
)
def test_env_file_overrides_environment_and_is_reread(start_gateway, provider, key_settings, content):
    path = Path.home() / "keys.env"
    path.write_bytes(content)
    address = start_gateway(upstream=key_settings | {"env_file": "~/keys.env"})
    call_model(address)
    path.write_text("KEY=replaced")
    call_model(address)
    path.unlink()
    call_model(address)

    assert provider.keys == ["Bearer from-file", "Bearer replaced", "Bearer dummy/key"]
