"""The Chat Completions view of each API."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.gateway.apis import APIS, chat, find_api, messages, responses

ARGUMENTS = '{"path": "é.py"}'
SCHEMA = {"type": "object"}
CHAT_REQUEST = {
    "model": "m",
    "messages": [
        {"role": "system", "content": "Be Hermes."},
        {"role": "user", "content": "Read it."},
        {
            "role": "assistant",
            "content": "Reading.",
            "tool_calls": [chat.build_tool_call("a", "read", ARGUMENTS)],
        },
        {"role": "tool", "tool_call_id": "a", "content": "x = 1"},
        {
            "role": "user",
            "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}],
        },
    ],
    "tools": [
        {"type": "function", "function": {"name": "read", "description": "Reads.", "parameters": SCHEMA}}
    ],
}


def test_messages_request_has_chat_view():
    assistant_blocks = [
        {"type": "redacted_thinking", "data": "AA"},
        {"type": "text", "text": "Reading."},
        {"type": "tool_use", "id": "a", "name": "read", "input": json.loads(ARGUMENTS)},
    ]
    user_blocks = [
        {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "x = 1"}]},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}},
    ]
    request = {
        "model": "m",
        "system": [{"type": "text", "text": "Be Hermes.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": "Read it."},
            {"role": "assistant", "content": assistant_blocks},
            {"role": "user", "content": user_blocks},
        ],
        "tools": [{"name": "read", "description": "Reads.", "input_schema": SCHEMA}],
    }

    assert messages.to_chat_request(request) == CHAT_REQUEST


def test_responses_request_has_chat_view():
    request = {
        "model": "m",
        "instructions": "Be Hermes.",
        "input": [
            {"role": "user", "content": "Read it."},
            {"type": "reasoning", "summary": [], "encrypted_content": "AA"},
            {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Reading."}],
            },
            {"type": "function_call", "call_id": "a", "name": "read", "arguments": ARGUMENTS},
            {"type": "function_call_output", "call_id": "a", "output": "x = 1"},
            {"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AA"}]},
        ],
        "tools": [{"type": "function", "name": "read", "description": "Reads.", "parameters": SCHEMA}],
    }

    assert responses.to_chat_request(request) == CHAT_REQUEST


def build_completion(text, tool_arguments=()):
    message = {"role": "assistant", "content": text or None}
    if tool_arguments:
        message["tool_calls"] = [
            chat.build_tool_call(f"call_{index}", "write", json.dumps({"text": value}))
            for index, value in enumerate(tool_arguments)
        ]
    completion = chat.build_completion({"model": "m"}, message, "tool_calls" if tool_arguments else "stop")
    return completion | {"usage": chat.build_usage(10, 5, 0)}


@given(
    st.sampled_from(list(APIS.values())), st.booleans(), st.text(), st.lists(st.text('ab\n"{'), max_size=3)
)
def test_completion_survives_encoding_and_decoding(api, stream, text, tool_arguments):
    completion = build_completion(text, tool_arguments)
    decoded = api.decode_completion(api.encode_completion(completion, stream=stream), stream=stream)

    assert (decoded["choices"], decoded["usage"]) == (completion["choices"], completion["usage"])


@pytest.mark.parametrize("api", APIS.values(), ids=APIS)
def test_truncated_stream_has_no_finish_reason(api):
    first_event = api.encode_completion(build_completion("Hi"), stream=True).partition(b"\n\n")[0]

    assert api.decode_completion(first_event, stream=True)["choices"][0]["finish_reason"] is None


def build_delta(index, call_id, name, arguments):
    delta = {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}
    return {"choices": [{"delta": {"tool_calls": [delta]}}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [(0, "a", "read", "[1]"), (0, "b", "write", "[2]")],
        [(0, "a", "read", "[1"), (0, None, None, "]"), (0, "b", "write", "[2"), (0, None, None, "]")],
        [(0, "a", "read", "[1"), (0, "b", "write", "[2"), (0, "a", None, "]"), (0, "b", None, "]")],
        [(0, "a", "read", "[1"), (1, "b", "write", "[2"), (0, None, None, "]"), (1, "", None, "]")],
        [(None, "a", "read", "[1"), (None, None, None, "]"), (None, "b", "write", "[2]")],
        [(0, "a", "read", "[1"), (0, "a2", None, "]"), (1, "b", "write", "[2"), (1, "b", "write", "]")],
    ],
)
def test_streamed_tool_calls_are_split_by_id_and_index(deltas):
    message = chat.assemble_completion(build_delta(*delta) for delta in deltas)["choices"][0]["message"]

    assert message["tool_calls"] == [
        chat.build_tool_call("a", "read", "[1]"),
        chat.build_tool_call("b", "write", "[2]"),
    ]


def test_api_is_found_by_route():
    urls = (
        "/b/x/v1/chat/completions/",
        "/v1/messages?beta=true",
        "https://a.example/responses",
        "/v1/models",
    )

    assert list(map(find_api, urls)) == [chat, messages, responses, None]
