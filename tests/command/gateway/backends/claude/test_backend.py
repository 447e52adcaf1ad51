"""The backend on the real Claude Code. Only the Messages server is scripted."""

import asyncio
import json
import threading
from contextlib import aclosing

import pytest

from hermes_superpowers.gateway.accounting.ledger import Ledger
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.claude import backend as backend_module
from hermes_superpowers.gateway.backends.claude.backend import ClaudeBackend
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread
from support import gateway
from support.claude import (
    MODEL,
    THINKING_BLOCK,
    TOOLS,
    assert_stable_prefix,
    build_events,
    build_request,
    build_text,
    build_tool_use,
    build_upstream,
    build_user_message,
    collect_completion,
    list_home_processes,
    log_in,
    remove_cache_marks,
    request_completion,
)
from support.model_server import encode_named_events
from support.tools import wait_until


@pytest.fixture
def server(serve_model):
    return serve_model(lambda prompt: Reply("Hi."))


def script_streams(server, *streams):
    remaining = iter(streams)
    server.script = lambda prompt: encode_named_events(next(remaining, streams[-1]))


def script_error(server, status, message):
    def script(prompt):
        raise GatewayError(status, message)

    server.script = script


def get_completion_error(*arguments, **fields):
    with pytest.raises(GatewayError) as caught:
        request_completion(*arguments, **fields)
    return caught.value


def build_tool_result(call):
    return {"role": "tool", "tool_call_id": call, "content": f"Result of {call}"}


