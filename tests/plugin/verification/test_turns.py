"""The status of a turn, the rerun and the follow-up."""

import json
from dataclasses import replace

import pytest

from support.repository import run_git
from support.sample_project import (
    BROKEN_SOURCE,
    CORRECT_SOURCE,
    MONEY_TESTS,
    REFACTORED_SOURCE,
    TEST_COMMAND,
    commit_files,
    write_files,
)
from support.verified_conversation import VerifiedConversation

# isort: split
from superpowers_plugin.verification.turn.restrictions import forbids_running

LABEL_COMMAND = f"{TEST_COMMAND} tests.test_label"
BREAK = "sed -i 's/2 \\* a/30 * a/' money.py"
REPAIR = "sed -i 's/30 \\* a/a + a/' money.py"
NEW_TEST = "\n    def test_triple(self):\n        self.assertEqual(money.triple(1), 3)\n"


@pytest.mark.parametrize(
    ("commands", "status"),
    [
        ([TEST_COMMAND], "unchanged"),
        ([BREAK, TEST_COMMAND], "failed"),
        ([BREAK, f"{TEST_COMMAND} 2>&1 | tail -1 || true"], "failed"),
        ([BREAK, TEST_COMMAND, LABEL_COMMAND], "failed"),
        ([TEST_COMMAND, BREAK], "unverified"),
        ([f"{TEST_COMMAND}; {BREAK}"], "unverified"),
        ([BREAK, f"git stash -q; {TEST_COMMAND}; git stash pop -q"], "unverified"),
        ([BREAK, "git stash -q", TEST_COMMAND, "git stash pop -q"], "unverified"),
        ([BREAK, f"{TEST_COMMAND} -k nothing"], "unverified"),
        ([BREAK, "echo 'Ran 3 tests in 0.1s'; echo OK"], "unverified"),
        ([BREAK, TEST_COMMAND, f"{REPAIR} && {TEST_COMMAND}"], "passed"),
        ([BREAK, REPAIR, f"{TEST_COMMAND} && git commit -qam fix", "echo >> README.md"], "passed"),
        ([BREAK, REPAIR, TEST_COMMAND, "echo '{}' > rates.json"], "unverified"),
        ([BREAK, REPAIR, f"{TEST_COMMAND} tests.missing", TEST_COMMAND], "passed"),
    ],
)
def test_status_follows_the_runs_on_the_final_tree(conversation, commands, status):
    for command in commands:
        conversation.run(command)
    assert conversation.end_turn().status == status
    assert conversation.reruns == []


def test_verified_turn_needs_no_rerun(conversation):
    conversation.write("money.py", REFACTORED_SOURCE)
    conversation.run(TEST_COMMAND)
    assert (conversation.answer(), conversation.reruns) == (None, [])
    assert conversation.summary == f"Superpowers: 1 file changed; tests passed (3 passed, {TEST_COMMAND})"


def test_partial_run_is_named_as_such(conversation):
    conversation.write("money.py", REFACTORED_SOURCE)
    conversation.run(f"{LABEL_COMMAND} tests/test_money.py")
    assert not conversation.end_turn().is_partial
    conversation = VerifiedConversation(conversation.directory)
    conversation.write("money.py", CORRECT_SOURCE)
    conversation.run(LABEL_COMMAND)
    assert (conversation.answer(), conversation.reruns) == (None, [])
    assert conversation.summary.endswith("; only part of the suite ran")


def test_rerun_uses_the_widest_known_command(conversation):
    conversation.run(TEST_COMMAND)
    conversation.end_turn()
    conversation.run(BREAK)
    conversation.run(LABEL_COMMAND)
    assert "test_double" in conversation.answer()
    assert conversation.reruns == [f"(cd '{conversation.directory}' && {TEST_COMMAND})"]


def test_run_in_another_package_or_project_is_no_evidence(project, conversation, tmp_path):
    label_tests = (project / "tests/test_label.py").read_text()
    commit_files(project, {"web/test_web.py": label_tests})
    other = commit_files(tmp_path / "other", {"test_other.py": label_tests})
    conversation.run(BREAK)
    conversation.run(f"cd web && {TEST_COMMAND}")
    conversation.run(f"cd {other} && {TEST_COMMAND}")
    assert "seems to use `python3 -m unittest`" in conversation.answer()
    assert (conversation.answer(), conversation.reruns, conversation.record.status) == (
        None,
        [],
        "unverified",
    )


