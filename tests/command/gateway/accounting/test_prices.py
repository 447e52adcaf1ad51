from datetime import UTC, date, datetime
from decimal import Decimal

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.gateway.accounting import charges, prices
from hermes_superpowers.gateway.accounting.ledger import Tokens
from hermes_superpowers.gateway.accounting.usage_parser import create_usage_parser
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.routes import build_routes
from support.gateway import DONE, USAGE, build_response, call_model, encode_usage_event, fetch_response

PRICE = {"input": 0.1, "output": 0.4, "cache_read": 0.02, "cache_write": 0.125, "cache_write_1h": 0.2}
CACHE_USAGE = {"prompt_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 200}}


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        ({}, "0.00014"),
        ({"cost": 0.00005}, "0.00014"),
        (CACHE_USAGE, "0.000089"),
        ({"cache_read_input_tokens": 700, "cache_creation_input_tokens": 200}, "0.000089"),
        (CACHE_USAGE | {"prompt_tokens": 100}, "0.000089"),
        ({"prompt_cache_hit_tokens": 700, "prompt_tokens_details": None}, "0.000084"),
        ({"total_tokens": 1200}, "0.00018"),
    ],
)
def test_each_usage_format_is_priced_exactly(start_gateway, provider, ledger, usage, usd):
    provider.script = lambda body: build_response(body, USAGE | usage)
    address = start_gateway(model={"price": PRICE})
    for stream in (False, True, True):
        call_model(address, stream=stream)

    assert ledger.get_spent_usd() == 3 * Decimal(usd)


def test_one_hour_cache_has_separate_rate(start_gateway, provider, ledger):
    provider.script = lambda body: build_response(body, USAGE | CACHE_USAGE)
    call_model(start_gateway(model={"price": PRICE}), cache_control={"type": "ephemeral", "ttl": "1h"})

    assert ledger.get_spent_usd() == Decimal("0.000104")


def test_trusted_cost_is_charged_and_overrun_is_logged(start_gateway, provider, ledger, caplog):
    provider.script = lambda body: build_response(body, USAGE | {"cost": 0.3})
    call_model(start_gateway(upstream={"trust_cost": True}, caps={"total_usd": 1}))

    assert ledger.get_spent_usd() == Decimal("0.3")
    assert "cost $0.30, over the $0.01 reserved" in caplog.text


@pytest.mark.parametrize("prompt", [1000, 300_000])
@pytest.mark.parametrize("hour", [2, 12])
@pytest.mark.parametrize(
    ("model", "url", "provider_id"),
    [
        ("z-ai/glm-5.3-flash", "https://openrouter.ai/api/v1", "openrouter"),
        ("z-ai/glm-5.3-flash", "https://reseller.example/v1", "openrouter"),
        ("deepseek-v4-flash", "https://api.deepseek.com/v1", "deepseek"),
        ("gpt-5.5", "https://api.openai.com/v1", "openai"),
        ("claude-sonnet-5-6", None, "anthropic"),
    ],
)
def test_table_prices_equal_genai_prices_across_tiers_and_hours(model, url, provider_id, hour, prompt):
    at = datetime(2027, 1, 4, hour, tzinfo=UTC)
    usage = genai_prices.Usage(
        input_tokens=prompt, output_tokens=70, cache_read_tokens=500, cache_write_tokens=30
    )
    expected = genai_prices.calc_price(usage, model, provider_id=provider_id, genai_request_timestamp=at)
    source, tokens = prices.find_table_price(model, url), Tokens(prompt, 70, 500, 30)
    terms = charges.CallTerms(charges.BillingRules(source), at.timestamp(), tokens, prices.STANDARD, False)
    cost = charges.compute_token_cost(source.get_price(at.timestamp(), prompt), tokens)

    assert cost == expected.total_price <= charges.compute_max_charge(terms).usd


@pytest.mark.parametrize(
    ("model", "url"),
    [
        ("openrouter/auto", "https://openrouter.ai/api/v1"),
        ("anthropic/claude-sonnet-5.6:online", "https://openrouter.ai/api/v1"),
        ("gpt-5.5", "https://api.groq.com/openai/v1"),
        ("deepseek-r1:8b", "http://localhost:11434/v1"),
        ("sonar-pro", "https://api.perplexity.ai"),
    ],
)
def test_uncertain_price_is_unknown(model, url):
    assert prices.find_table_price(model, url) is None


