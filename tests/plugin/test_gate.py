"""The gate's line limit and design approval, in both orders in which Hermes runs the gate's callbacks."""

import json
import time

import pytest

from support.fake_hermes import PAYLOADS, TDD, FakeConversation, create_fake_hermes  # noqa: F401
from support.skill_files import create_skill

SMALL = "making-small-changes"
OLDEST, CURRENT = PAYLOADS["0.19.0"], PAYLOADS["current"]
APPROVED, DENIED = CURRENT["approval_once"], CURRENT["approval_deny"]


@pytest.fixture(params=[False, True], ids=["hook before middleware", "hook inside middleware"])
def conversation(fake_hermes, request):
    fake_hermes.runs_hook_inside_middleware = request.param
    create_skill(fake_hermes.skills_directory, SMALL, edits="allow", max_lines=100)
    return FakeConversation(fake_hermes.start()).send_message("Build")


def answer_prompts(fake_hermes, result):
    """Make each approval prompt return `result`. Returns the list to which their questions are appended."""
    questions = []
    fake_hermes.features["tools.approval.request_tool_approval"] = lambda tool_name, question, rule_key: (
        questions.append(question) or result
    )
    return questions


def start_subagent(fake_hermes):
    fake_hermes.invoke_hook("subagent_start", parent_session_id="one", child_session_id="child")
    return FakeConversation(fake_hermes, "child", "subagent").send_message("Your task")


def test_step_that_exceeds_line_limit_is_blocked_once(conversation):
    conversation.load_skill(SMALL)

    assert conversation.write_file("a.py", 60) is None
    assert conversation.write_file("b.py", 40) is None
    assert f"{SMALL} covers 100 added source lines" in conversation.write_file("c.py", 1)
    assert conversation.write_file("d.py", 1, same_step=True)
    assert conversation.write_file("c.py", 500) is None
    assert conversation.write_file("d.py", 500) is None


def test_line_limit_applies_to_each_user_turn(conversation):
    conversation.load_skill(SMALL)

    assert [conversation.send_message("Next").write_file(f"{n}.py", 90) for n in range(5)] == [None] * 5
    assert conversation.send_message("Build a service").write_file("service.py", 1400)


def test_line_count_is_not_reset_by_reload_or_background_result(conversation):
    conversation.load_skill(SMALL)
    conversation.write_file("a.py", 60)

    conversation.send_message("[IMPORTANT: Background process 1 completed.]").load_skill(SMALL)

    assert conversation.write_file("b.py", 60)


def test_documents_failed_writes_and_other_skills_do_not_count_towards_line_limit(conversation):
    conversation.load_skill(TDD)
    assert conversation.write_file("large.py", 500) is None
    conversation.load_skill(SMALL)

    assert conversation.write_file("README.md", 500) is None
    assert conversation.write_file("a.py", 90, run_tool=lambda _: '{"error": "No match"}') == "No match"
    assert conversation.write_file("a.py", 90) is None


def test_line_limit_is_not_enforced_in_mode_advise(conversation):
    conversation.send_message("/superpowers advise").load_skill(SMALL)

    assert conversation.write_file("a.py", 500) is None


def test_subagent_shares_line_limit(fake_hermes, conversation):
    conversation.load_skill(SMALL)
    conversation.write_file("a.py", 60)

    assert "covers 100" in start_subagent(fake_hermes).write_file("b.py", 60)


def test_approved_design_is_prompted_for_once(fake_hermes, conversation):
    questions = answer_prompts(fake_hermes, APPROVED)
    conversation.load_skill("brainstorming")
    conversation.load_skill(TDD)

    assert conversation.write_file("design.md") is None
    assert questions == []
    assert [conversation.write_file(path) for path in ("a.py", "b.py")] == [None, None]
    assert ["a.py" in question for question in questions] == [True]


def test_rejected_design_blocks_writes_until_next_user_message(fake_hermes, conversation):
    questions = answer_prompts(fake_hermes, DENIED)
    conversation.load_skill("brainstorming")
    conversation.load_skill(TDD)

    errors = [conversation.write_file() for _ in range(4)]
    conversation.load_skill(SMALL)
    errors += [conversation.write_file(), conversation.call_tool("delegate_task", {"goal": "Code"})["error"]]

    assert all("has not approved the design" in error for error in errors)
    assert conversation.send_message("Fine, go ahead").write_file() is None
    assert len(questions) == 1


