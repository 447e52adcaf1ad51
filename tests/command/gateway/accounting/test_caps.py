"""Spend never exceeds a cap."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.gateway.accounting.ledger import Charge, Labels
from hermes_superpowers.gateway.apis import APIS, chat
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.client_request import parse_request
from hermes_superpowers.gateway.server.routes import build_routes
from hermes_superpowers.gateway.server.upstream_request import build_upstream_request
from support.gateway import (
    HELLO,
    MODEL,
    USAGE,
    MockResponse,
    begin_stream,
    build_config,
    build_response,
    call_model,
    fetch_response,
    pause_stream,
    record_calls,
    start_gateway_process,
    write_config,
)

DAY = 86_400
CHEAP = {"cheap": MODEL | {"id": "small", "price": {"input": 0, "output": 1}}}


def record_spend(ledger, usd, model="m", **labels):
    record_calls(ledger, [(Labels(model, **labels), Charge(Decimal(usd)))])


@pytest.mark.parametrize(
    ("caps", "key"),
    [
        ({"total_usd": 0.012}, "caps.total_usd"),
        ({"monthly_usd": 0.012}, "caps.monthly_usd"),
        ({"daily_usd": "$0.012"}, "caps.daily_usd"),
        ({"models": {"m": 0.012}}, "caps.models.m"),
        ({"buckets": {"b": 0.012}, "bucket_usd": 9}, "caps.buckets.b"),
        ({"bucket_usd": 0.012}, "caps.buckets.b"),
    ],
)
def test_each_cap_refuses_first_call_that_could_exceed_it(start_gateway, provider, caps, key):
    address = start_gateway(caps=caps).for_bucket("b")
    responses = [call_model(address) for _ in range(4)]

    assert [response.status for response in responses] == [200, 200, 200, 402]
    assert responses[-1].error["type"] == "superpowers_cap"
    assert key in responses[-1].error["message"]
    assert len(provider.received) == 3


@pytest.mark.parametrize(
    ("caps", "labels", "status"),
    [
        ({"daily_usd": 1}, {"at": time.time() - 2 * DAY}, 200),
        ({"monthly_usd": 1}, {"at": time.time() - 32 * DAY}, 200),
        ({"total_usd": 1}, {"at": time.time() - 400 * DAY}, 402),
        ({"models": {"m": 1}}, {"model": "other"}, 200),
        ({"bucket_usd": 1}, {"bucket": "other"}, 200),
    ],
)
def test_cap_counts_only_spend_in_its_scope(start_gateway, ledger, caps, labels, status):
    record_spend(ledger, 5, **labels)

    assert call_model(start_gateway(caps=caps).for_bucket("b")).status == status


def test_zero_cap_refuses_paid_models_but_not_free_models(start_gateway):
    address = start_gateway(
        caps={"total_usd": 0}, others={"free": MODEL | {"price": {"input": 0, "output": 0}}}
    )

    assert (call_model(address).status, call_model(address, "free").status) == (402, 200)


def test_with_bucket_cap_preserves_other_caps():
    config = GatewayConfig.model_validate({"caps": {"daily_usd": 5, "buckets": {"a": 1}}})
    caps = config.with_bucket_cap("run", Decimal(2)).caps

    assert (caps.daily_usd, caps.buckets, config.caps.buckets) == (5, {"a": 1, "run": 2}, {"a": 1})


def test_unpriced_model_is_refused_under_cap_and_counted_without_cap(start_gateway, ledger, caplog):
    refused = call_model(
        start_gateway(upstream={"local": False}, model={"price": None}, caps={"daily_usd": 5})
    )
    assert refused.status == 403
    assert "models.m.price" in refused.error["message"]
    assert refused.error["message"] in caplog.text  # also logged at startup

    assert (
        call_model(start_gateway(upstream={"local": False}, model={"price": None}).for_bucket("b")).status
        == 200
    )
    assert (ledger.get_total(bucket="b").unpriced, ledger.get_spent_usd(bucket="b")) == (1, 0)


def test_calls_blocked_only_by_reservations_are_all_served(start_gateway, provider, ledger):
    provider.script = lambda body: time.sleep(0.02) or build_response(body)
    addresses = [start_gateway(caps={"total_usd": 0.05}) for _ in range(2)]
    with ThreadPoolExecutor(40) as pool:
        statuses = list(pool.map(lambda i: call_model(addresses[i % 2]).status, range(40)))

    assert statuses == [200] * 40
    assert ledger.get_spent_usd() == Decimal("0.04")


def test_wait_for_reservations_times_out(start_gateway, provider, resume_event):
    provider.script = pause_stream(resume_event)
    address = start_gateway(caps={"total_usd": 0.015}, gateway={"wait_seconds": 0.1})
    connection, _ = begin_stream(address)
    response = call_model(address)
    resume_event.set()
    connection.close()

    assert (response.status, response.error["type"], len(provider.received)) == (429, "superpowers_busy", 1)


@pytest.mark.parametrize(
    ("changes", "fields", "sent"),
    [
        ({}, {}, {"max_tokens": 1000}),
        ({}, {"max_tokens": 65536}, {"max_tokens": 1000}),
        ({}, {"n_predict": 65536}, {"max_tokens": 1000}),
        ({}, {"max_tokens": 5, "max_completion_tokens": 9999}, {"max_tokens": 5}),
        ({}, {"max_completion_tokens": 7, "max_tokens": None}, {"max_tokens": 7}),
        ({"upstream": {"output_limit_field": "max_completion_tokens"}}, {}, {"max_completion_tokens": 1000}),
        ({"model": {"max_output_tokens": None}, "caps": {"total_usd": 1}}, {}, {"max_tokens": 16384}),
        ({"model": {"max_output_tokens": None}}, {"max_tokens": 65536}, {"max_tokens": 65536}),
    ],
)
def test_provider_receives_one_output_limit(start_gateway, provider, changes, fields, sent):
    call_model(start_gateway(**changes), **fields)

    assert {
        key: value for key, value in provider.received[0].items() if key.startswith(("max_", "n_"))
    } == sent


def test_think_field_from_custom_provider_is_removed(start_gateway, provider):
    call_model(start_gateway(), think=False, reasoning_effort="none")

    assert provider.received[0].keys() == {"model", "messages", "max_tokens", "reasoning_effort"}


def build_user_content(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


def build_image_part(url):
    return {"type": "image_url", "image_url": {"url": url}}


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, 200),
        ({"n": 10}, 402),
        ({"best_of": 10}, 402),
        ({"n_cmpl": 10}, 402),
        ({"thinking": {"budget_tokens": 10_000}}, 402),
        (build_user_content({"type": "text", "text": "x" * 100_000}), 402),
        (build_user_content(build_image_part("data:image/png;base64," + "A" * 500_000)), 200),
        (build_user_content(*[build_image_part("https://a.example/a.png")] * 2), 402),
        (build_user_content(build_image_part("data:application/pdf;base64,AA")), 400),
        (build_user_content({"type": "file", "file": {"file_id": "a"}}), 400),
        (build_user_content({"type": "input_audio"}), 400),
        ({"n": -1}, 400),
        ({"n": "10"}, 400),
        ({"max_tokens": 0}, 400),
        ({"max_tokens": -1}, 400),
        ({"web_search_options": {}}, 400),
        ({"service_tier": "priority"}, 400),
        ({"modalities": ["image"]}, 400),
        ({"tools": [{"type": "web_search"}]}, 400),
    ],
)
def test_each_request_feature_is_reserved_or_refused(start_gateway, provider, fields, status):
    address = start_gateway(model={"price": {"input": 1, "output": 10}}, caps={"total_usd": 0.1})

    assert call_model(address, **fields).status == status
    assert len(provider.received) == (status == 200)


def test_unbounded_features_are_allowed_without_cap(start_gateway):
    assert (
        call_model(start_gateway(), web_search_options={}, **build_user_content({"type": "file"})).status
        == 200
    )


FIELDS = st.sampled_from(
    [
        "n",
        "best_of",
        "max_tokens",
        "max_completion_tokens",
        "reasoning",
        "thinking",
        "budget_tokens",
        "stream_options",
        "tools",
        "type",
        "content",
        "image_url",
        "url",
        "modalities",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | FIELDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(FIELDS, VALUES, max_size=3), VALUES)
def test_any_request_is_bounded_or_refused(fields, content):
    route = build_routes(GatewayConfig.model_validate({"models": {"m": MODEL}}))["m"]
    body = fields | {"model": "m", "stream": True, "messages": [*HELLO, {"role": "user", "content": content}]}
    try:
        request = parse_request(chat, json.dumps(body).encode())
        sent, max_tokens, _ = build_upstream_request(request, route, is_capped=True)
    except GatewayError as error:
        assert error.status == 400
    else:
        assert 0 < sent["max_tokens"] * (sent.get("n") or 1) <= max_tokens.output
        assert max_tokens.prompt > len(json.dumps(body["messages"]))


def test_warning_precedes_cap_and_is_logged_once(start_gateway, ledger, caplog):
    address = start_gateway(caps={"total_usd": 1})
    assert "X-Superpowers-Warning" not in call_model(address).headers

    record_spend(ledger, "0.799")
    assert (
        call_model(address)
        .headers["X-Superpowers-Warning"]
        .startswith("The lifetime cap has $0.20 left of $1.00.")
    )
    assert call_model(address).status == 200
    assert caplog.text.count("The lifetime cap") == 1


def test_budget_is_low_near_tightest_cap(start_gateway, ledger):
    assert fetch_response(start_gateway(), "/budget").json["remaining_usd"] is None
    address = start_gateway(caps={"total_usd": 100, "buckets": {"b": 1}, "models": {"m": 2}})
    record_spend(ledger, "0.95", bucket="b")

    assert fetch_response(address, "/budget").json["low"] is False
    assert (
        fetch_response(address, "/budget?model=m").json["message"]
        == "The cap on model m has $1.05 left of $2.00."
    )
    assert fetch_response(address, "/budget?model=m").json["remaining_usd"] == 1.05
    assert fetch_response(address.for_bucket("b"), "/budget").json == {
        "remaining_usd": 0.05,
        "low": True,
        "warning": True,
        "lane": "",
        "message": "The cap on bucket b has $0.05 left of $1.00.",
    }


def test_fallback_model_is_used_and_reported_near_cap(start_gateway, provider, ledger, caplog):
    address = start_gateway(model={"cheaper": "cheap"}, others=CHEAP, caps={"total_usd": 1})
    assert "X-Superpowers-Lane" not in call_model(address).headers
    record_spend(ledger, "0.9")
    response = call_model(address)

    assert [body["model"] for body in provider.received] == ["real", "small"]
    assert ledger.get_totals("model")["cheap"].usd == Decimal("0.0001")
    for notice in (
        response.headers["X-Superpowers-Lane"],
        caplog.text,
        fetch_response(address, "/budget").json["message"],
    ):
        assert "cheap answers in place of m." in notice


def test_fallback_model_serves_oversized_call_and_is_also_capped(start_gateway, ledger):
    address = start_gateway(model={"cheaper": "cheap"}, others=CHEAP, caps={"total_usd": 0.005})
    assert call_model(address).headers["X-Superpowers-Model"] == "cheap"

    record_spend(ledger, "0.0045")
    assert call_model(address).status == 402


@pytest.mark.parametrize("api", APIS)
def test_200_concurrent_calls_on_three_processes_stay_under_cap(provider, ledger, api):
    def bill_maximum_output(body):
        time.sleep(0.05)
        output_tokens = body[limit_field] * body.get("n", 1)
        billed.append(output_tokens * Decimal("0.00001") + 500 * Decimal("0.000001"))
        return build_response(body, {"prompt_tokens": 500, "completion_tokens": output_tokens}, api)

    def send_call(index):
        fields = {limit_field: 10**6, "stream": index % 5 < 2} | (
            {"n": 1 + index % 4} if api == "chat" else {}
        )
        return call_model(addresses[index % 3], api=api, **fields).status

    billed, limit_field = [], "max_output_tokens" if api == "responses" else "max_tokens"
    provider.script = bill_maximum_output
    model = {"price": {"input": 1, "output": 10}}
    write_config(build_config(provider, upstream={"api": api}, model=model, caps={"total_usd": 1}))
    with ExitStack() as stack, ThreadPoolExecutor(200) as pool:
        addresses = [stack.enter_context(start_gateway_process())[1] for _ in range(3)]
        statuses = list(pool.map(send_call, range(200)))

    assert set(statuses) == {200, 402}
    assert statuses.count(200) == len(billed)
    assert Decimal("0.95") < sum(billed) <= 1
    assert ledger.get_spent_usd() == sum(billed)


TOMORROW = date.today() + timedelta(days=1)
NEXT_MONTH = (date.today().replace(day=28) + timedelta(days=4)).replace(day=1)


@pytest.mark.parametrize(
    ("key", "code", "name", "reset", "remedy"),
    [
        ("daily_usd", "day", "daily cap", str(TOMORROW), "superpowers connect gateway --daily-usd 4"),
        (
            "monthly_usd",
            "month",
            "monthly cap",
            str(NEXT_MONTH),
            "superpowers connect gateway --monthly-usd 4",
        ),
        ("total_usd", "total", "lifetime cap", "does not reset", "caps.total_usd"),
    ],
)
def test_refusal_names_cap_reset_and_remedy(start_gateway, ledger, key, code, name, reset, remedy):
    record_spend(ledger, 2)
    error = call_model(start_gateway(caps={key: 2})).error

    assert error["code"] == code
    assert [text for text in (name, reset, remedy) if text not in error["message"]] == []
    assert len(error["message"]) <= 300  # Hermes truncates the rest


def test_unbounded_reasoning_stays_under_cap(start_gateway, provider, ledger):
    usage = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 90_150}
    provider.script = lambda body: build_response(body, usage)
    address = start_gateway(model={"id": "grok-4.3"}, caps={"total_usd": 3})
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda _: call_model(address).status, range(8)))

    assert (statuses.count(200), ledger.get_spent_usd()) == (2, Decimal("1.801"))


@pytest.mark.parametrize(
    "extra_fields", [{"service_tier": "priority"}, {"usage": USAGE | {"completion_tokens": 2500}}]
)
def test_later_calls_reserve_premium_that_provider_billed(start_gateway, provider, ledger, extra_fields):
    full_output = USAGE | {"completion_tokens": 1000}
    provider.script = lambda body: MockResponse(build_response(body, full_output).body | extra_fields)
    address = start_gateway(caps={"total_usd": 0.09})

    assert [call_model(address).status for _ in range(6)].count(200) == 3
    assert ledger.get_spent_usd() == Decimal("0.075")


def test_priority_tier_is_reserved_at_its_listed_rates(start_gateway, provider):
    settings = {"model": {"id": "gpt-5.5", "price": None}, "caps": {"total_usd": 0.06}}
    address = start_gateway(**settings)

    assert call_model(address, service_tier="priority").status == 402
    assert call_model(address).status == 200
    assert (
        call_model(start_gateway(**settings | {"caps": {"total_usd": 1}}), service_tier="priority").status
        == 200
    )
