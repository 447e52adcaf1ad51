"""Registration, error isolation, and the handling of Hermes's tool results and messages."""

import inspect
import json
import re
from argparse import ArgumentParser
from itertools import chain
from pathlib import Path

import pytest

from support.fake_hermes import PAYLOADS, TDD, FakeConversation, create_fake_hermes  # noqa: F401
from support.plugin import PLUGIN_DIRECTORY
from support.skill_files import create_skill

# isort: split
from superpowers_plugin.host import gate_hooks, hermes_api

CURRENT = PAYLOADS["current"]


def test_registered_callbacks_match_manifest(fake_hermes):
    declared = re.findall(r"^  - (\w+)$", (PLUGIN_DIRECTORY / "plugin.yaml").read_text(), re.MULTILINE)

    assert sorted(fake_hermes.start().callbacks) == sorted(declared)
    for callback in chain(*fake_hermes.callbacks.values()):
        assert any(p.kind is p.VAR_KEYWORD for p in inspect.signature(callback).parameters.values())
    assert all(
        isinstance(path, Path) and description for path, description in fake_hermes.registered_skills.values()
    )


def test_skill_commands_are_registered_only_if_hermes_lacks_them(fake_hermes):
    assert list(fake_hermes.start().commands) == ["superpowers"]

    del fake_hermes.features["agent.skill_commands.get_plugin_skill_commands"]

    assert f"superpowers:{TDD}" in fake_hermes.start().commands


def test_globally_disabled_skills_are_not_registered(fake_hermes):
    fake_hermes.settings["disabled_skills"] = ["reviewing"]
    assert sorted(fake_hermes.start().registered_skills) == ["brainstorming", TDD, "using-superpowers"]

    fake_hermes.settings["mode"] = False
    assert fake_hermes.start().registered_skills == {}
    conversation = FakeConversation(fake_hermes).send_message("/superpowers enforce")
    assert conversation.load_skill("brainstorming")["content"] == "Design first."


def test_command_without_session_changes_no_conversation(fake_hermes):
    result = fake_hermes.start().commands["superpowers"]("off")

    assert result.endswith("Send this as a message: [/superpowers off]")
    assert FakeConversation(fake_hermes).send_message("Build").write_file()
    assert FakeConversation(fake_hermes, "two").send_message("[/superpowers off]").write_file() is None


def test_skill_command_that_cannot_start_turn_explains_alternative(fake_hermes):
    output = FakeConversation(fake_hermes.start()).run_command("brainstorming a game")

    assert output.endswith("Send this as a message: [/superpowers:brainstorming] a game")


@pytest.mark.parametrize("key", ["slash_command_message", "stacked_command_message", "preloaded_prompt"])
def test_skill_loaded_by_hermes_opens_gate(fake_hermes, key):
    message = CURRENT[key]

    assert FakeConversation(fake_hermes.start()).send_message(message).write_file() is None
    assert FakeConversation(fake_hermes, "two").send_message(message.replace("\n", " ")).write_file()


def test_deduplication_stub_is_replaced_with_skill_text(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")

    result = conversation.load_skill(TDD, run_tool=lambda _: json.dumps(CURRENT["skill_view_repeated"]))

    assert "Test first" in result["content"]
    assert conversation.write_file() is None


@pytest.mark.parametrize("version", PAYLOADS)
def test_pruned_skill_is_restored(fake_hermes, version):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.load_skill(TDD)
    conversation.send_request()

    conversation.messages[2]["content"] = PAYLOADS[version]["pruned_result"]

    assert conversation.send_request().count("Test first") == 1


@pytest.mark.parametrize("key", ["skill_view_file", "skill_view_missing"])
def test_support_file_or_error_from_hermes_is_unchanged(fake_hermes, key):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")

    args = {"name": f"superpowers:{TDD}", "file_path": "a.md"}
    assert conversation.call_tool("skill_view", args, lambda _: json.dumps(CURRENT[key])) == CURRENT[key]
    assert conversation.write_file()


@pytest.mark.parametrize("version", PAYLOADS)
def test_skills_list_has_each_skill_once(fake_hermes, version):
    def list_names():
        result = conversation.call_tool(
            "skills_list", {}, lambda _: json.dumps(PAYLOADS[version]["skills_list"])
        )
        return sorted(entry["name"].removeprefix("superpowers:") for entry in result["skills"])

    conversation = FakeConversation(fake_hermes.start()).send_message("Which skills?")

    assert list_names() == sorted(fake_hermes.registered_skills)
    conversation.run_command("off")
    assert list_names() == []


@pytest.mark.parametrize(("mode", "is_replaced"), [("enforce", True), ("manual", False)])
def test_one_shot_guidance_against_process_skills_is_replaced(fake_hermes, mode, is_replaced):
    guidance = fake_hermes.features["agent.oneshot_footprint.ONESHOT_SKILLS_LOAD_GUIDANCE"] = CURRENT[
        "one_shot_guidance"
    ]
    fake_hermes.settings["mode"] = mode

    sent = fake_hermes.start().send_request(
        {"messages": [{"role": "system", "content": f"You help.\n\n{guidance}"}]}
    )

    assert ("Do not load" not in sent["messages"][0]["content"]) == is_replaced


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("patch", {"path": "app.py", "old_string": "a", "new_string": "b"}),
        ("tool_call", {"calls": [{"name": "write_file", "arguments": {"path": "app.py"}}]}),
    ],
)
def test_newer_write_formats_are_blocked(fake_hermes, tool, args):
    assert (
        "blocked this write"
        in FakeConversation(fake_hermes.start()).send_message("Build").call_tool(tool, args)["error"]
    )