def test_model_list_contains_prices_for_each_name(start_gateway):
    known = {"known": {"upstream": "main", "id": "claude-sonnet-5-6"}, "odd": {"upstream": "main"}}
    remote = {"local": False}
    model = {"price": {"input": 0.1, "output": 0.4}, "aliases": ["short"], "context_length": 99_000}
    listed = {
        entry["id"]: entry
        for entry in fetch_response(
            start_gateway(upstream=remote, model=model, others=known), "/models"
        ).json["data"]
    }

    rates = dict.fromkeys(("prompt", "cache_read", "cache_write"), "0.0000001") | {"completion": "0.0000004"}
    assert listed["m"]["pricing"] == listed["short"]["pricing"] == rates
    assert listed["m"]["context_length"] == 99_000
    assert Decimal(listed["known"]["pricing"]["cache_read"]) < Decimal(listed["known"]["pricing"]["prompt"])
    assert "pricing" not in listed["odd"]


@given(st.lists(st.sampled_from(['"usage": {', '"error": {', "\ndata: [DONE]\n"]) | st.text()), st.binary())
def test_usage_json_in_response_content_is_ignored(words, noise):
    parser = create_usage_parser(chat, stream=True, hide_usage=True)
    event = chat.encode_event({"choices": [{"delta": {"content": "".join(words)}}]})
    assert parser.feed(event) == event
    summary = parser.summarize()
    assert (parser.is_complete, summary.has_final_usage, summary.has_error) == (False, False, False)

    parser.feed(b'data: {"usage": {' + noise + b"\n\n")
    parser.feed(encode_usage_event() + DONE)
    assert (parser.summarize().tokens, parser.summarize().has_final_usage) == (Tokens(1000, 100), True)


def find_route(model_id, base_url, **upstream):
    config = {
        "upstreams": {"u": {"base_url": base_url} | upstream},
        "models": {"m": {"upstream": "u", "id": model_id}},
    }
    return build_routes(GatewayConfig.model_validate(config))["m"]


@pytest.mark.parametrize("suffix", [":nitro", ":floor", ":exacto", ":NITRO"])
def test_openrouter_routing_suffix_has_price_of_base_model(suffix):
    base, routed = (
        find_route(f"z-ai/glm-5.3-flash{end}", "https://openrouter.ai/api/v1") for end in ("", suffix)
    )

    assert routed.current_price == base.current_price
    assert base.current_price.output > 0


@pytest.mark.parametrize(
    ("model_id", "base_url", "upstream", "origin"),
    [
        ("new-lab/unlisted-model:free", "https://openrouter.ai/api/v1", {}, "OpenRouter's :free suffix"),
        ("gpt-5.5:free", "https://api.openai.com/v1", {}, None),
        ("qwen3:8b", "http://localhost:11434/v1", {}, "local server"),
        ("openai/gpt-oss-20b", "http://127.0.0.1:1234/v1", {}, "local server"),
        ("z-ai/glm-5.3-flash", "http://192.168.1.20:8000/v1", {}, "local server"),
        ("qwen3:8b", "http://[::1]:11434/v1", {}, "local server"),
        ("qwen3:8b", "http://studio.local:11434/v1", {}, "local server"),
        ("qwen3:8b", "https://gpu.example/v1", {"local": True}, "local server"),
        ("qwen3:8b", "https://gpu.example/v1", {}, None),
        ("claude-unlisted", "http://127.0.0.1:4000/v1", {}, None),
        ("claude-sonnet-5-6", "http://127.0.0.1:4000/v1", {}, "genai-prices: anthropic"),
        ("z-ai/glm-5.3-flash", "http://127.0.0.1:4000/v1", {"local": False}, "genai-prices: openrouter"),
    ],
)
def test_only_local_and_free_models_cost_nothing(model_id, base_url, upstream, origin):
    route = find_route(model_id, base_url, **upstream)

    assert getattr(route.billing.price_source, "origin", None) == origin
    assert route.is_free == (origin is not None and not origin.startswith("genai-prices"))


def test_price_table_has_past_date():
    assert date(2026, 12, 1) < prices.get_table_date() <= date.today()


@pytest.mark.parametrize(
    ("model", "url"), [("deepseek-v4-flash", "https://api.deepseek.com"), ("gpt-5.5", None)]
)
def test_cached_price_follows_time_and_prompt_size(model, url):
    calls = [
        (datetime(2027, 1, 4, hour, tzinfo=UTC).timestamp(), size)
        for hour in (2, 12)
        for size in (1, 300_000)
    ]
    source = prices.find_table_price(model, url)
    rates = [source.get_price(*call) for call in calls]

    assert rates == [prices.find_table_price(model, url).get_price(*call) for call in calls]
    assert len({price.output for price in rates}) == 2
