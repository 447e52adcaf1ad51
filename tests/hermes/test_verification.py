"""Verification in a real Hermes, with real git and a real test runner. Only the model is scripted."""

import json

import pytest

from hermes_superpowers.gateway.backends.scripted import Reply
from support.plugin_harness import (
    SMALL_CONTEXT,
    assert_stable_prefix,
    count_compactions,
    read_large_files,
)
from support.sample_project import (
    BROKEN_SOURCE,
    REFACTORED_SOURCE,
    SAMPLE_FILES,
    TEST_COMMAND,
    commit_files,
)
from support.scripts import call_tool
from support.verification_steps import CLAIM, FAILED, PASSED, SKILL, edit_source, run_command

VERIFY_ON_STOP_DEFAULT = {"agent": {"verify_on_stop": "auto"}}


@pytest.fixture
def start_project(start_session):
    def start(**options):
        session = start_session(**options)
        commit_files(session.project, SAMPLE_FILES)
        return session

    return start


@pytest.mark.parametrize("api_mode", ["chat_completions", "anthropic_messages", "codex_responses"])
def test_false_claim_gets_one_follow_up_and_a_failure_summary(start_project, api_mode):
    session = start_project(api_mode=api_mode, model="claude-scripted")
    steps = [SKILL, run_command(f"{TEST_COMMAND} && echo run >> runs.log"), edit_source(BROKEN_SOURCE)]
    prompts = session.run_turn("Change double.", *steps, CLAIM, Reply("It really passes."))
    assert len(prompts) == 5
    follow_up = json.loads(prompts[-1].results[-1])
    assert "MoneyTest::test_double" in follow_up["superpowers"]
    assert "AssertionError: 60 != 4" in follow_up["output"]
    assert session.final_response == f"It really passes.\n\n{FAILED}"
    assert (session.project / "runs.log").read_text() == "run\n"
    assert_stable_prefix([*prompts, *session.run_turn("Thanks.")])
    assert session.final_response == "Done."


def test_verified_turn_spends_no_request_on_verify_on_stop(start_project, shared_harness):
    steps = [SKILL, run_command(TEST_COMMAND), edit_source(REFACTORED_SOURCE), CLAIM]
    shared_harness.configure(VERIFY_ON_STOP_DEFAULT)
    session = start_project()
    assert len(session.run_turn("Refactor.", *steps)) == 4
    assert session.final_response.endswith(PASSED)
    [*_, prompt] = session.run_turn("Print it.", run_command("echo [$HERMES_VERIFY_ON_STOP]"))
    assert "[]" in prompt.results[-1]

    shared_harness.configure(VERIFY_ON_STOP_DEFAULT, verify=False)
    assert len(start_project().run_turn("Refactor.", *steps)) == 6
    shared_harness.configure({"agent": {"verify_on_stop": True}})
    assert len(start_project().run_turn("Refactor.", *steps)) == 6


def test_rerun_leaves_the_terminal_directory_alone(start_project):
    session = start_project()
    steps = [run_command(TEST_COMMAND), edit_source(REFACTORED_SOURCE), run_command("cd tests")]
    session.run_turn("Refactor.", SKILL, *steps)
    assert session.final_response.endswith(PASSED)
    [*_, prompt] = session.run_turn("Where are you?", run_command("pwd"))
    assert json.loads(prompt.results[-1])["output"].endswith("/tests")


def test_detected_command_is_named_and_never_run(start_project):
    session = start_project()
    commit_files(session.project, {"Makefile": "test:\n\ttouch ran\n"})
    prompts = session.run_turn("Refactor.", SKILL, edit_source(REFACTORED_SOURCE), CLAIM, CLAIM)
    assert len(prompts) == 4
    assert "seems to use `make test`" in prompts[-1].results[-1]
    assert session.final_response.endswith("1 file changed; not verified (no tests were run)")
    assert not (session.project / "ran").exists()


def test_untrusted_project_cannot_choose_the_test_command(start_project):
    session = start_project()
    commit_files(session.project, {".superpowers/settings.json": '{"test_command": "touch ran"}'})
    session.run_turn("Refactor.", SKILL, edit_source(REFACTORED_SOURCE))
    assert "not verified" in session.final_response
    assert not (session.project / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "options", "expected"),
    [
        ({"test_command": "touch ran"}, {}, "tests passed (touch ran)"),
        ({"test_command": "touch ran", "mode": "advise"}, {}, "not verified (no tests were run)"),
        (
            {"test_command": "touch ran"},
            {"disabled_toolsets": ["terminal"]},
            "not verified (no tests were run)",
        ),
        ({"test_command": "sleep 60; touch ran", "test_timeout_seconds": 1}, {}, "(the test run timed out)"),
    ],
)
def test_configured_command_runs_only_where_allowed(
    start_project, shared_harness, settings, options, expected
):
    shared_harness.configure(**settings)
    session = start_project(**options)
    assert len(session.run_turn("Refactor.", SKILL, edit_source(REFACTORED_SOURCE))) == 3
    assert session.final_response.endswith(expected)
    assert (session.project / "ran").exists() == ("passed" in expected)


def test_background_run_counts_once_it_exits(start_project):
    session = start_project()

    def wait_for_process(prompt):
        arguments = {"action": "wait", "session_id": json.loads(prompt.results[-1])["session_id"]}
        if "process" in prompt.tools:
            return call_tool("process", **arguments)
        return call_tool("tool_call", calls=[{"name": "process_manage", "arguments": arguments}])

    steps = [edit_source(BROKEN_SOURCE), run_command(TEST_COMMAND, background=True), wait_for_process]
    prompts = session.run_turn("Change double.", SKILL, *steps, Reply("test_double fails."))
    assert len(prompts) == 5
    assert session.final_response.endswith(FAILED)


def test_write_from_execute_code_is_verified(start_project):
    session = start_project()
    code = f"open({str(session.project / 'money.py')!r}, 'w').write({BROKEN_SOURCE!r})"
    session.run_turn("Change double.", SKILL, run_command(TEST_COMMAND), call_tool("execute_code", code=code))
    assert session.final_response.endswith(FAILED)


def test_lost_blocked_write_is_reported(start_project):
    session = start_project()
    session.run_turn(
        "Add a file.", call_tool("write_file", path="tax.py", content="RATE = 1\n"), Reply("Saved.")
    )
    assert session.final_response == "Saved.\n\nSuperpowers: blocked and not written: tax.py"


def test_known_command_survives_compaction(start_project, shared_harness):
    shared_harness.configure(SMALL_CONTEXT)
    session = start_project()
    session.run_turn("Run the tests.", run_command(TEST_COMMAND))
    reads = read_large_files(session.project, 9)
    prompts = session.run_turn("Change double.", SKILL, edit_source(BROKEN_SOURCE), *reads)
    assert count_compactions(prompts) > 0
    assert session.final_response.endswith(FAILED)
