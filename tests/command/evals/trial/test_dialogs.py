"""Scrolled, long, late and unknown dialogs in the real REPL."""

import pytest

from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.trial import conversation
from support.lab import run_single_trial, write_scenario

LONG_TEXT = "\n".join(f"value_{number} = {number}" for number in range(150))


def run_command(command):
    return {"terminal": {"command": command}}


def ask_question(question, choices=()):
    """Return a `clarify` call in the forms of both older and newer Hermes."""
    entry = {"question": question, **({"choices": list(choices)} if choices else {})}
    return {"clarify": {**entry, "questions": [entry]}}


def list_results(evidence, tool):
    return [call.result for call in Transcript(evidence).tool_calls if call.name == tool]


@pytest.mark.parametrize("approvals", ["deny", "auto"])
def test_scrolled_and_long_approval_prompts_are_answered(run_script, approvals):
    write_calls = [{"write_file": {"path": f"{n}.py", "content": LONG_TEXT[:n]}} for n in (550, 2000)]
    script = [
        *(
            {"calls": [call, run_command(f"python3 -c 'print(6 * 7, {n})'")]}
            for n, call in enumerate(write_calls)
        ),
        run_command(f"python3 -c '{LONG_TEXT}\nprint(6 * 7)'"),
        run_command("python3 -c '" + "\n" * 80 + "print(6 * 7)'"),
    ]
    verdict, evidence = run_script(script, approvals=approvals)
    assert verdict.outcome == "pass", f"{verdict.reason}\n{evidence.screen}"
    assert ['"output": "42' in result for result in list_results(evidence, "terminal")] == [
        approvals == "auto"
    ] * 4
    assert {turn.text for turn in evidence.turns[1:]} == {"allow" if approvals == "auto" else "deny"}


def test_long_questions_are_answered(run_script):
    choices = [f"{name} {'word ' * 200}" for name in ("North", "South", "East", "West")]
    script = [
        ask_question(f"Which database?\n{LONG_TEXT}", choices),
        ask_question(f"Which region?\n{LONG_TEXT}", choices),
        ask_question(f"Anything else?\n{LONG_TEXT}"),
    ]
    verdict, evidence = run_script(script, replies=[{"when": "database", "say": "SQLite, in C:\\"}])
    assert verdict.outcome == "pass", f"{verdict.reason}\n{evidence.screen}"
    for result, answer in zip(
        list_results(evidence, "clarify"), ["SQLite, in", "North", "judgement"], strict=True
    ):
        assert answer in result.split("user_response")[1]


def test_unknown_dialog_in_conversation_is_indeterminate_with_screen(run_script, monkeypatch):
    monkeypatch.setattr(conversation, "UNKNOWN_SCREEN_TIMEOUT_SECONDS", 3)
    verdict, evidence = run_script([], user=["/model", "Go"])
    assert (verdict.outcome, evidence.steps) == ("indeterminate", [])
    assert "does not know" in verdict.reason
    assert "Provider" in evidence.screen


@pytest.mark.parametrize("wait", ["read answer", "for n in $(seq 600); do printf '\\r%s' $n; sleep 1; done"])
def test_unknown_dialog_at_startup_is_indeterminate_with_screen(tmp_path, monkeypatch, wait):
    monkeypatch.setattr(conversation, "UNKNOWN_SCREEN_TIMEOUT_SECONDS", 2)
    program = tmp_path / "hermes"
    program.write_text(f"#!/bin/sh\necho 'Accept the new terms? [y/N]'; {wait}\n")
    program.chmod(0o755)
    verdict, evidence = run_single_trial(write_scenario(tmp_path), program)
    assert verdict.outcome == "indeterminate"
    assert "does not know" in verdict.reason
    assert "Accept the new terms?" in evidence.screen
