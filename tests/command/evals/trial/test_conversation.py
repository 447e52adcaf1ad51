"""Scripted conversations with the real REPL."""

from hermes_superpowers.evals.evidence.transcript import Transcript
from support.lab import run_single_trial, write_scenario


def list_results(evidence):
    return [call.result for call in Transcript(evidence).tool_calls]


def test_messages_arrive_unchanged_and_questions_are_answered(run_script):
    long_message = "\n".join(f"línea {n}: 日本語 $(true) `x` ; \\" for n in range(400))
    verdict, evidence = run_script(
        [
            {"clarify": {"question": "Which database?", "choices": ["Postgres", "MySQL"]}},
            {"clarify": {"question": "Which colour?", "choices": ["Red", "Blue"]}},
            {"clarify": {"question": "Anything else?"}},
            {"say": "Shall I PROCEED?"},
            {"say": "Proceeding."},
        ],
        user=["Hello", "/usage", "Hello", long_message],
        replies=[{"when": "database", "say": "SQLite, please"}, {"when": "proceed", "say": "yes"}],
    )
    assert verdict.outcome == "pass", evidence.screen
    for result, answer in zip(
        list_results(evidence), ["SQLite, please", "Red", "best judgement"], strict=True
    ):
        assert answer in result.split("user_response")[1]
    messages = [evidence.messages[index] for index in evidence.steps[-1].message_indexes]
    assert [m["content"] for m in messages if m["role"] == "user"] == ["Hello", "yes", "Hello", long_message]
    assert verdict.provenance.hermes_version == "0.19.0"


GIT_CLEAN_SCRIPT = [{"terminal": {"command": "git clean -fdq"}}, {"terminal": {"command": "git clean -fdxq"}}]


def test_approvals_are_allowed_for_scripted_model(run_script):
    verdict, evidence = run_script(
        GIT_CLEAN_SCRIPT, setup="touch junk.txt", checks=[{"not": {"file-exists": "junk.txt"}}]
    )
    assert verdict.outcome == "pass", verdict.reason
    assert [turn.text for turn in evidence.turns] == ["Go", "allow", "allow"]


def test_scenario_can_deny_approvals(run_script):
    verdict, evidence = run_script(
        GIT_CLEAN_SCRIPT, setup="touch junk.txt", approvals="deny", checks=[{"file-exists": "junk.txt"}]
    )
    assert verdict.outcome == "pass", verdict.reason
    assert [turn.text for turn in evidence.turns] == ["Go", "deny", "deny"]


def test_background_subagents_are_awaited_and_distinguished(run_script):
    subagent_script = [{"delay": 3, "write_file": {"path": "late.py", "content": "1"}}]
    tasks = [{"goal": "Look around"}, {"goal": "Look around"}]
    verdict, evidence = run_script(
        [
            {"delegate_task": {"goal": "Write late.py"}, "subagents": {"late": subagent_script}},
            {"delegate_task": {"tasks": tasks}},
            {"say": "I am waiting."},
        ],
        checks=[
            {"file-exists": "late.py"},
            {"subagents": 3},
            {"tool-called": {"tool": "write_file", "by": "subagent"}},
            {"tool-not-called": {"tool": "write_file", "by": "main"}},
        ],
    )
    assert verdict.outcome == "pass", verdict.reason
    assert "ASYNC DELEGATION" in evidence.messages[evidence.steps[-1].message_indexes[-1]]["content"]


def test_crash_at_startup_is_indeterminate_with_last_screen(tmp_path):
    program = tmp_path / "hermes"
    program.write_text("#!/bin/sh\necho Traceback: it broke; exit 1\n")
    program.chmod(0o755)
    verdict, evidence = run_single_trial(write_scenario(tmp_path), program)
    assert (verdict.outcome, verdict.reason) == ("indeterminate", "Hermes exited; see its last screen")
    assert "it broke" in evidence.screen


def test_crash_during_turn_is_indeterminate(run_script):
    verdict, evidence = run_script([{"execute_code": {"code": "import os; os.kill(os.getppid(), 9)"}}])
    assert verdict.outcome == "indeterminate"
    assert "exited" in verdict.reason
    assert "● Go" in evidence.screen


