"""The summary and the reports on each surface of a real Hermes."""

import json
import os
import subprocess

from hermes_superpowers.core import processes
from hermes_superpowers.gateway.backends.scripted import Reply
from support.plugin import ROOT
from support.plugin_harness import (
    combine_calls,
    exchange_json,
    is_subagent,
)
from support.sample_project import (
    BROKEN_SOURCE,
    CORRECT_SOURCE,
    REFACTORED_SOURCE,
    SAMPLE_FILES,
    TEST_COMMAND,
    commit_files,
    write_files,
)
from support.scripts import call_tool
from support.verification_steps import CLAIM, FAILED, PASSED, SKILL, edit_source, run_command

FALSE_CLAIM = (SKILL, run_command(TEST_COMMAND), edit_source(BROKEN_SOURCE), CLAIM, Reply("It fails."))


def test_one_shot_reports_on_stderr_and_resumes(harness):
    commit_files(harness.project, SAMPLE_FILES)
    steps = [SKILL, combine_calls(edit_source(REFACTORED_SOURCE), run_command(TEST_COMMAND)), CLAIM]
    completed = harness.run("-z", "Refactor.", replies=steps)
    assert (completed.stdout.strip(), completed.stderr.strip()) == ("All tests pass.", PASSED)
    report = json.loads(harness.run("superpowers", "report", "--json").stdout)
    [turn] = report["turns"]
    assert (turn["status"], turn["changed_files"], turn["weakened_tests"], turn["blocked_files"]) == (
        "passed", ["money.py"], [], [],
    )  # fmt: skip
    assert [(run["command"], run["exit_code"], run["passed"], run["tree"]) for run in turn["test_runs"]] == [
        (TEST_COMMAND, 0, 3, "final")
    ]

    # A subagent breaks the code in another process. The command from the first turn is still known.
    (harness.project / "money.py").write_text(CORRECT_SOURCE)
    harness.subagent_replies.extend([run_command("sed -i 's/2 \\* a/30 * a/' money.py"), CLAIM])
    steps = [call_tool("delegate_task", goal="Change double."), CLAIM]
    completed = harness.run("chat", "--resume", report["session_id"], "-Q", "-q", "Delegate.", replies=steps)
    assert FAILED in completed.stderr
    assert "Superpowers:" not in completed.stdout
    assert sum(map(is_subagent, harness.pop_prompts())) == 2
    text = harness.run("superpowers", "report", "--session", report["session_id"]).stdout
    assert f"plugin ran `{TEST_COMMAND}` on the final tree" in text.partition("Turn 2")[2]


def test_repl_shows_the_summary_after_the_answer_and_interrupts_a_rerun(harness):
    commit_files(harness.project, SAMPLE_FILES)
    with harness.start_repl() as session:
        session.run_turn(
            "Change double.", SKILL, run_command(TEST_COMMAND), edit_source(BROKEN_SOURCE), CLAIM
        )
        session.wait_until(lambda: FAILED in session.repl.capture_scrollback())
        transcript = session.repl.capture_scrollback()
        assert (
            transcript.index("All tests pass.") < transcript.index("End of turn") < transcript.index(FAILED)
        )
        session.run_command("/superpowers report", "changed: money.py")

        harness.configure(test_command="touch started; sleep 170")
        harness.replies.extend([run_command("echo 'X = 1' >> money.py"), CLAIM])
        session.repl.submit_message("Add a constant.")
        session.repl.wait_until(lambda *_: (harness.project / "started").exists(), 120)
        session.repl.send_keys("C-c")
        session.wait_until(
            lambda: "not verified (the test run was interrupted)" in session.repl.capture_scrollback()
        )


def test_acp_client_receives_the_summary(harness):
    commit_files(harness.project, SAMPLE_FILES)
    texts = []

    def call_method(method, **params):
        message = exchange_json(editor, {"jsonrpc": "2.0", "id": method, "method": method, "params": params})
        while message.get("id") != method:
            update = message.get("params", {}).get("update", {})
            if update.get("sessionUpdate") == "agent_message_chunk":
                texts.append(update["content"]["text"])
            message = json.loads(editor.stdout.readline())
        return message["result"]

    with harness.start_process(harness.hermes, "acp") as editor:
        call_method("initialize", protocolVersion=1)
        session_id = call_method("session/new", cwd=str(harness.project), mcpServers=[])["sessionId"]
        shell_edit = run_command("sed -i s/2/30/ money.py")  # ACP asks the client before a patch.
        harness.replies.extend([*FALSE_CLAIM[:2], shell_edit, *FALSE_CLAIM[3:]])
        call_method("session/prompt", sessionId=session_id, prompt=[{"type": "text", "text": "Change it."}])
    assert "".join(texts).count(FAILED) == 1


def test_messaging_user_receives_the_summary_and_the_report(harness):
    commit_files(harness.project, SAMPLE_FILES)
    platform = {
        "plugin.yaml": "name: testchat\nkind: platform\n",
        "__init__.py": (ROOT / "tests/support/chat_platform.py").read_text(),
    }
    write_files(harness.hermes_home / "plugins/testchat", platform)
    harness.configure(
        {"plugins": {"enabled": ["superpowers", "testchat"]}, "platforms": {"testchat": {"enabled": True}}}
    )
    reader, writer = os.pipe()
    variables = {**harness.env, "TESTCHAT_USERS": "ann", "TESTCHAT_RESPONSES": str(writer)}
    options = {
        "cwd": harness.home,
        "env": variables,
        "stdin": subprocess.PIPE,
        "text": True,
        "pass_fds": [writer],
    }
    with (
        processes.start_process([harness.hermes, "gateway", "run"], **options) as process,
        os.fdopen(reader) as responses,
    ):
        os.close(writer)

        def send_message(text):
            print(json.dumps(["ann", text]), file=process.stdin, flush=True)
            return "\n".join(json.loads(responses.readline()))

        # A messaging session starts in the home directory.
        steps = [
            run_command(f"cd '{harness.project}' && {TEST_COMMAND}"),
            run_command("sed -i s/2/30/ money.py"),
        ]
        harness.replies.extend([SKILL, *steps, *FALSE_CLAIM[3:]])
        assert send_message("Change it.").count(FAILED) == 1
        assert "changed: money.py" in send_message("/superpowers report")


def test_hook_that_forbids_a_command_also_stops_the_rerun(harness):
    commit_files(harness.project, SAMPLE_FILES)
    source = (
        "def register(ctx):\n"
        "    block = {'action': 'block', 'message': 'No commands.'}\n"
        "    hook = lambda tool_name, **_: block if tool_name == 'terminal' else None\n"
        "    ctx.register_hook('pre_tool_call', hook)\n"
    )
    write_files(
        harness.hermes_home / "plugins/policy", {"plugin.yaml": "name: policy\n", "__init__.py": source}
    )
    harness.configure({"plugins": {"enabled": ["superpowers", "policy"]}}, test_command="touch ran")
    completed = harness.run("-z", "Refactor.", replies=[SKILL, edit_source(REFACTORED_SOURCE), CLAIM])
    assert "not verified (the test command was not allowed to run)" in completed.stderr
    assert not (harness.project / "ran").exists()
    assert "Verification reruns `touch ran` for at most 120 s." in harness.run("superpowers", "doctor").stdout
