"""Conversation records written by version 0.1.0."""

import json
import shutil
from pathlib import Path

import pytest

from support.fake_hermes import FakeConversation, create_fake_hermes  # noqa: F401

# isort: split
from superpowers_plugin.state.conversation import Conversation

FIXTURES = Path(__file__).with_name("v1") / "conversation"
TURN_KEYS = {"turn_began", "last_held", "held_steps", "released"}
"""State that now ends with its turn, and is no longer stored."""


@pytest.mark.parametrize("path", sorted(FIXTURES.iterdir()), ids=lambda path: path.stem[:8])
def test_record_round_trips(path):
    record = json.loads(path.read_bytes())

    assert Conversation.from_record(record).to_record() == {
        k: v for k, v in record.items() if k not in TURN_KEYS
    }


@pytest.mark.parametrize(
    ("session_id", "status", "is_blocked"),
    [
        ("turned-off", "Mode: off (this conversation)", False),
        ("skill-loaded", "Loads: brainstorming, test-driven-development\nBlocked writes: 1", False),
        ("designing", "Active skill: superpowers:brainstorming (edits: hold)", True),
        ("bypassed", "Blocked writes: 2", True),
    ],
)
def test_conversation_resumes(fake_hermes, session_id, status, is_blocked):
    shutil.copytree(FIXTURES, fake_hermes.home / "plugin-data/superpowers/conversations")
    conversation = FakeConversation(fake_hermes.start(), session_id)
    conversation.compact()

    assert status in conversation.run_command("status")
    assert bool(conversation.send_message("Go on").write_file()) == is_blocked
