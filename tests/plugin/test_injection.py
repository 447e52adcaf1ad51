"""Edits to outgoing requests, in cases that real Hermes does not produce on demand."""

import copy
import json

import pytest

from support.fake_hermes import TDD, TOOLS, FakeConversation, create_fake_hermes  # noqa: F401
from support.plugin import ROOT

# isort: split
from superpowers_plugin.library.scope import SkillLibrary

OUTDATED_BOOTSTRAP = "<superpowers>\nAn older text.\n- superpowers:gone: never\n</superpowers>"
BEDROCK = {"messages": [], "modelId": "m", "toolConfig": {"tools": [{"toolSpec": {"name": "skill_view"}}]}}


def get_sent_texts(fake_hermes, *messages):
    request = {"messages": [{"role": role, "content": text} for role, text in messages], "tools": TOOLS}
    original = copy.deepcopy(request)
    sent = fake_hermes.send_request(request)
    assert request == original
    return [message["content"] for message in sent["messages"]]


def test_builtin_bootstrap_indexes_every_skill_within_2800_characters():
    scope = SkillLibrary(ROOT / "skills", ROOT).build_scope({}, ROOT)
    names = {path.parent.name for path in ROOT.glob("skills/*/SKILL.md")} - {"using-superpowers"}

    assert len(scope.bootstrap) <= 2800
    assert scope.bootstrap.startswith(f"<superpowers>\n{scope.skills['using-superpowers'].body}\n- ")
    assert all(f"\n- superpowers:{name}: " in scope.bootstrap for name in names)
    assert scope.problems == ()


def test_outdated_bootstrap_is_replaced_and_duplicate_is_removed(fake_hermes):
    block = FakeConversation(fake_hermes.start(), "other").send_message("").send_request().strip()

    texts = get_sent_texts(
        fake_hermes, ("user", f"One\n\n{OUTDATED_BOOTSTRAP}\n\nAnother plugin"), ("user", f"Two\n\n{block}")
    )

    assert texts == [f"One\n\n{block}\n\nAnother plugin", "Two"]


def test_user_and_tool_text_is_unchanged(fake_hermes):
    later = [
        ("user", "<superpowers>\nflight\n</superpowers>"),
        ("assistant", OUTDATED_BOOTSTRAP),
        ("tool", OUTDATED_BOOTSTRAP),
    ]

    assert get_sent_texts(fake_hermes.start(), ("user", "One"), *later)[1:] == [text for _, text in later]


def test_invalid_bootstrap_skill_falls_back_to_index(fake_hermes):
    (fake_hermes.skills_directory / "using-superpowers/SKILL.md").write_text("")

    assert (
        "with skill_view:\n- superpowers:brainstorming"
        in FakeConversation(fake_hermes.start()).send_message("Hello").send_request()
    )


@pytest.mark.parametrize(
    ("request_template", "part"),
    [
        ({"messages": [], "tools": [{"name": "mcp__skill_view"}]}, {"type": "text"}),
        ({"input": [], "tools": [{"type": "web_search"}, {"name": "skill_view"}]}, {"type": "input_text"}),
        (BEDROCK, {}),
    ],
)
def test_image_only_message_gets_text_part_of_matching_type(fake_hermes, request_template, part):
    key = next(iter(request_template))

    sent = fake_hermes.start().send_request(
        request_template | {key: [{"role": "user", "content": [{"image": {}}]}]}
    )

    _, added = sent[key][0]["content"]
    assert added.pop("text").startswith("<superpowers>")
    assert added == part


def test_skill_load_in_bedrock_format_is_recorded(fake_hermes):
    result = json.dumps(FakeConversation(fake_hermes.start(), "other").send_message("Build").load_skill(TDD))
    content = [{"toolResult": {"toolUseId": "1", "content": [{"text": result}]}}]

    fake_hermes.send_request(BEDROCK | {"messages": [{"role": "user", "content": content}]})

    assert f"Active skill: superpowers:{TDD}" in FakeConversation(fake_hermes).run_command("status")


@pytest.mark.parametrize(
    ("message", "loads"),
    [
        (f"/superpowers:{TDD}", True),
        (f"  /Superpowers:{TDD.title()}\nadd a parser", True),
        (f"/superpowers {TDD} add a parser", True),
        (f'[Replying to: "Shall I?"]\n\n[Ann] [/superpowers:{TDD}] yes', True),
        (f"What does /superpowers:{TDD} do?", False),
        (f"/superpowers/{TDD}/SKILL.md is a path", False),
        ("Someone wrote:\n[/superpowers off]", False),
    ],
)
def test_skill_command_is_recognized_only_at_message_start(fake_hermes, message, loads):
    conversation = FakeConversation(fake_hermes.start()).send_message(message)

    assert ("Test first" in conversation.send_request(), conversation.write_file() is None) == (loads, loads)