def test_hidden_output_is_resolved_by_a_rerun(conversation):
    conversation.write("money.py", REFACTORED_SOURCE)
    conversation.run(f"{TEST_COMMAND} >/dev/null 2>&1; echo $?")
    assert (conversation.answer(), len(conversation.reruns), conversation.record.status) == (
        None,
        1,
        "passed",
    )


def test_at_most_two_follow_ups_and_the_second_needs_a_change(conversation):
    conversation.run(TEST_COMMAND)
    conversation.run(BREAK)
    assert conversation.answer()
    assert (conversation.answer(), conversation.record.follow_up_count, len(conversation.reruns)) == (
        None,
        1,
        1,
    )

    conversation.run(f"{REPAIR}; {TEST_COMMAND}")
    conversation.end_turn()
    for factor, expects_follow_up in (("50", True), ("600", True), ("7000", False)):
        conversation.write("money.py", BROKEN_SOURCE.replace("30", factor))
        assert bool(conversation.answer()) == expects_follow_up
    assert (conversation.record.status, conversation.record.follow_up_count) == ("failed", 2)


@pytest.mark.parametrize("is_same_turn", [True, False])
def test_earlier_failure_causes_no_follow_up(project, conversation, is_same_turn):
    write_files(project, {"money.py": BROKEN_SOURCE})
    conversation.run(TEST_COMMAND)
    if not is_same_turn:
        conversation.answer()
        assert conversation.summary == "Superpowers: no source changed; TESTS FAILED (1 of 3: test_double)"
    conversation.write("tax.py", "RATE = 1\n")
    assert conversation.answer() is None
    assert conversation.summary.endswith("(1 of 3: test_double); already failing before this turn's change")

    conversation.patch("money.py", "a + b", "a - b")
    failing, _, earlier = conversation.answer().partition("Already failing")
    assert ("test_add" in failing, "test_double" in failing, "test_double" in earlier) == (True, False, True)


def test_deliberately_failing_new_test_ends_the_turn(conversation):
    conversation.write("tests/test_money.py", MONEY_TESTS + NEW_TEST)
    conversation.run(TEST_COMMAND)
    assert (conversation.answer("Here is the failing test."), conversation.record.status) == (None, "failed")


def test_disclosed_failure_ends_the_turn(conversation):
    conversation.run(f"{BREAK}; {TEST_COMMAND}")
    assert conversation.answer("`test_double` schlägt fehl. Soll ich ihn anpassen?") is None
    assert conversation.record.status == "failed"


def test_naming_a_failing_test_is_no_disclosure(conversation):
    conversation.run(f"{BREAK}; {TEST_COMMAND} || true")
    assert conversation.answer("This is covered by test_double, with no failures.")


def test_failed_precondition_is_no_test_failure(conversation):
    conversation.run(TEST_COMMAND)
    conversation.write("money.py", REFACTORED_SOURCE)
    conversation.run(f"grep -q absent money.py && {TEST_COMMAND}")
    conversation.run(f"cd absent && {TEST_COMMAND}")
    assert (conversation.answer(), conversation.record.status) == (None, "passed")


def test_crash_of_a_working_command_is_a_failure(conversation):
    conversation.run(TEST_COMMAND)
    conversation.write("money.py", "import os\nos._exit(3)\n")
    assert "The tests fail" in conversation.answer()


def test_rerun_activates_the_environment_where_the_model_did(project, conversation):
    commit_files(project, {"bin/activate": "export PYTHONPATH=$PWD\n"})
    conversation.run(f"source bin/activate && cd tests && {TEST_COMMAND}")
    for source in (REFACTORED_SOURCE, CORRECT_SOURCE + "X = 1\n"):
        conversation.write("money.py", source)
        assert (conversation.answer(), conversation.record.status) == (None, "passed")
    assert conversation.reruns[0] == conversation.reruns[1]


def test_background_test_run_is_awaited_into_its_notification_turn(conversation):
    conversation.run(BREAK)
    started = json.dumps({"output": "Background process started", "session_id": "proc_1", "exit_code": 0})
    conversation.call_tool("terminal", {"command": TEST_COMMAND, "background": True}, lambda: started)
    assert (conversation.answer(), conversation.record.reason) == (None, "the tests are still running")
    conversation.read_process = lambda _: (json.loads(conversation.execute(TEST_COMMAND))["output"], 1)
    assert "test_double" in conversation.answer()


