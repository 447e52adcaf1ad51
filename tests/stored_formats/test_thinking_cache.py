"""A stored response with signed thinking."""

import shutil
from pathlib import Path

from hermes_superpowers.gateway.backends.claude.request import translate_request
from hermes_superpowers.gateway.backends.claude.thinking import ThinkingCache, get_thinking_directory
from support.claude import THINKING_BLOCK, build_request, build_text, build_user_message


def test_stored_thinking_is_restored_into_its_conversation():
    shutil.copytree(Path(__file__).parent / "v1/thinking_cache", get_thinking_directory())
    request = build_request(
        build_user_message("Hello"), {"role": "assistant", "content": "Hi."}, build_user_message("More")
    )

    turns = ThinkingCache(translate_request(request)).request.turns

    assert turns[1]["content"] == [THINKING_BLOCK, build_text("Hi.")]