def test_hermes_project_skill_keeps_bare_name(fake_hermes):
    create_skill(fake_hermes.project / ".agents/skills", TDD)
    fake_hermes.features["agent.skill_utils.get_project_skills_dirs"] = lambda: [
        fake_hermes.project / ".agents/skills"
    ]

    assert FakeConversation(fake_hermes.start()).send_message("Build").call_tool(
        "skill_view", {"name": TDD}, json.dumps
    ) == {"name": TDD}


def test_terminal_directory_is_found_by_session_key(fake_hermes, tmp_path):
    fake_hermes.features["tools.approval_context.get_current_session_key"] = lambda default: "chat"
    fake_hermes.features["tools.terminal_tool.get_session_cwd"] = {"chat": str(tmp_path)}.get
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")

    assert conversation.call_tool("terminal", {"command": "echo 1 > scratch.py"}) == {}
    assert "error" in conversation.call_tool("terminal", {"command": "echo 1 > 'my project/app.py'"})


def test_background_review_without_pre_llm_call_changes_no_state(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    review = FakeConversation(fake_hermes)
    review.messages = list(conversation.messages)

    fake_hermes.features["tools.skill_provenance.is_background_review"] = lambda: True
    review.load_skill(TDD)
    review.send_request()
    del fake_hermes.features["tools.skill_provenance.is_background_review"]

    assert conversation.write_file()


def test_plugin_errors_are_caught_and_provider_errors_propagate(fake_hermes, monkeypatch, caplog):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    calls, failure = [], ConnectionError("The provider is down")

    def call_provider(request):
        calls.append(request)
        raise failure

    with pytest.raises(ConnectionError) as raised:
        fake_hermes.run_middleware(
            "llm_execution", request={"messages": []}, next_call=call_provider, session_id="one"
        )
    assert (raised.value, len(calls)) == (failure, 1)

    assert fake_hermes.send_request({"unknown format": 1}) == {"unknown format": 1}
    assert (
        fake_hermes.run_middleware(
            "tool_execution", tool_name="skills_list", args={}, next_call=lambda _: "A"
        )
        == "A"
    )
    monkeypatch.setattr(gate_hooks, "_predict_write", lambda *_: 1 / 0)
    assert conversation.write_file() is None
    monkeypatch.setattr(hermes_api, "get_config", lambda: 1 / 0)
    assert fake_hermes.invoke_hook("pre_llm_call", session_id="two") is None
    assert "Run `hermes superpowers doctor`" in conversation.run_command("status")
    assert {record.getMessage() for record in caplog.records if record.exc_info} == {
        *(f"The {kind} middleware failed and was skipped" for kind in ("llm_execution", "tool_execution")),
        *(f"The {name} hook failed and was skipped" for name in ("pre_tool_call", "pre_llm_call")),
        "/superpowers failed",
    }
    caplog.clear()


def test_doctor_reports_missing_feature(fake_hermes, capsys):
    add_arguments, run = fake_hermes.start().cli
    add_arguments(parser := ArgumentParser())

    with pytest.raises(SystemExit, match="1"):
        run(parser.parse_args(["doctor"]))

    assert "lacks tools.terminal_tool.get_session_cwd, so the gate does not follow" in capsys.readouterr().out
