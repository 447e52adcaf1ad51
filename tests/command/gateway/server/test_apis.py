"""Pass-through and metering on each of the three APIs."""

import json
from decimal import Decimal

import pytest

from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.apis import APIS
from hermes_superpowers.gateway.apis.events import decode_events
from hermes_superpowers.gateway.backends.scripted import Reply, ScriptedBackend, ToolCall
from hermes_superpowers.gateway.client import CAP_ERROR_TYPE, GatewayConnectionError, post_model_request
from support.gateway import (
    MockProvider,
    MockResponse,
    build_request_body,
    build_response,
    call_model,
    fetch_response,
)

LIMIT_FIELDS = {"chat": "max_tokens", "messages": "max_tokens", "responses": "max_output_tokens"}


@pytest.fixture(params=APIS)
def api(request, provider):
    provider.script = lambda body: build_response(body, api=request.param)
    return request.param


@pytest.mark.parametrize("stream", [False, True])
def test_only_key_and_output_limit_differ_from_client_request(
    start_gateway, provider, ledger, key_settings, api, stream
):
    address = start_gateway(upstream=key_settings | {"api": api}, caps={"daily_usd": 1})
    body = build_request_body(
        api, "real", stream=stream, think=False, reasoning_effort="none", provider={"data_collection": "deny"}
    )
    body |= {LIMIT_FIELDS[api]: 64_000} | (
        {"stream_options": {"include_usage": True}} if api == "chat" and stream else {}
    )
    headers = {
        "anthropic-beta": "a,b",
        "user-agent": "client/1.0",
        "x-title": "Hermes Agent",
        "accept": "application/json",
        "accept-encoding": "gzip, deflate",
    }
    private_headers = {
        "X-Superpowers-Upstream": "main",
        "X-Superpowers-Bucket": "b",
        "x-api-key": address.token,
    }
    provider.script = lambda _: expected
    expected = build_response(body, api=api)
    expected.headers = {"x-ratelimit-remaining-requests": "7", "X-Superpowers-Warning": "forged"}
    response = fetch_response(
        address, f"{APIS[api].PATH}?api-version=2025-04-15", body, headers | private_headers
    )

    key_header = {"x-api-key": "dummy/key"} if api == "messages" else {"authorization": "Bearer dummy/key"}
    (received_headers,) = provider.headers
    del received_headers["host"], received_headers["content-length"]
    assert received_headers == headers | key_header | {"content-type": "application/json"}
    assert provider.paths == [f"/v1{APIS[api].PATH}?api-version=2025-04-15"]
    assert list(provider.received[0].items()) == list((body | {LIMIT_FIELDS[api]: 1000}).items())
    assert response.body.strip() == (
        b"".join(expected.body).strip() if stream else json.dumps(expected.body).encode()
    )
    assert response.headers["x-ratelimit-remaining-requests"] == "7"
    assert "X-Superpowers-Warning" not in response.headers
    assert ledger.get_spent_usd(bucket="b") == Decimal("0.001")


def test_token_is_accepted_as_x_api_key(start_gateway, api):
    address = start_gateway(upstream={"api": api})

    assert (
        call_model(address, api=api, headers={"Authorization": "", "x-api-key": address.token}).status == 200
    )
    assert call_model(address, api=api, headers={"Authorization": "", "x-api-key": "wrong"}).status == 401


@pytest.mark.parametrize(("name", "value"), [("authorization", "Bearer dummy/key"), ("api-key", "dummy/key")])
def test_config_sets_key_header_and_extra_headers(start_gateway, provider, key_settings, name, value):
    settings = {"api": "messages", "api_key_header": name, "extra_headers": {"User-Agent": "mine"}}
    call_model(
        start_gateway(upstream=key_settings | settings), api="messages", headers={"User-Agent": "client"}
    )

    assert provider.headers[0].items() >= {name: value, "user-agent": "mine"}.items()
    assert "x-api-key" not in provider.headers[0]


