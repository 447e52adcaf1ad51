"""What a call costs, for the response format that each provider documents. No provider is called."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.gateway.accounting.charges import CallTerms, compute_charge
from hermes_superpowers.gateway.accounting.ledger import Tokens
from hermes_superpowers.gateway.accounting.prices import STANDARD
from hermes_superpowers.gateway.accounting.usage_parser import create_usage_parser
from hermes_superpowers.gateway.apis import APIS, chat
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.routes import build_routes

PRICE = {"input": 1, "output": 10, "cache_read": 0.1, "cache_write": 2, "cache_write_1h": 4}
MAX_TOKENS = Tokens(5000, 1000)  # at most $0.02 at PRICE
COUNTS = {"prompt_tokens": 1000, "completion_tokens": 100}  # $0.002 at PRICE
TEXT = {"choices": [{"delta": {"content": "Hi"}}]}
STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
OPENAI, OPENROUTER = "https://api.openai.com/v1", "https://openrouter.ai/api/v1"
ANTHROPIC, XAI = "https://api.anthropic.com", "https://api.x.ai/v1"


def compute_cost(url, response, *, api="chat", model_id=None):
    """Return the USD and basis for `response`: a body, a list of events, or the bytes of a stream."""
    model = {"upstream": "u"} | ({"id": model_id} if model_id else {"price": PRICE})
    config = GatewayConfig(upstreams={"u": {"base_url": url, "api": api}}, models={"m": model})
    parser = create_usage_parser(APIS[api], stream=not isinstance(response, dict))
    if isinstance(response, list):
        response = b"".join(map(chat.encode_event, response))
    parser.feed(response if isinstance(response, bytes) else json.dumps(response).encode())
    timestamp = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
    terms = CallTerms(build_routes(config)["m"].billing, timestamp, MAX_TOKENS, STANDARD, False)
    charge = compute_charge(terms, parser.summarize())
    return charge and (charge.usd, charge.basis)


def build_chat_body(usage=(), **fields):
    choices = [{"message": {"content": "Hi"}, "finish_reason": "stop"}]
    return {"choices": choices, "usage": COUNTS | dict(usage)} | fields


def build_byok_usage(cost, upstream_cost, *, is_byok=True):
    return {"cost": cost, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": upstream_cost}}


CHAT_CASES = {
    "openrouter cost": (OPENROUTER, build_chat_body({"cost": 0.03}), "0.03"),
    "openrouter byok": (OPENROUTER, build_chat_body(build_byok_usage(0, 0.07)), "0.07"),
    "openrouter byok fee": (OPENROUTER, build_chat_body(build_byok_usage(0.0035, 0.07)), "0.0735"),
    "openrouter byok without amount": (OPENROUTER, build_chat_body(build_byok_usage(0.0001, None)), "0.0021"),
    "openrouter not byok": (OPENROUTER, build_chat_body(build_byok_usage(0.07, 0.07, is_byok=False)), "0.07"),
    "openrouter invalid cost": (OPENROUTER, build_chat_body({"cost": -1}), "0.002"),
    "openrouter cost without counts": (OPENROUTER, [TEXT, STOP | {"usage": {"cost": 0.004}}], "0.004"),
    "unknown provider cost": ("https://a.example/v1", build_chat_body({"cost": 0}), "0.002"),
    "openai cache": (OPENAI, build_chat_body({"prompt_tokens_details": {"cached_tokens": 900}}), "0.00119"),
    "openai reasoning": (
        OPENAI,
        build_chat_body({"completion_tokens_details": {"reasoning_tokens": 90}}),
        "0.002",
    ),
    "openai priority, own price": (OPENAI, build_chat_body(service_tier="priority"), "0.005"),
    "openai default tier": (OPENAI, build_chat_body(service_tier="default"), "0.002"),
    "xai ticks": (XAI, build_chat_body({"cost_in_usd_ticks": 151_200_000}), "0.01512"),
    "xai reasoning": (
        XAI,
        build_chat_body({"completion_tokens_details": {"reasoning_tokens": 400}}),
        "0.006",
    ),
    "gemini total": (
        "https://generativelanguage.googleapis.com",
        build_chat_body({"total_tokens": 1500}),
        "0.006",
    ),
    "deepseek cache": (
        "https://api.deepseek.com",
        build_chat_body({"prompt_cache_hit_tokens": 900}),
        "0.00119",
    ),
    "moonshot usage in choice": (
        "https://api.moonshot.ai/v1",
        [
            TEXT,
            {"choices": [{"delta": {}, "finish_reason": "stop", "usage": COUNTS | {"cached_tokens": 900}}]},
        ],
        "0.00119",
    ),
    "groq usage": ("https://api.groq.com/openai/v1", [TEXT, STOP | {"x_groq": {"usage": COUNTS}}], "0.002"),
    "dashscope cache write": (
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        build_chat_body({"prompt_tokens_details": {"cache_creation_input_tokens": 500}}),
        "0.0025",
    ),
    "empty response": (OPENAI, [STOP, {"choices": [], "usage": COUNTS | {"completion_tokens": 0}}], "0.001"),
    "json body for a stream": (OPENAI, json.dumps(build_chat_body(), indent=2).encode(), "0.002"),
}


@pytest.mark.parametrize(("url", "response", "usd"), CHAT_CASES.values(), ids=CHAT_CASES)
def test_chat_response_is_charged_its_bill(url, response, usd):
    assert compute_cost(url, response) == (Decimal(usd), "metered")


def build_message_stream(start_usage, final_usage):
    return [
        {"type": "message_start", "message": {"content": [], "usage": {"output_tokens": 1} | start_usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": final_usage},
        {"type": "message_stop"},
    ]


INPUT, OUTPUT = {"input_tokens": 1000}, {"output_tokens": 100}
CACHE = {"cache_read_input_tokens": 9000, "cache_creation_input_tokens": 500}
LIFETIMES = {"cache_creation": {"ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 300}}
MESSAGES_CASES = {
    "plain": (INPUT, OUTPUT, "0.002"),
    "cache is not in input_tokens": (INPUT | CACHE, OUTPUT, "0.0039"),
    "two cache lifetimes": (INPUT | CACHE | LIFETIMES, OUTPUT, "0.0045"),
    "counts are cumulative": (INPUT | CACHE, INPUT | CACHE | OUTPUT, "0.0039"),
    "null does not overwrite": (INPUT, OUTPUT | {"input_tokens": None}, "0.002"),
    "input only at the end": ({"input_tokens": 0}, INPUT | OUTPUT, "0.002"),
    "priority capacity": (INPUT | {"service_tier": "priority"}, OUTPUT, "0.002"),
    "us inference": (INPUT | {"inference_geo": "us"}, OUTPUT, "0.0022"),
    "web search": (INPUT, OUTPUT | {"server_tool_use": {"web_search_requests": 3}}, "0.032"),
    "compaction": (INPUT, OUTPUT | {"iterations": [{"input_tokens": 8000}, INPUT | OUTPUT]}, "0.01"),
}


@pytest.mark.parametrize(("start_usage", "final_usage", "usd"), MESSAGES_CASES.values(), ids=MESSAGES_CASES)
def test_messages_response_is_charged_its_bill(start_usage, final_usage, usd):
    usage = start_usage | {key: value for key, value in final_usage.items() if value}
    body = {
        "type": "message",
        "content": [{"type": "text", "text": "Hi"}],
        "stop_reason": "end_turn",
        "usage": usage,
    }

    for response in (body, build_message_stream(start_usage, final_usage)):
        assert compute_cost(ANTHROPIC, response, api="messages") == (Decimal(usd), "metered")


CREATED = {
    "type": "response.created",
    "response": {"output": [], "text": {"verbosity": "low"}, "error": None},
}
DELTA = {"type": "response.output_text.delta", "delta": "Hi"}
RESPONSES_CASES = {
    "plain": (OPENAI, {}, {}, "0.002"),
    "cache": (
        OPENAI,
        {"input_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 200}},
        {},
        "0.00157",
    ),
    "reasoning is in output_tokens": (
        OPENAI,
        {"output_tokens_details": {"reasoning_tokens": 90}},
        {},
        "0.002",
    ),
    "output limit reached": (OPENAI, {}, {"status": "incomplete"}, "0.002"),
    "failed after output": (OPENAI, {}, {"status": "failed", "error": {"code": "server_error"}}, "0.002"),
    "web search": (OPENAI, {}, {"output": [{"type": "web_search_call"}] * 2}, "0.022"),
    "xai ticks": (XAI, {"cost_in_usd_ticks": 1_650_000}, {}, "0.000165"),
}


@pytest.mark.parametrize(("url", "usage", "fields", "usd"), RESPONSES_CASES.values(), ids=RESPONSES_CASES)
def test_responses_response_is_charged_its_bill(url, usage, fields, usd):
    body = {
        "status": "completed",
        "output": [{"type": "reasoning"}],
        "usage": INPUT | OUTPUT | usage,
    } | fields

    for response in (body, [CREATED, DELTA, {"type": f"response.{body['status']}", "response": body}]):
        assert compute_cost(url, response, api="responses") == (Decimal(usd), "metered")


@pytest.mark.parametrize(
    ("tier", "usd"), [("priority", "0.02"), ("flex", "0.004"), ("default", "0.008"), (None, "0.008")]
)
def test_reported_service_tier_selects_listed_rates(tier, usd):
    chat_stream = [TEXT | {"service_tier": tier}, STOP, {"choices": [], "usage": COUNTS}]
    body = {"status": "completed", "service_tier": tier, "usage": INPUT | OUTPUT}

    assert compute_cost(OPENAI, chat_stream, model_id="gpt-5.5")[0] == Decimal(usd)
    assert compute_cost(OPENAI, body, api="responses", model_id="gpt-5.5")[0] == Decimal(usd)


def test_fast_mode_selects_listed_rates():
    stream = build_message_stream(INPUT | {"speed": "fast"}, OUTPUT)

    assert compute_cost(ANTHROPIC, stream, api="messages", model_id="claude-opus-5-6")[0] == Decimal("0.012")


ERROR = {"type": "error", "error": {"message": "Overloaded"}}
FAILED_CHOICE = {"choices": [{"delta": {"role": "assistant", "content": ""}, "finish_reason": "error"}]}


@pytest.mark.parametrize(
    ("api", "response"),
    [
        ("chat", [FAILED_CHOICE | {"error": {"code": 502}}]),
        ("chat", [FAILED_CHOICE]),
        ("chat", [FAILED_CHOICE | {"usage": {"prompt_tokens": 900, "completion_tokens": 0, "cost": 0}}]),
        ("chat", [{"choices": [{"delta": {"role": "assistant", "tool_calls": []}}]}, ERROR]),
        ("chat", {"detail": "Not authenticated"}),
        ("chat", b"event: error\ndata: overloaded\n\n"),
        ("chat", json.dumps(ERROR, indent=2).encode()),
        ("messages", [*build_message_stream(INPUT, OUTPUT)[:2], ERROR]),
        ("messages", ERROR),
        ("responses", [CREATED, {"type": "error", "code": "server_error"}]),
        (
            "responses",
            [CREATED, {"type": "response.failed", "response": {"status": "failed", "usage": None}}],
        ),
    ],
)
def test_error_before_any_output_is_not_charged(api, response):
    assert compute_cost(OPENROUTER, response, api=api) is None


@pytest.mark.parametrize(
    ("api", "response", "usd"),
    [
        ("chat", [TEXT, FAILED_CHOICE], "0.02"),
        ("chat", [{"choices": [{"delta": {"reasoning": "Hm"}}]}, ERROR], "0.02"),
        ("chat", [{"choices": [{"delta": {"tool_calls": [{"index": 0}]}}]}, ERROR], "0.02"),
        ("chat", build_chat_body({"completion_tokens": 0}), "0.011"),
        ("chat", build_chat_body({"prompt_tokens": 0}), "0.02"),
        ("messages", [*build_message_stream(INPUT, OUTPUT)[:3], ERROR], "0.011"),
        ("messages", build_message_stream(INPUT, {"output_tokens": 0}), "0.011"),
        ("messages", build_message_stream(INPUT, {}), "0.011"),
        ("responses", [CREATED, DELTA], "0.02"),
        (
            "responses",
            [CREATED, {"type": "response.output_item.added", "item": {"type": "reasoning"}}, ERROR],
            "0.02",
        ),
    ],
)
def test_output_without_final_counts_is_charged_maximum(api, response, usd):
    assert compute_cost(OPENAI, response, api=api) == (Decimal(usd), "estimated")


KEYS = st.sampled_from(
    [
        "usage",
        "choices",
        "delta",
        "message",
        "type",
        "response",
        "output",
        "status",
        "error",
        "content",
        "item",
        "part",
        "cost",
        "is_byok",
        "speed",
        "cost_details",
        "service_tier",
        "prompt_tokens",
        "completion_tokens",
        "input_tokens",
        "output_tokens",
        "iterations",
        "cache_creation",
        "finish_reason",
        "message_start",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.sampled_from(list(APIS)), st.lists(st.dictionaries(KEYS, VALUES, max_size=4), max_size=2))
def test_any_events_give_non_negative_charge(api, events):
    usd, _ = compute_cost(OPENROUTER, events, api=api) or (0, None)

    assert 0 <= usd <= 1_000_001