@pytest.mark.parametrize("stream", [True, False])
def test_response_has_reasoning_tool_calls_and_cache_usage(server, stream):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 30}
    blocks = THINKING_BLOCK, build_text("Two files."), build_tool_use("a", path="é"), build_tool_use("b")
    script_streams(server, build_events(*blocks, stop="tool_use", usage=usage | {"output_tokens": 9}))
    completion = request_completion(build_upstream(server), tools=TOOLS, stream=stream)
    (choice,) = completion["choices"]
    message = choice["message"]
    assert (message["content"], message["reasoning_content"]) == ("Two files.", "Let me look.")
    calls = [
        (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"]))
        for c in message["tool_calls"]
    ]
    assert calls == [("a", "read_file", {"path": "é"}), ("b", "read_file", {})]
    assert choice["finish_reason"] == "tool_calls"
    assert 0 < completion["usage"].pop("list_price_usd") < 0.001
    assert completion["usage"] == {
        "prompt_tokens": 735,
        "completion_tokens": 9,
        "total_tokens": 744,
        "prompt_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 30},
    }
    assert len(server.received) == 1


@pytest.mark.parametrize(
    ("blocks", "stop", "finish_reason", "subscription"),
    [
        ([build_text("Half")], "max_tokens", "length", False),
        ([build_tool_use("a")], "max_tokens", "length", True),
        ([build_text("Half")], "model_context_window_exceeded", "length", True),
        ([], "end_turn", "stop", False),
        ([THINKING_BLOCK], "end_turn", "stop", True),
        ([build_text("One")], "stop_sequence", "stop", False),
        ([build_text("One")], "pause_turn", "stop", False),
        ([], "refusal", "content_filter", False),
        ([], "refusal", "content_filter", True),
    ],
)
def test_each_stop_reason_makes_one_upstream_request(server, home, blocks, stop, finish_reason, subscription):
    log_in(home)
    script_streams(server, build_events(*blocks, stop=stop))
    completion = request_completion(
        build_upstream(server, key=None if subscription else "dummy"), tools=TOOLS
    )
    assert completion["choices"][0]["finish_reason"] == finish_reason
    assert completion["usage"].get("subscription", False) == subscription
    assert len(server.received) == 1


def test_refusal_has_its_reason_and_no_tool_call(server):
    stream = build_events(build_tool_use("a"), stop="refusal")
    stream[-2]["delta"]["stop_details"] = {"type": "refusal", "category": "cyber", "explanation": "Not that."}
    script_streams(server, stream)
    message = request_completion(build_upstream(server), tools=TOOLS)["choices"][0]["message"]
    assert message == {"role": "assistant", "content": "Not that.", "refusal": "Not that."}


@pytest.mark.parametrize("event_count", [0, 1, 3, 6, 7])
def test_truncated_stream_is_one_request_and_a_retryable_error(server, event_count):
    script_streams(
        server, build_events(build_text("Half"), build_tool_use("a"), stop="tool_use")[:event_count]
    )
    error = get_completion_error(build_upstream(server), tools=TOOLS)
    assert (error.status, error.maybe_billed) == (503, event_count > 0)
    assert len(server.received) == 1


@pytest.mark.parametrize("event_count", [1, 3])
def test_overload_event_returns_529(server, event_count):
    overload = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    script_streams(server, [*build_events(build_text("Half"))[:event_count], overload])
    assert get_completion_error(build_upstream(server)).status == 529
    assert len(server.received) == 1


@pytest.mark.parametrize(
    ("upstream_status", "message_text", "status", "expected_text"),
    [
        (400, "prompt is too long: 1200000 tokens > 1000000 maximum", 400, "prompt is too long"),
        (400, "messages.0.content.1.image.source.base64: image exceeds 5 MB maximum", 400, "image_too_large"),
        (400, "Your credit balance is too low to access the Anthropic API.", 402, "credit balance"),
        (401, "invalid x-api-key", 401, "invalid api key"),
        (402, "pay first", 402, "pay first"),
        (429, "slow down", 429, "slow down"),
        (503, "away", 503, "away"),
        (529, "overloaded", 529, "overloaded"),
    ],
)
def test_upstream_error_keeps_its_status_and_message(
    server, upstream_status, message_text, status, expected_text
):
    script_error(server, upstream_status, message_text)
    error = get_completion_error(build_upstream(server))
    assert (error.status, error.maybe_billed, len(server.received)) == (status, False, 1)
    assert expected_text in error.message.lower()


def test_non_streaming_retry_after_404_is_charged(server):
    def script(prompt):
        if server.received[-1].body["stream"]:
            raise GatewayError(404, "No streams here")
        return Reply("Paid for.")

    server.script = script
    error = get_completion_error(build_upstream(server))
    assert (error.status, error.maybe_billed, len(server.received)) == (400, True, 2)


def test_key_in_an_upstream_error_is_redacted(server):
    script_error(server, 400, "Unknown key dummy-secret")
    assert (
        "Unknown key [redacted]" in get_completion_error(build_upstream(server, key="dummy-secret")).message
    )


def test_local_failures_have_a_status_and_a_remedy(server, monkeypatch):
    no_login = get_completion_error(build_upstream(server, key=None))
    assert no_login.status == 401 and "claude auth login" in no_login.message
    missing = get_completion_error(build_upstream(server, command="no-such-claude"))
    assert missing.status == 503 and "npm install" in missing.message
    crash = get_completion_error(build_upstream(server, command=["sh", "-c", "echo broken >&2; exit 3"]))
    assert crash.status == 503 and "exited with 3: broken" in crash.message
    unset = get_completion_error(build_upstream(server, pass_env=["MY_KEY"]))
    assert unset.status == 503 and "MY_KEY, which is not set" in unset.message
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "hunter2")
    inherited_key_error = get_completion_error(build_upstream(server))
    assert (
        "ANTHROPIC_AUTH_TOKEN" in inherited_key_error.message and "hunter2" not in inherited_key_error.message
    )
    assert not server.received


def test_an_inherited_key_is_used_only_when_named(server, home, monkeypatch):
    log_in(home)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2")
    assert request_completion(build_upstream(server, key=None, ignore_inherited=True))["usage"][
        "subscription"
    ]
    assert (
        "subscription"
        not in request_completion(build_upstream(server, key=None, pass_env="ANTHROPIC_API_KEY"))["usage"]
    )
    assert [received.headers.get("x-api-key") for received in server.received] == [None, "hunter2"]