@pytest.mark.parametrize(
    ("suffix", "path"),
    [
        ("", "/v1/messages?beta=true"),
        ("/v1/", "/v1/messages?beta=true"),
        ("/anthropic", "/anthropic/v1/messages?beta=true"),
        ("/v1/messages?beta=false", "/v1/messages?beta=false"),
    ],
)
def test_messages_base_url_may_omit_version(start_gateway, provider, suffix, path):
    address = start_gateway(upstream={"api": "messages", "base_url": provider.origin + suffix})
    fetch_response(address, "/messages?beta=true", build_request_body("messages"))

    assert provider.paths == [path]


def test_other_routes_are_refused_not_translated(start_gateway, provider, api):
    address = start_gateway(upstream={"api": api})
    for other_api in APIS.keys() - {api}:
        response = call_model(address, api=other_api)
        assert (response.status, response.error["type"]) == (400, "superpowers_api")
        assert f"/v1{APIS[api].PATH}" in response.error["message"]
    assert not provider.received


def test_cap_refusal_has_error_format_of_api(start_gateway, api):
    address = start_gateway(upstream={"api": api}, caps={"bucket_usd": 0}).for_bucket("b")
    response = post_model_request(address, api, build_request_body(api, stream=True))

    assert (response.status, *response.error[:2]) == (402, CAP_ERROR_TYPE, "bucket")
    assert json.loads(response.body).get("type") == ("error" if api == "messages" else None)


def test_provider_error_body_is_forwarded_unchanged(start_gateway, provider, ledger, api):
    body = {"type": "error", "error": {"message": "No", "code": 402, "metadata": {"a": 1}}, "request_id": "r"}
    provider.script = lambda _: MockResponse(body, 402, {"Retry-After": "3"})
    response = call_model(start_gateway(upstream={"api": api}), api=api, stream=True)

    assert (response.status, response.json, response.headers["Retry-After"]) == (402, body, "3")
    assert ledger.get_total().calls == 0


def test_interrupted_stream_ends_with_error_event_of_api(start_gateway, provider, ledger, api):
    provider.script = lambda body: MockResponse(
        [*build_response(body, api=api).body[: 1 if api == "chat" else 12], None]
    )
    response = call_model(start_gateway(upstream={"api": api}), api=api, stream=True)

    assert "interrupted" in APIS[api].decode_completion(response.body, stream=True)["error"]["message"]
    assert decode_events(response.body)[-1].get("type") == (None if api == "chat" else "error")
    assert ledger.get_total().estimated_usd == Decimal("0.01")


@pytest.mark.parametrize(
    ("budget", "requested", "expected"), [(8000, 64_000, 9000), (8000, 8500, 8500), (None, 64_000, 1000)]
)
def test_messages_output_limit_stays_above_thinking_budget(
    start_gateway, provider, budget, requested, expected
):
    thinking = {"type": "enabled", "budget_tokens": budget} if budget else {"type": "adaptive"}
    address = start_gateway(upstream={"api": "messages"}, caps={"total_usd": expected / 100_000})

    assert call_model(address, api="messages", max_tokens=requested, thinking=thinking).status == 200
    assert (provider.received[0]["max_tokens"], provider.received[0]["thinking"]) == (expected, thinking)


@pytest.mark.parametrize(
    ("model_id", "headers"), [("gpt-5.5", {}), ("real", {"X-Superpowers-Upstream": "main"})]
)
def test_max_completion_tokens_is_kept_where_provider_expects_it(start_gateway, provider, model_id, headers):
    call_model(start_gateway(model={"id": model_id}), headers=headers, max_completion_tokens=5000)

    assert (provider.received[0]["max_completion_tokens"], "max_tokens" in provider.received[0]) == (
        1000,
        False,
    )


