"""A long conversation on an expensive model, under a small cap."""

import json
from decimal import Decimal

import pytest

from hermes_superpowers.gateway.accounting.ledger import Charge, Labels
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.backends import cache_control
from support.gateway import (
    MODEL,
    TEXT,
    MockResponse,
    build_response,
    call_model,
    encode_usage_event,
    fetch_response,
    record_calls,
)


def build_user_message(content):
    return {"role": "user", "content": content}


TOOLS = [{"type": "function", "function": {"name": "read_file", "description": "Reads.", "parameters": {}}}]
EXPENSIVE_MODEL = {
    "price": {"input": 8, "output": 40, "cache_read": 0.2, "cache_write": 10},
    "max_output_tokens": None,
}
ASSISTANT_MESSAGE = {"role": "assistant", "content": "Hi"}
# 50,000 tokens a round. By their bytes, three would reserve over $6.
ROUND = [ASSISTANT_MESSAGE, build_user_message("word" * 50_000)]
LONG = [build_user_message("Hello"), *ROUND * 3]


def respond_with_cached_usage(body):
    prompt = len(json.dumps(body)) // 4
    usage = {"prompt_tokens": prompt, "completion_tokens": 100, "cached_tokens": prompt - 10}
    return build_response(body, usage)


@pytest.fixture
def start_after_long_conversation(start_gateway, provider):
    """Return a function that starts a gateway after another one has served LONG round by round."""

    def serve(**changes):
        settings = {"model": EXPENSIVE_MODEL, "caps": {"daily_usd": 5}} | changes
        first = start_gateway(**settings)
        assert [call_model(first, messages=LONG[:end]).status for end in (3, 5, 7)] == [200] * 3
        return start_gateway(**settings)

    provider.script = respond_with_cached_usage
    return serve


def test_counted_prefix_is_reserved_by_tokens_not_bytes(start_after_long_conversation):
    assert (
        call_model(
            start_after_long_conversation(),
            messages=[*LONG, ASSISTANT_MESSAGE, build_user_message("More")],
            stream=True,
        ).status
        == 200
    )


def test_uncounted_content_is_reserved_in_full(start_after_long_conversation):
    address = start_after_long_conversation(others={"other": MODEL | EXPENSIVE_MODEL | {"id": "other"}})
    image_part = {"type": "image_url", "image_url": {"url": "https://a.example/a.png"}}
    changes = (
        {"messages": [build_user_message("Edited"), *LONG[1:]]},
        {"messages": LONG + ROUND * 2},
        {"messages": [*LONG, ASSISTANT_MESSAGE, build_user_message([image_part] * 6)]},
        {"messages": LONG, "tools": TOOLS},
        {"messages": LONG, "model": "other"},
    )

    assert [call_model(address, **fields).status for fields in changes] == [402] * len(changes)


def test_long_conversation_is_warned_before_refusal(start_after_long_conversation, ledger):
    address = start_after_long_conversation()
    assert not fetch_response(address, "/budget").json["warning"]
    record_calls(ledger, [(Labels("m"), Charge(Decimal(2)))])
    response, budget = call_model(address, messages=LONG), fetch_response(address, "/budget").json

    assert "Calls now need $2.17 of it to start." in response.headers["X-Superpowers-Warning"]
    assert (response.status, budget["warning"], budget["low"]) == (200, True, False)


def test_budget_reports_fallback_after_rejected_reservation(start_gateway):
    address = start_gateway(
        model=EXPENSIVE_MODEL | {"cheaper": "cheap"}, others={"cheap": MODEL}, caps={"daily_usd": 5}
    )
    assert fetch_response(address, "/budget?model=m").json["lane"] == ""
    assert call_model(address, messages=LONG).headers["X-Superpowers-Model"] == "cheap"
    call_model(address)  # such as a title

    assert fetch_response(address, "/budget?model=m").json["lane"] == "cheap answers in place of m."


def test_truncated_stream_is_charged_counted_prompt_and_maximum_output(start_gateway, provider, ledger):
    with_usage = encode_usage_event({"prompt_tokens": 150_000, "cached_tokens": 150_000})
    provider.script = lambda _: MockResponse([with_usage, TEXT, None])
    call_model(start_gateway(model=EXPENSIVE_MODEL), messages=LONG, max_tokens=1000, stream=True)

    assert ledger.get_total().estimated_usd == ledger.get_spent_usd() == Decimal("0.07")


@pytest.mark.parametrize(
    ("model", "url", "needed"),
    [
        ("anthropic/claude-opus-5.6", "https://openrouter.ai/api/v1", True),
        ("qwen/qwen3.6-plus", "https://inference-api.nousresearch.com/v1", True),
        ("z-ai/glm-5.3-flash", "https://openrouter.ai/api/v1", False),
        ("moonshotai/kimi-k2", "https://api.groq.com/openai/v1", False),
        ("claude-opus-5-6", "", False),
    ],
)
def test_cache_marks_default_matches_hermes(model, url, needed):
    assert cache_control.needs_cache_marks(model, url) == needed


def test_each_round_is_marked_at_end_of_previous_request(start_gateway, provider):
    address = start_gateway(model={"cache_marks": True})
    calling = {"role": "assistant", "content": None, "tool_calls": []}
    results = [{"role": "tool", "content": text} for text in "ab"]
    history = [
        {"role": "system", "content": "Be Hermes."},
        build_user_message("Go"),
        *[calling, *results] * 2,
    ]
    own = [
        build_user_message([{"type": "text", "text": "Go", "cache_control": {"type": "ephemeral"}}]),
        ASSISTANT_MESSAGE,
        build_user_message("On"),
    ]
    for messages in (history[:2], history[:5], history, own):
        call_model(address, messages=messages, tools=TOOLS)
    call_model(address, messages=history[:2])

    sent = [body["messages"] for body in provider.received]
    marked = [[i for i, message in enumerate(each) if "cache_control" in str(message)] for each in sent]
    assert marked == [[0, 1], [0, 1, 4], [0, 4, 7], [0], []]
    assert [chat.extract_text(m["content"]) for m in sent[2]] == [
        chat.extract_text(m["content"]) for m in history
    ]


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
def test_prefix_is_recognized_after_cache_marks_and_thinking_move(start_gateway, provider, api):
    def build_conversation(length):
        messages = LONG[:length]
        if api != "responses":
            part = {"type": "text", "text": messages[-1]["content"], "cache_control": {"type": "ephemeral"}}
            messages[-1] = build_user_message([part])
        if api == "messages":
            thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
            messages[-2] = {"role": "assistant", "content": [thinking, {"type": "text", "text": "Hi"}]}
        return {"input" if api == "responses" else "messages": messages}

    provider.script = lambda body: build_response(
        body, {"prompt_tokens": 20_000, "completion_tokens": 9}, api
    )
    address = start_gateway(upstream={"api": api}, model=EXPENSIVE_MODEL, caps={"daily_usd": 4})

    assert call_model(address, api=api, **build_conversation(7)).status == 402
    assert [call_model(address, api=api, **build_conversation(length)).status for length in (3, 5, 7)] == [
        200
    ] * 3