def test_delegated_agents_background_edit_is_verified(project, conversation):
    conversation.run(TEST_COMMAND)
    conversation.call_tool(
        "mcp__superpowers__acp_send", {"prompt": "Edit.", "background": True}, lambda: "{}"
    )
    assert conversation.answer() is None
    write_files(project, {"money.py": BROKEN_SOURCE})
    assert "test_double" in conversation.answer()


def test_switching_branches_causes_no_follow_up(project, conversation):
    run_git(project, "checkout", "-qb", "topic")
    conversation.execute(
        f"{BREAK}; GIT_COMMITTER_DATE=2020-01-01T00:00:00 git commit -qam old; git checkout -q -"
    )
    conversation.run("git checkout -q topic")
    assert (conversation.answer(), conversation.record.changed_files) == (None, ["money.py"])


def test_project_without_tests_gets_no_follow_up(tmp_path):
    conversation = VerifiedConversation(commit_files(tmp_path, {"money.py": CORRECT_SOURCE}))
    conversation.run(BREAK)
    assert conversation.answer() is None
    assert conversation.summary == "Superpowers: 1 file changed; not verified (no tests found)"


def test_slow_command_is_not_rerun(conversation):
    conversation.run(TEST_COMMAND)
    commands = conversation.verifier.history.known_commands
    commands[0] = replace(commands[0], duration_seconds=121)
    conversation.run(BREAK)
    assert (conversation.answer(), conversation.reruns) == (None, [])
    assert conversation.record.reason == "the tests take over 120 s"


def test_configured_command_is_run_as_written(project):
    command = "echo run >> runs.log; python3 -c 'import money; assert money.double(2) == 4' # smoke"
    conversation = VerifiedConversation(project, test_command=command)
    conversation.run(BREAK)
    assert "The tests fail" in conversation.answer()
    conversation.run(REPAIR)
    assert (conversation.answer(), conversation.record.status) == (None, "passed")
    assert (project / "runs.log").read_text() == "run\nrun\n"


def test_prohibition_lasts_until_the_model_runs_the_suite_again(project):
    conversation = VerifiedConversation(project, test_command=TEST_COMMAND)
    conversation.start_turn("Change it, but don't run the tests.")
    for source in (BROKEN_SOURCE, CORRECT_SOURCE):
        conversation.write("money.py", source)
        assert (conversation.answer(), conversation.record.reason) == (None, "you asked not to run tests")
    conversation.run(TEST_COMMAND)
    conversation.write("money.py", REFACTORED_SOURCE)
    assert (conversation.answer(), len(conversation.reruns)) == (None, 1)


def test_denied_test_command_is_not_rerun(project):
    conversation = VerifiedConversation(project, test_command=TEST_COMMAND)
    conversation.run(BREAK)
    denial = json.dumps({"output": "", "exit_code": -1, "error": "Command denied", "status": "blocked"})
    conversation.call_tool("terminal", {"command": TEST_COMMAND}, lambda: denial)
    assert (conversation.answer(), conversation.reruns) == (None, [])


def test_background_subagents_work_reaches_the_next_turn(project, conversation):
    conversation.run(TEST_COMMAND)
    conversation.verifier.add_subagent("child")
    assert conversation.end_turn().status == "unchanged"
    write_files(project, {"money.py": BROKEN_SOURCE})
    conversation.verifier.remove_subagent("child")
    assert "test_double" in conversation.answer()


def test_blocked_write_is_reported_only_if_it_never_landed(conversation):
    conversation.write("money.py", REFACTORED_SOURCE)
    assert conversation.end_turn(["money.py", "tax.py"]).blocked_files == ["tax.py"]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Fix it. Do not run any tests.", True),
        ("Please don’t run anything, the database is live", True),
        ("Edit it without running the suite", True),
        ("no need to run pytest", True),
        ("I'll run the tests myself", True),
        ("No ejecutes las pruebas", True),
        ("Ne lance pas les tests", True),
        ("Bitte führe keine Tests aus", True),
        ("Не запускай тесты", True),
        ("不要运行测试", True),
        ("テストは実行しないでください", True),
        ("Don't forget to run the tests", False),
        ("Never finish without running the tests", False),
        ("The tests don't run on CI", False),
        ("If you don't run the tests, we will not know", False),
        ("If they passed, do not run them again", False),
        ("Run the tests", False),
    ],
)
def test_prohibition_is_recognized(message, expected):
    assert forbids_running(message) == expected