def test_request_contains_nothing_from_the_users_claude_settings(server, home):
    log_in(home)
    (home / "private.txt").write_text("PRIVATE")
    (home / ".claude/CLAUDE.md").write_text("PRIVATE")
    hook = [{"hooks": [{"type": "command", "command": f"touch {home}/hooked"}]}]
    (home / ".claude/settings.json").write_text(json.dumps({"hooks": {"SessionStart": hook}}))
    message_text = f"/cost @{home}/private.txt 🙂"
    request_completion(
        build_upstream(server, key=None),
        {"role": "system", "content": "Be Hermes."},
        build_user_message(message_text),
    )
    (received,) = server.received
    assert received.body["messages"] == [build_user_message([build_text(message_text)])]
    assert received.body["tools"] == []
    assert [block["text"] for block in received.body["system"]][2:] == ["Be Hermes."]
    assert received.headers["User-Agent"].startswith("claude-cli/")
    assert "PRIVATE" not in json.dumps(received.body)
    assert not (home / "hooked").exists()
    assert not [path for path in home.rglob("*") if path.is_file() and b"/cost" in path.read_bytes()]


def test_empty_system_prompt_does_not_restore_the_default(server):
    request_completion(build_upstream(server))
    system = [block["text"] for block in server.received[0].body["system"]]
    assert all(system) and len("".join(system)) < 300


def test_request_options_reach_the_upstream(server):
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    response_format = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    request_completion(
        build_upstream(server),
        max_tokens=5000,
        stop="END",
        reasoning_effort="ultra",
        response_format=response_format,
    )
    request_completion(build_upstream(server), model="claude-haiku-4-5", temperature=0.3, max_tokens=10**6)
    first, second = (received.body for received in server.received)
    assert (first["max_tokens"], first["stop_sequences"]) == (5000, ["END"])
    assert first["output_config"] == {"effort": "max", "format": {"type": "json_schema", "schema": schema}}
    assert first["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert second.get("thinking", {"type": "disabled"}) == {"type": "disabled"}
    assert (second["model"], second["max_tokens"], second["temperature"]) == ("claude-haiku-4-5", 64_000, 0.3)


@pytest.mark.parametrize("subscription", [False, True])
def test_rounds_share_a_marked_prefix_with_their_signed_thinking(server, home, subscription):
    log_in(home)
    rounds = [
        [THINKING_BLOCK, build_text("One. "), THINKING_BLOCK, build_tool_use("a"), build_tool_use("b")],
        [build_tool_use("c")],
        [THINKING_BLOCK, build_text("Done.")],
    ]
    script_streams(server, *(build_events(*blocks) for blocks in rounds))
    history = [
        {"role": "system", "content": "Be Hermes."},
        build_user_message("Read the files, please, and say what is in them"),
    ]
    for _ in range(4):
        completion = request_completion(
            build_upstream(server, key=None if subscription else "dummy"), *history, tools=TOOLS
        )
        message = completion["choices"][0]["message"]
        history += [
            message,
            *(
                [build_tool_result(call["id"]) for call in message.get("tool_calls", [])]
                or [build_user_message("More")]
            ),
        ]
    assert_stable_prefix([received.body for received in server.received])
    assert [turn["content"] for turn in server.received[-1].body["messages"][1::2]] == rounds


def test_rejected_signature_is_omitted_from_the_retry(server):
    script_streams(server, build_events(THINKING_BLOCK, build_tool_use("a")))
    history = (
        build_user_message("Hello"),
        request_completion(build_upstream(server), tools=TOOLS)["choices"][0]["message"],
        build_tool_result("a"),
    )
    script_error(server, 400, "messages.1.content.0: Invalid `signature` in `thinking` block")
    for _ in range(2):
        assert (
            "Invalid `signature`"
            in get_completion_error(build_upstream(server), *history, tools=TOOLS).message
        )
    replayed = [received.body["messages"][1]["content"] for received in server.received[1:]]
    assert replayed == [[THINKING_BLOCK, build_tool_use("a")], [build_tool_use("a")]]


def test_large_history_schemas_and_image_are_not_truncated(server):
    history = [{"role": ("user", "assistant")[n % 2], "content": f"{n} " + "x" * 1000} for n in range(200)]
    image_part = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 3_000_000}}
    tools = [
        {"type": "function", "function": {"name": f"t{n}", "description": "d" * 10_000}} for n in range(20)
    ]
    system = {"role": "system", "content": "s" * 200_000}
    request_completion(
        build_upstream(server), system, *history, build_user_message([image_part]), tools=tools
    )
    body = server.received[0].body
    assert remove_cache_marks(body["messages"][:200]) == [
        m | {"content": [build_text(m["content"])]} for m in history
    ]
    assert len(body["messages"][200]["content"][0]["source"]["data"]) == 3_000_000
    assert [len(tool["description"]) for tool in body["tools"]] == [10_000] * 20
    assert body["system"][-1]["text"] == system["content"]


