"""The parts of the Claude backend that need no process."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.claude.account import ClaudeAccount
from hermes_superpowers.gateway.backends.claude.environment import build_environment
from hermes_superpowers.gateway.backends.claude.request import add_cache_marks, translate_request
from hermes_superpowers.gateway.claude_config import ClaudeUpstream
from support.claude import TOOLS, build_request, build_text, build_tool_use, build_user_message


def build_assistant_message(content=None, *calls, arguments="{}"):
    function = {"name": "read_file", "arguments": arguments}
    return {
        "role": "assistant",
        "content": content,
        "tool_calls": [{"id": c, "function": function} for c in calls],
    }


def build_image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def test_history_becomes_alternating_turns_with_results_first():
    translated = translate_request(
        build_request(
            {"role": "system", "content": "One"},
            {"role": "developer", "content": [build_text("Two")]},
            build_user_message(
                [
                    build_image("https://example.com/a.png"),
                    {"type": "file", "file": {"file_data": "data:application/pdf;base64,QQ=="}},
                ]
            ),
            build_assistant_message(" ", "functions.read:0", "b"),
            {"role": "tool", "tool_call_id": "functions.read:0", "content": ""},
            {"role": "system", "content": "Steer"},
            {"role": "tool", "tool_call_id": "b", "content": [build_image("data:image/PNG;base64,QQ==")]},
            build_assistant_message(""),
            build_user_message(""),
        )
    )
    assert translated.system == "One\n\nTwo"
    source = {"type": "base64", "data": "QQ=="}
    assert [turn["content"] for turn in translated.turns] == [
        [
            {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
            {"type": "document", "source": source | {"media_type": "application/pdf"}},
        ],
        [build_tool_use("functions_read_0"), build_tool_use("b")],
        [
            {"type": "tool_result", "tool_use_id": "functions_read_0", "content": []},
            {
                "type": "tool_result",
                "tool_use_id": "b",
                "content": [{"type": "image", "source": source | {"media_type": "image/png"}}],
            },
            build_text("Steer"),
            build_text("(empty)"),
        ],
    ]


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"n": 2}, "`n`"),
        ({"seed": 0}, "`seed`"),
        ({"temperature": 0}, "`temperature` is not supported"),
        ({"top_p": 0.5, "model": "claude-haiku-4-5", "reasoning_effort": "high"}, "`top_p`"),
        ({"logprobs": True}, "`logprobs`"),
        ({"model": "--help"}, "`model`"),
        ({"max_tokens": "9"}, "`max_tokens`"),
        ({"response_format": {"type": "json_object"}}, "json_object"),
        ({"reasoning": {"max_tokens": 5}}, "`reasoning.max_tokens`"),
        ({"reasoning_effort": "huge"}, "'huge'"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": [{"function": {"name": "a b"}}]}, "'a b'"),
        ({"messages": []}, "no user message"),
        ({"messages": [build_user_message("Hi"), build_assistant_message("Sure, ")]}, "prefill"),
        ({"messages": [build_user_message([{"type": "input_audio"}])]}, "input_audio"),
        ({"messages": [build_user_message([build_image("file:///a.png")])]}, "local address"),
        (
            {"messages": [build_user_message("Hi"), build_assistant_message(None, "a", arguments="{")]},
            "`messages[1]`",
        ),
    ],
)
def test_unsupported_field_is_refused_by_name(fields, expected_text):
    with pytest.raises(GatewayError) as caught:
        translate_request(build_request(**fields))
    assert caught.value.status == 400 and expected_text in caught.value.message


def test_default_values_are_ignored():
    assert translate_request(
        build_request(n=1, temperature=1, stop=None, logprobs=False)
    ) == translate_request(build_request())


@pytest.mark.parametrize(
    ("fields", "choice", "thinking"),
    [
        ({"tool_choice": "auto"}, None, True),
        ({"tool_choice": "none", "parallel_tool_calls": False}, {"type": "none"}, True),
        ({"parallel_tool_calls": False}, {"type": "auto", "disable_parallel_tool_use": True}, True),
        ({"tool_choice": "required"}, {"type": "any"}, False),
        ({"tool_choice": {"function": {"name": "a"}}}, {"type": "tool", "name": "mcp__hermes__a"}, False),
        ({"max_completion_tokens": 500}, None, False),
    ],
)
def test_tool_choice_and_thinking(fields, choice, thinking):
    translated = translate_request(build_request(tools=TOOLS, **fields))
    assert (translated.body.get("tool_choice"), translated.thinking) == (choice, thinking)


def test_single_message_without_tools_has_no_cache_mark():
    assert "cache_control" not in str(add_cache_marks(translate_request(build_request())))
    assert "cache_control" in str(add_cache_marks(translate_request(build_request(tools=TOOLS))))


WORDS = st.sampled_from(["role", "content", "type", "text", "user", "assistant", "tool", "function", "name"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
FIELDS = ["model", "messages", "tools", "tool_choice", "stop", "reasoning", "response_format", "max_tokens"]


@given(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2), WORDS, VALUES)
def test_any_request_is_translated_or_refused(fields, role, content):
    with suppress(GatewayError):
        translated = translate_request(
            build_request({"role": role, "content": content}, build_user_message("Hi"), tools=TOOLS) | fields
        )
        assert add_cache_marks(translated)[-1]["role"] == "user"


def test_telemetry_is_a_setting_and_auto_update_is_not(monkeypatch):
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("OPENROUTER_API_KEY", "dummy")
    assert build_environment(ClaudeUpstream())["DISABLE_TELEMETRY"] == "1"
    variables = build_environment(ClaudeUpstream(telemetry=True, env={"DISABLE_AUTOUPDATER": "0"}))
    assert variables.keys().isdisjoint({"DISABLE_TELEMETRY", "OPENROUTER_API_KEY"})
    assert variables["DISABLE_AUTOUPDATER"] == variables["DO_NOT_TRACK"] == "1" and "https_proxy" in variables


@pytest.mark.parametrize(
    ("account", "covered"),
    [
        ({"subscriptionType": "Claude Max"}, True),
        ({"tokenSource": "CLAUDE_CODE_OAUTH_TOKEN"}, True),
        ({"tokenSource": "ANTHROPIC_AUTH_TOKEN"}, False),
        ({"tokenSource": "claude.ai", "apiKeySource": "ANTHROPIC_API_KEY"}, False),
        ({"apiProvider": "bedrock"}, False),
    ],
)
def test_plan_covers_only_models_without_usage_credits(account, covered):
    row = {"value": "opus[1m]", "resolvedModel": "claude-opus-5-6", "description": "Draws from usage credits"}
    parsed = ClaudeAccount.from_handshake({"account": account, "models": [row]})
    assert (
        parsed.is_covered_by_plan("claude-opus-5-6"),
        parsed.is_covered_by_plan("claude-opus-5-6[1m]"),
    ) == (covered, False)
