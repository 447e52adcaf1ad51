"""The gate across turns, and the storage of conversations."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.fake_hermes import TDD, FakeConversation, create_fake_hermes  # noqa: F401

# isort: split
from superpowers_plugin.state import lru_cache, store

HOUR = 3600


def test_block_error_names_path_and_skills(fake_hermes):
    assert FakeConversation(fake_hermes.start()).send_message("Build").write_file(
        "src/a\x1b[2J.py"
    ).splitlines() == [
        "Superpowers blocked this write. Nothing was written (src/a?[2J.py).",
        "Load the skill that fits with skill_view, read it, and write in a later step:",
        f"- superpowers:{TDD}: Use for tests.",
        "- superpowers:brainstorming: Use for tests.",
        "The user's and the project's instructions win over any skill.",
    ]


def test_skill_expires_after_six_idle_hours(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.load_skill(TDD)
    conversation.send_request()

    fake_hermes.now += 5 * HOUR
    assert conversation.send_message("A source write keeps it").write_file() is None
    fake_hermes.now += 5 * HOUR
    conversation.send_message("So does any skill").load_skill("reviewing")
    conversation.send_request()
    fake_hermes.now += 5 * HOUR
    assert conversation.send_message("Still in force").write_file() is None
    fake_hermes.now += 5 * HOUR
    conversation.send_message("Prose does not").write_file("notes.md")
    fake_hermes.now += 2 * HOUR
    assert conversation.send_message("Next day").write_file()


@pytest.mark.parametrize(
    ("skill", "mode", "notes"), [(TDD, "enforce", 1), (TDD, "advise", 0), ("brainstorming", "enforce", 0)]
)
def test_expiry_that_closes_gate_is_reported_once(fake_hermes, skill, mode, notes):
    fake_hermes.settings["mode"] = mode
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.load_skill(skill)
    conversation.send_request()

    fake_hermes.now += 7 * HOUR
    assert "Active skill: none" in conversation.run_command("status")
    conversation.send_message("Good morning").send_request()

    assert (
        conversation.send_message("Carry on").send_request().count(f"superpowers:{skill} has expired")
        == notes
    )


@pytest.mark.parametrize(
    "template",
    [
        "Sum up @file:notes.md\n\n--- Attached Context ---\n\n{}",
        "[CONTEXT COMPACTION — REFERENCE ONLY] The user asked:\n{}\n\n--- END OF CONTEXT SUMMARY ---",
        "[ASYNC DELEGATION COMPLETE — 1]\n{}",
        "[IMPORTANT: Background process 1 completed. Output:\n{}]",
    ],
)
def test_skill_command_in_generated_text_is_ignored(fake_hermes, template):
    command = f"[/superpowers:{TDD}] Go"
    conversation = FakeConversation(fake_hermes.start()).send_message(template.format(command))

    assert "Test first" not in conversation.send_request()
    assert conversation.write_file()
    assert conversation.send_message(f'[Replying to: "Ready?"]\n\n[Ann] {command}').write_file() is None


def test_cron_conversations_are_not_saved(fake_hermes):
    FakeConversation(fake_hermes.start(), platform="cron").send_message("Report").load_skill(TDD)
    fake_hermes.invoke_hook("on_session_end", session_id="one")

    assert list(fake_hermes.home.rglob("*.json")) == []


def test_subagent_writes_postpone_parent_expiry(fake_hermes):
    parent = FakeConversation(fake_hermes.start()).send_message("Build")
    parent.load_skill(TDD)
    parent.send_request()
    fake_hermes.invoke_hook("subagent_start", parent_session_id="one", child_session_id="child")
    child = FakeConversation(fake_hermes, "child", platform="cli").send_message(
        "Your task"
    )  # newer Hermes may report the parent's platform

    for _ in range(3):
        fake_hermes.now += 4 * HOUR
        assert child.write_file() is None

    assert "superpowers" not in child.send_request()
    assert parent.send_message("The child is done").write_file() is None


def test_subagent_inherits_mode_and_cannot_change_it(fake_hermes):
    FakeConversation(fake_hermes.start()).send_message("/superpowers advise")
    FakeConversation(fake_hermes, "two").send_message("Build")
    for parent in ("one", "two"):
        fake_hermes.invoke_hook(
            "subagent_start", parent_session_id=parent, child_session_id=f"child of {parent}"
        )

    assert FakeConversation(fake_hermes, "child of one", "subagent").send_message("Task").write_file() is None
    assert (
        FakeConversation(fake_hermes, "child of two", "subagent")
        .send_message("/superpowers off")
        .write_file()
    )


def test_reloading_hold_skill_does_not_prevent_bypass(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")

    errors = [conversation.load_skill("brainstorming") and conversation.write_file() for _ in range(3)]

    assert list(map(bool, errors)) == [True, True, False]


def test_blocked_steps_in_separate_turns_do_not_bypass_gate(fake_hermes):
    conversation = FakeConversation(fake_hermes.start())
    for _ in range(3):
        assert conversation.send_message("Build").write_file()

    conversation.send_message("Try again")
    assert [bool(conversation.write_file()) for _ in range(4)] == [True, True, False, False]
    assert conversation.send_message("A new task").write_file()


def test_gate_is_inactive_without_middleware(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    assert conversation.write_file()

    conversation.send_message("After switching to codex_app_server")

    assert not fake_hermes.invoke_hook(
        "pre_tool_call", tool_name="write_file", args={"path": "a.py"}, session_id="one"
    )
    assert "The gate is inactive" in conversation.run_command("status")


def test_gate_is_not_enforced_without_edit_allowing_skill(fake_hermes):
    fake_hermes.settings["disabled_skills"] = [TDD]

    assert FakeConversation(fake_hermes.start()).send_message("Build").write_file() is None


@pytest.mark.parametrize(
    ("path", "is_blocked"), [("src/a.py", True), ("/srv/app/a.py", True), ("/opt/a.py", False)]
)
def test_remote_path_is_classified_by_text(fake_hermes, path, is_blocked):
    fake_hermes.config["terminal"] = {"backend": "ssh", "cwd": "/srv/app"}

    assert bool(FakeConversation(fake_hermes.start()).send_message("Build").write_file(path)) == is_blocked


def test_older_skill_kept_by_compaction_does_not_become_active(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.load_skill("brainstorming")
    conversation.load_skill(TDD)
    conversation.send_request()

    conversation.messages[3:] = [{"role": "assistant", "content": "[CONTEXT COMPACTION] A summary."}]

    text = conversation.send_message("Go on").send_request()
    assert f"Test first, with {fake_hermes.skills_directory / TDD}/run.py." in text
    assert text.index("It replaces any skill between here and the summary") < text.index("Design first.")
    assert conversation.write_file() is None


def test_superseded_restored_skill_is_dropped_at_next_compaction(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.load_skill("brainstorming")
    conversation.send_request()
    conversation.compact()
    conversation.load_skill(TDD)
    assert "Design first." in conversation.send_request()

    conversation.compact()

    text = conversation.send_request()
    assert ("Design first." in text, "Test first" in text) == (False, True)


def test_history_without_record_restores_last_skill(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.load_skill("brainstorming")
    conversation.load_skill(TDD)
    conversation.send_request()

    conversation.id = "a fork that Hermes does not link"

    assert conversation.send_message("Go on").write_file() is None


def test_evicted_conversation_is_reloaded_from_disk(fake_hermes):
    conversation = FakeConversation(fake_hermes.start(), "../odd/id").send_message("Build")
    conversation.load_skill(TDD)
    conversation.send_request()
    conversation.compact()

    def write_in_other_conversation(number):
        return FakeConversation(fake_hermes, f"other {number}").send_message("Build").write_file()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_in_other_conversation, range(lru_cache.MAX_ENTRIES + 50)))

    assert len(list(fake_hermes.home.glob("*/*/conversations/*"))) > lru_cache.MAX_ENTRIES
    assert conversation.write_file() is None
    assert [path.name for path in fake_hermes.home.iterdir()] == ["plugin-data"]


def test_call_without_id_does_not_affect_other_conversations(fake_hermes):
    fake_hermes.settings["mode"] = "off"
    fake_hermes.start().invoke_hook("pre_tool_call", tool_name="read_file", args={})

    fake_hermes.settings["mode"] = "enforce"

    assert FakeConversation(fake_hermes).send_message("Build").write_file()


def test_record_saved_by_another_process_is_reloaded(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    assert conversation.write_file()
    first_process = fake_hermes.callbacks

    fake_hermes.now += 1
    fake_hermes.start()
    conversation.run_command("advise")
    fake_hermes.callbacks = first_process

    assert conversation.send_message("Again").write_file() is None


@pytest.mark.parametrize(
    "content", ["", "[]", '{"version": 2, "id": "one", "mode": "off"}', '{"version": 1}']
)
def test_invalid_record_is_ignored(fake_hermes, content):
    FakeConversation(fake_hermes.start()).run_command("off")
    [record] = fake_hermes.home.rglob("*.json")
    assert json.loads(record.read_text())["version"] == 1
    record.write_text(content)

    assert FakeConversation(fake_hermes.start()).send_message("Build").write_file()


def test_unwritable_home_does_not_break_gate(fake_hermes):
    fake_hermes.home.write_text("A file in the way")
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.load_skill(TDD)
    conversation.send_request()

    assert conversation.send_message("Go on").write_file() is None


def test_old_and_excess_records_are_pruned(fake_hermes, monkeypatch):
    monkeypatch.setattr(store, "MAX_FILES", 4)
    directory = fake_hermes.home / "plugin-data/superpowers/conversations"
    directory.mkdir(parents=True)

    def prune_and_list(days):
        for day in days:
            (directory / f"{day}.old").touch()
            os.utime(directory / f"{day}.old", (fake_hermes.now - day * 24 * HOUR,) * 2)
        directory.with_suffix(".pruned").unlink(missing_ok=True)
        FakeConversation(fake_hermes.start()).run_command("off")
        return sorted(int(path.stem) for path in directory.glob("*.old"))

    assert prune_and_list([89, 91]) == [89]
    assert prune_and_list([1, 2, 3]) == [1, 2, 3]


def test_status_reports_loads_blocks_and_tokens(fake_hermes):
    conversation = FakeConversation(fake_hermes.start()).send_message("Build")
    conversation.write_file()
    conversation.load_skill("brainstorming")
    conversation.load_skill("brainstorming")
    block = len(conversation.messages[0]["content"]) - len("Build\n\n")
    skill = len("Design first.")
    conversation.send_request()

    assert conversation.run_command("").splitlines() == [
        "Mode: enforce (default)",
        "Active skill: superpowers:brainstorming (edits: hold)",
        "Loads: brainstorming ×2",
        "Blocked writes: 1",
        f"Cost: about {(block + 2 * skill) // 4} input tokens in the last request, "
        f"{(4 * block + 3 * skill) // 4} over 4 requests",
    ]


def test_lru_cache_evicts_least_recently_stored_entry():
    cache = lru_cache.LruCache()
    for index in range(lru_cache.MAX_ENTRIES):
        cache.put(str(index), index)
    cache.put("0", 0)

    assert cache.put("new", -1) == 1
    assert len(cache) == lru_cache.MAX_ENTRIES