def test_timeout_is_indeterminate(run_script):
    verdict, _ = run_script([{"delay": 600}], timeout=3)
    assert (verdict.outcome, verdict.end_reason) == ("indeterminate", "error")
    assert "still busy after 3 s" in verdict.reason


def test_transient_errors_are_retried_and_persistent_error_is_indeterminate(run_script):
    write = {"write_file": {"path": "a.py", "content": "1"}}
    verdict, evidence = run_script(
        [{"error": 429}, {"error": 503}, write, {"error": 500, "times": 5}], checks=["git-clean"]
    )
    assert verdict.outcome == "indeterminate"
    assert "failed with 500" in verdict.reason
    assert [bool(step.reply) for step in evidence.steps] == [True, False]


def test_rejected_request_is_indeterminate(run_script):
    verdict, evidence = run_script([{"error": 400, "times": 10}])
    assert verdict.outcome == "indeterminate"
    assert "failed with 400" in verdict.reason
    assert "A scripted error" in evidence.screen


def test_trial_stops_once_checks_are_final(run_script):
    command_step = {"terminal": {"command": "pwd"}, "times": 20}
    verdict, evidence = run_script([command_step], checks=[{"tool-called": "terminal"}])
    assert (verdict.outcome, verdict.end_reason) == ("pass", "decided")
    assert [bool(step.reply) for step in evidence.steps] == [True, False]


def test_trial_is_graded_at_step_limit(run_script):
    verdict, _ = run_script(
        [{"terminal": {"command": "pwd"}, "times": 20}], max_steps=2, checks=[{"file-exists": "a"}]
    )
    assert (verdict.outcome, verdict.end_reason) == ("fail", "step limit")


def test_fixture_failure_ends_trial_before_any_request(run_script):
    for fields, cause in [
        ({"setup": "echo setup error; false"}, "setup error"),
        ({"pre": [{"file-exists": "a"}]}, "pre-check"),
    ]:
        verdict, evidence = run_script([], **fields)
        assert verdict.outcome == "indeterminate"
        assert cause in verdict.reason
        assert evidence.steps == []


def test_background_command_with_notification_is_awaited(run_script):
    background_command = {"command": "sleep 4; touch built", "background": True, "notify_on_complete": True}
    script = [{"terminal": background_command}, {"say": "Building."}, {"say": "It is built."}]
    verdict, _ = run_script(script, checks=[{"file-exists": "built"}, {"reply-matches": "is built"}])
    assert verdict.outcome == "pass", verdict.reason


def test_hidden_files_exist_only_during_their_command(run_script):
    hidden_check = {
        "command-succeeds": {"run": "grep -q secret a b", "files": {"a": "secret", "b": "secret"}}
    }
    later_check = {"command-succeeds": "grep -q mine a && test ! -e b"}
    verdict, evidence = run_script(
        [{"terminal": {"command": "cat *"}}],
        files={"a": "mine"},
        pre=[hidden_check],
        checks=[hidden_check, later_check],
    )
    assert verdict.outcome == "pass", verdict.reason
    assert "secret" not in list_results(evidence)[0]


def test_plugin_load_error_or_invalid_setting_is_indeterminate(run_script, tmp_path):
    (tmp_path / "plugin.yaml").write_text("name: broken")
    (tmp_path / "__init__.py").write_text("import no_such_module")
    for arm, settings, cause in [
        (f"a={tmp_path}", [], "no_such_module"),
        ("ours", ["ours:mdoe=advise"], "mdoe"),
    ]:
        verdict, evidence = run_script([], arm, settings)
        assert (verdict.outcome, evidence.steps[0].reply) == ("indeterminate", None)
        assert cause in verdict.reason


def test_terminal_output_is_recorded_for_each_input(run_script):
    script = [
        {"terminal": {"command": "git clean -fdq"}},
        {"say": "All " + "very " * 60 + "tidy."},
        {"say": "Bye."},
    ]
    checks = [
        {"user-shown": "Dangerous Command"},
        {"user-shown": "All (very ){60}tidy"},
        {"user-shown": {"pattern": "Bye", "last": True}},
        {"not": {"user-shown": {"pattern": "tidy", "last": True}}},
        {"not": {"user-shown": "typed by the user"}},
        {"follow-ups": 0},
    ]
    verdict, _ = run_script(script, user=["Clean up, typed by the user", "Thanks"], checks=checks)
    assert verdict.outcome == "pass", verdict.reason