@pytest.mark.parametrize(
    ("result", "elapsed_seconds", "is_blocked"),
    [
        (CURRENT["approval_timeout"], 300, False),
        (CURRENT["approval_unattended"], 0, False),
        (OLDEST["approval_deny"], 60, False),  # its result for a timeout too
        (OLDEST["approval_deny"], 5, True),
        (OLDEST["approval_unattended"], 0, False),
    ],
)
def test_only_explicit_denial_blocks_write(
    fake_hermes, conversation, monkeypatch, result, elapsed_seconds, is_blocked
):
    questions = answer_prompts(fake_hermes, result)
    monkeypatch.setattr(time, "monotonic", lambda: elapsed_seconds * len(questions))
    conversation.load_skill("brainstorming")
    conversation.load_skill(TDD)

    assert [bool(conversation.write_file()) for _ in range(2)] == [is_blocked] * 2
    assert len(questions) == 1


@pytest.mark.parametrize(
    ("message", "prompt_count"), [("Yes", 0), ("[ASYNC DELEGATION COMPLETE — 1]\nApproved.", 1)]
)
def test_only_user_message_approves_design(fake_hermes, conversation, message, prompt_count):
    questions = answer_prompts(fake_hermes, APPROVED)
    conversation.load_skill("brainstorming")
    conversation.send_request()

    conversation.send_message(message).load_skill(TDD)
    conversation.write_file()

    assert len(questions) == prompt_count


@pytest.mark.parametrize("same_step", [False, True])
@pytest.mark.parametrize(
    ("result", "prompt_count"),
    [
        (payloads[key], prompt_count)
        for payloads in PAYLOADS.values()
        for key, prompt_count in (("clarify_answered", 0), ("clarify_unanswered", 1))
    ],
)
def test_only_answered_question_approves_design(fake_hermes, conversation, result, prompt_count, same_step):
    questions = answer_prompts(fake_hermes, APPROVED)
    conversation.load_skill("brainstorming")

    conversation.call_tool("clarify", {}, lambda _: json.dumps(result), same_step=same_step)
    conversation.load_skill(TDD)
    conversation.write_file()

    assert len(questions) == prompt_count


def test_small_change_needs_approval_only_beyond_line_limit(fake_hermes, conversation):
    answer_prompts(fake_hermes, DENIED)
    conversation.load_skill("brainstorming")
    conversation.load_skill(SMALL)

    assert conversation.write_file("a.py", 80) is None
    assert "covers 100" in conversation.write_file("b.py", 80)
    assert "has not approved" in conversation.write_file("b.py", 80)


def test_bypass_does_not_skip_design_approval(fake_hermes, conversation):
    answer_prompts(fake_hermes, DENIED)
    conversation.load_skill("brainstorming")

    assert ["has not approved" in conversation.write_file() for _ in range(3)] == [False, False, True]


def test_delegating_implementation_needs_approval_but_research_does_not(fake_hermes, conversation):
    answer_prompts(fake_hermes, DENIED)
    conversation.load_skill("brainstorming")
    assert conversation.call_tool("delegate_task", {"goal": "Research"}) == {}

    conversation.load_skill(TDD)

    assert "has not approved" in conversation.call_tool("delegate_task", {"goal": "Implement"})["error"]


@pytest.mark.parametrize("cause", ["-z", "-q", "yolo", "webhook", "subagent"])
def test_unattended_run_is_not_prompted(fake_hermes, conversation, monkeypatch, cause):
    questions = answer_prompts(fake_hermes, DENIED)
    monkeypatch.setattr("sys.argv", ["hermes", cause])
    fake_hermes.features["tools.approval.is_approval_bypass_active"] = lambda: cause == "yolo"
    conversation.platform = "webhook" if cause == "webhook" else "cli"
    conversation.send_message("Build").load_skill("brainstorming")
    conversation.send_request()
    writer = start_subagent(fake_hermes) if cause == "subagent" else conversation

    writer.load_skill(TDD)

    assert (writer.write_file(), questions) == (None, [])


def test_quiet_messaging_gateway_is_not_one_shot(fake_hermes, conversation, monkeypatch):
    answer_prompts(fake_hermes, DENIED)
    monkeypatch.setattr("sys.argv", ["hermes", "gateway", "run", "-q"])
    conversation.load_skill("brainstorming")
    conversation.load_skill(TDD)

    assert "has not approved" in conversation.write_file()


def test_tdd_note_is_added_once_per_turn_and_not_for_tests(conversation):
    def has_note(path):
        return "No test has failed" in conversation.call_tool(
            "write_file", {"path": path}, lambda _: '{"bytes_written": 1}'
        ).get("superpowers", "")

    conversation.load_skill(TDD)

    assert [has_note(path) for path in ("tests/test_app.py", "app.py", "other.py")] == [False, True, False]
    conversation.send_message("Next")
    assert has_note("app.py")
    conversation.send_message("A typo").load_skill(SMALL)
    assert not has_note("app.py")
