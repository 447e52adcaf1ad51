"""The cache of signed thinking."""

import asyncio
import os
import time

import pytest

from hermes_superpowers.gateway.backends.claude.backend import ClaudeBackend
from hermes_superpowers.gateway.backends.claude.request import translate_request
from hermes_superpowers.gateway.backends.claude.thinking import ThinkingCache, get_thinking_directory
from hermes_superpowers.gateway.backends.scripted import Reply
from support.claude import (
    THINKING_BLOCK,
    TOOLS,
    build_request,
    build_text,
    build_upstream,
    build_user_message,
    collect_completion,
)


def save_response(text, age_days=0):
    existing_paths = set(get_thinking_directory().glob("*"))
    ThinkingCache(translate_request(build_request(build_user_message("Hi")))).save_response(
        [THINKING_BLOCK, build_text(text)]
    )
    (path,) = set(get_thinking_directory().glob("*")) - existing_paths
    os.utime(path, (time.time() - age_days * 86_400,) * 2)
    return path


def restore_response(first_message="Hi", reply="Done.", **fields):
    messages = (
        build_user_message(first_message),
        {"role": "assistant", "content": reply},
        build_user_message("More"),
    )
    return ThinkingCache(translate_request(build_request(*messages, **fields))).request.turns[1]["content"]


def test_thinking_is_restored_only_for_the_same_model_and_conversation():
    path = save_response("Done.\n")
    assert restore_response() == [THINKING_BLOCK, build_text("Done.\n")]
    assert restore_response(reply="Edited.") == [build_text("Edited.")]
    for change in ({"first_message": "Other"}, {"model": "opus"}, {"tools": TOOLS}):
        assert restore_response(**change) == [build_text("Done.")]
    assert path.stat().st_mode & 0o077 == 0
    path.write_text("{")
    assert restore_response() == [build_text("Done.")]


@pytest.mark.parametrize("trigger", ["gateway start", "call without thinking"])
def test_expired_thinking_is_deleted(serve_model, trigger):
    upstream = build_upstream(serve_model(lambda prompt: Reply("Hi.")))
    backend = ClaudeBackend(upstream)
    save_response("Old.", age_days=31)
    save_response("Done.", age_days=29)

    if trigger == "gateway start":
        ClaudeBackend(upstream)
    else:
        asyncio.run(collect_completion(backend, build_request()))

    assert [THINKING_BLOCK in restore_response(reply=reply) for reply in ("Old.", "Done.")] == [False, True]
