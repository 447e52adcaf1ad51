"""The line limit, design approval, notes and project overview, on real Hermes."""

import json

import pytest

from support.plugin_harness import (
    TIMEOUT_SECONDS,
    assert_stable_prefix,
    combine_calls,
    has_blocked_write,
    load_skill,
    write_file,
)
from support.scripts import call_tool
from support.skill_files import create_file
from support.tools import wait_until

TDD = "test-driven-development"
SMALL = "making-small-changes"
TEST_FILE = """import unittest
import money

class MoneyTest(unittest.TestCase):
    def test_rate(self):
        self.assertEqual(money.RATE, 2)
"""


def get_notes(prompt):
    return [json.JSONDecoder().raw_decode(result)[0].get("superpowers", "") for result in prompt.results]


def run_in_terminal(command):
    return call_tool("terminal", command=command)


@pytest.fixture
def session(start_session, shared_harness):
    shared_harness.configure({"approvals": {"mode": "off"}})
    session = start_session()
    create_file(session.project / "money.py", "RATE = 1\n")
    create_file(session.project / "test_money.py", TEST_FILE)
    return session


def test_large_change_under_small_change_skill_is_blocked_once(session):
    session.run_turn("Fix the typo", load_skill(SMALL), write_file("a.py", 90))
    assert not has_blocked_write(session.run_turn("And another", write_file("b.py", 90))[1])

    prompts = session.run_turn(
        "Build a service", write_file("service.py", 1400), write_file("service.py", 1400)
    )

    assert [has_blocked_write(prompt) for prompt in prompts[1:3]] == [True, False]
    assert (session.project / "service.py").exists()


def test_second_load_of_skill_counts(session):
    steps = [load_skill(TDD), load_skill("brainstorming"), load_skill(TDD), write_file("a.py")]

    prompts = session.run_turn("Build", *steps, load_skill("brainstorming"), write_file("b.py"))

    assert (has_blocked_write(prompts[4]), has_blocked_write(prompts[6])) == (False, True)


def test_unpredicted_write_gets_note_only_behind_closed_gate(session):
    create_file(session.project / "generate.sh", "echo 'RATE += 1' >> money.py\n")
    first, second = (run_in_terminal("sh generate.sh") for _ in range(2))

    prompts = session.run_turn("Go", run_in_terminal("ls"), first, load_skill(SMALL), second)

    assert ["changed source (money.py)" in get_notes(prompts[i])[0] for i in (1, 2, 4)] == [
        False,
        True,
        False,
    ]
    assert (session.project / "money.py").read_text().count("+= 1") == 2


def test_related_tests_are_named_once_per_file(session):
    edits = [call_tool("patch", path="money.py", old_string=a, new_string=b) for a, b in ("12", "23")]

    prompts = session.run_turn("Change the rate", load_skill(SMALL), *edits)

    assert [get_notes(prompt) for prompt in prompts[2:4]] == [["Related tests: test_money.py"], [""]]


@pytest.mark.parametrize("runs_test_first", [False, True])
def test_tdd_note_follows_call_order_within_step(session, runs_test_first):
    calls = [
        call_tool("patch", path="money.py", old_string="1", new_string="2"),
        run_in_terminal("python3 -B -m unittest"),
    ]

    prompts = session.run_turn(
        "Fix it", load_skill(TDD), combine_calls(*calls[:: -1 if runs_test_first else 1])
    )

    assert ("No test has failed" in str(get_notes(prompts[2]))) != runs_test_first


def test_project_overview_is_in_first_message_and_stable(session):
    prompts = session.run_turn("One", load_skill(SMALL), write_file("added.py")) + session.run_turn("Two")

    before_bootstrap = prompts[-1].list_texts("user")[0].partition("<superpowers>")[0]
    assert "money.py test_money.py" in before_bootstrap
    assert "Test command: python3 -m unittest" in before_bootstrap
    assert prompts[-1].text.count("<project-overview>") == 1
    assert_stable_prefix(prompts)


def test_one_shot_is_not_prompted_and_gets_consistent_instructions(harness):
    replies = [load_skill("brainstorming"), load_skill(TDD), write_file()]

    completed = harness.run("chat", "-Q", "-q", "Build", replies=replies)

    first = harness.pop_prompts()[0]
    assert (harness.project / "app.py").exists()
    assert completed.stdout.strip().endswith("Done.")
    assert "Do not load general process skills" not in first.text
    assert first.text.count("superpowers:writing-plans") == 1


def test_repl_prompts_for_design_approval(harness):
    def implement_design(path, expected_state, *extra_steps):
        steps = [load_skill("brainstorming"), *extra_steps, load_skill(TDD)]
        harness.replies.extend([*steps, combine_calls(write_file(path), write_file(f"also_{path}"))])
        session.repl.submit_message("Design it, and wait for my approval")
        state = session.repl.wait_until(lambda state, _: state == expected_state, TIMEOUT_SECONDS)
        assert state == expected_state, session.repl.capture_scrollback()

    def finish_turn():
        nonlocal turn_count
        turn_count += 1
        session.wait_until(lambda: session.repl.capture_scrollback().count("Done.") >= turn_count)

    turn_count = 0
    with harness.start_repl() as session:
        for path, is_allowed in (("denied.py", False), ("approved.py", True)):
            implement_design(path, "approval")
            # The REPL erases and redraws the prompt whenever it prints a line above it.
            wait_until(
                lambda: (
                    "approved the design"
                    in " ".join(session.repl.capture_scrollback().replace("│", " ").split())
                )
            )
            session.repl.answer_approval(is_allowed)
            finish_turn()

        question = {"question": "Approve?", "choices": ["Yes", "No"]}
        implement_design("answered.py", "choice", call_tool("clarify", **question, questions=[question]))
        session.repl.answer_question(None)
        finish_turn()

    expected = ["also_answered", "also_approved", "answered", "approved"]
    assert sorted(path.stem for path in harness.project.glob("*.py")) == expected


def test_repl_shows_block_and_continues_after_unanswered_prompt(harness):
    harness.configure({"approvals": {"timeout": 1}})

    with harness.start_repl() as session:
        session.run_turn("Go", load_skill("brainstorming"), write_file(), load_skill(TDD), write_file())
        session.wait_until(lambda: "design not approved" in session.repl.capture_scrollback())
        assert "Superpowers: blocked a write to app.py" in session.repl.capture_scrollback()

    assert (harness.project / "app.py").exists()