@pytest.mark.parametrize(
    ("api", "effort", "expected"),
    [
        ("messages", "low", {"output_config": {"effort": "low"}}),
        ("messages", "none", {"thinking": {"type": "disabled"}}),
        ("responses", "low", {"reasoning": {"summary": "auto", "effort": "low"}}),
    ],
)
def test_reasoning_effort_uses_field_of_api(start_gateway, provider, api, effort, expected):
    address = start_gateway(upstream={"api": api}, model={"reasoning_effort": effort})
    call_model(address, api=api, reasoning={"summary": "auto", "effort": "high"})

    assert provider.received[0].items() >= expected.items()
    assert "reasoning_effort" not in provider.received[0]


IMAGE_BLOCK = {"type": "image", "source": {"type": "base64", "data": "A" * 500_000}}
IMAGE_PART = {"type": "input_image", "image_url": "https://a.example/a.png"}


def build_tool_result(*blocks):
    return {"messages": [{"role": "user", "content": [{"type": "tool_result", "content": list(blocks)}]}]}


def build_call_output(*parts):
    return {"input": [{"type": "function_call_output", "call_id": "a", "output": list(parts)}]}


@pytest.mark.parametrize(
    ("api", "fields", "status"),
    [
        ("messages", build_tool_result(IMAGE_BLOCK), 200),
        ("messages", build_tool_result(IMAGE_BLOCK, IMAGE_BLOCK), 402),
        ("messages", build_tool_result({"type": "document"}), 400),
        ("messages", {"system": "x" * 100_000}, 402),
        ("messages", {"tools": [{"name": "a", "input_schema": {}}]}, 200),
        ("messages", {"tools": [{"type": "web_search_20250305"}]}, 400),
        ("messages", {"speed": "fast"}, 400),
        ("messages", {"service_tier": "standard_only"}, 200),
        ("messages", {"context_management": {"edits": [{"type": "compact_20260112"}]}}, 400),
        ("messages", {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}, 200),
        ("responses", {"input": "Hello"}, 200),
        ("responses", {"input": [1]}, 400),
        ("responses", {"instructions": "x" * 100_000}, 402),
        ("responses", build_call_output(IMAGE_PART), 200),
        ("responses", build_call_output(IMAGE_PART, IMAGE_PART), 402),
        ("responses", build_call_output({"type": "input_file"}), 400),
        ("responses", {"input": [{"type": "reasoning", "id": "rs_1"}] * 6}, 402),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}, 400),
        ("responses", {"previous_response_id": "resp_1"}, 400),
        ("responses", {"background": True}, 400),
        ("responses", {"tools": [{"type": "web_search"}]}, 400),
    ],
    ids=lambda value: str(value)[:40],
)
def test_each_request_feature_is_reserved_or_refused(start_gateway, provider, api, fields, status):
    address = start_gateway(
        upstream={"api": api}, model={"price": {"input": 1, "output": 10}}, caps={"total_usd": 0.1}
    )

    assert call_model(address, api=api, **fields).status == status
    assert len(provider.received) == (status == 200)


@pytest.mark.parametrize("stream", [False, True])
def test_scripted_backend_answers_on_each_api(start_gateway, ledger, api, stream):
    backend = ScriptedBackend(lambda prompt: Reply(prompt.text, (ToolCall("read_file", {"path": "a"}),)))
    address = start_gateway({"scripted": backend}, model={"upstream": "scripted"})
    response = post_model_request(
        address, api, APIS[api].build_request("m", "Be brief.", "Hi") | {"stream": stream}
    )
    message = APIS[api].decode_completion(response.body, stream=stream)["choices"][0]["message"]

    assert message["content"] == "Be brief.\nHi"
    assert message["tool_calls"][0]["function"] == {"name": "read_file", "arguments": '{"path": "a"}'}
    assert ledger.get_spent_usd() > ledger.get_total().estimated_usd == 0


def test_client_reports_refused_connection():
    with MockProvider() as stopped_server:
        address = GatewayAddress(stopped_server.url, "dummy")

    with pytest.raises(GatewayConnectionError, match="ConnectionRefusedError"):
        post_model_request(address, "chat", {})