@pytest.fixture
def stalled_server(server):
    """The server sends some reasoning and text, and then nothing."""
    release = threading.Event()

    def script(prompt):
        yield encode_named_events(build_events(THINKING_BLOCK, build_text("Half"))[:7])
        release.wait(120)

    server.script = script
    yield server
    release.set()


def test_text_streams_before_the_end_and_a_disconnect_ends_the_process(stalled_server, home):
    async def read_two_chunks():
        async with aclosing(
            ClaudeBackend(build_upstream(stalled_server)).complete(build_request())
        ) as stream:
            parts = await anext(stream), await anext(stream)
            assert list_home_processes(home)
        assert not list_home_processes(home)
        assert (
            json.loads(parts[0][5:])["usage"]["prompt_tokens"] == 100
        )  # for the charge of an interrupted call
        return [json.loads(part[5:])["choices"][0]["delta"] for part in parts]

    assert asyncio.run(read_two_chunks()) == [
        {"role": "assistant", "reasoning_content": "Let me look."},
        {"content": "Half"},
    ]


def test_idle_timeout_kills_the_process_tree(server, home):
    error = get_completion_error(
        build_upstream(server, command=["sh", "-c", "sleep 300 & sleep 300"], idle_timeout=0.3)
    )
    assert error.status == 503 and "idle_timeout" in error.message
    wait_until(lambda: not list_home_processes(home))


def test_slow_tool_call_sends_heartbeat_chunks(server, monkeypatch):
    monkeypatch.setattr(backend_module, "HEARTBEAT_SECONDS", 0)
    script_streams(server, build_events(build_tool_use("a")))

    async def read_first_chunk():
        async with aclosing(
            ClaudeBackend(build_upstream(server)).complete(build_request(tools=TOOLS))
        ) as stream:
            return json.loads((await anext(stream))[5:])

    assert asyncio.run(read_first_chunk())["choices"][0]["delta"] == {"role": "assistant"}


@pytest.mark.parametrize(("plan", "fable"), [("pro", False), ("max", True)])
def test_model_billed_in_usage_credits_is_not_covered_by_the_plan(server, home, plan, fable):
    async def list_plan_coverage():
        backend = ClaudeBackend(build_upstream(server, key=None))
        return [await backend.is_on_subscription(model) for model in (MODEL, "fable", "claude-fable-5-2")]

    log_in(home, plan)
    assert asyncio.run(list_plan_coverage()) == [True, fable, fable]
    assert not server.received


def test_call_admitted_as_free_fails_after_the_login_changes(server, home):
    async def switch_login():
        backend = ClaudeBackend(build_upstream(server, key=None))
        assert await backend.is_on_subscription(MODEL)
        (home / ".claude/.credentials.json").unlink()
        (home / ".claude.json").write_text(json.dumps({"primaryApiKey": "dummy"}))
        with pytest.raises(GatewayError, match="login is now: API key"):
            await collect_completion(backend, build_request())
        assert not await backend.is_on_subscription(MODEL)

    log_in(home)
    asyncio.run(switch_login())
    assert not server.received


@pytest.mark.parametrize(
    ("key", "cap", "status", "spent", "estimate"),
    [("dummy", 5, 200, 0.0003, 0), ("dummy", 0, 402, 0, 0), (None, 0, 200, 0, 0.0003)],
)
def test_caps_apply_to_an_api_key_and_subscription_usage_is_separate(
    server, home, key, cap, status, spent, estimate
):
    log_in(home)
    config = GatewayConfig(
        upstreams={"claude": build_upstream(server, key)},
        models={"m": {"upstream": "claude", "id": MODEL}},
        caps={"total_usd": cap},
    )
    script_streams(server, build_events(build_text("Hi.")))
    with serve_in_thread(config, ledger=home / "ledger.db") as address:
        assert gateway.call_model(address).status == status
    with Ledger(home / "ledger.db") as ledger:
        total = ledger.get_total()
    assert (float(total.usd), float(total.subscription_usd)) == pytest.approx((spent, estimate), abs=1e-8)
    assert len(server.received) == (status == 200)
