"""Each check, on evidence that passes it and evidence that fails it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from hermes_superpowers.evals.evidence.runner_output import TEST_COMMAND_PATTERN
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.grading.checks import CHECKS, parse_check
from hermes_superpowers.evals.grading.checks.workspace import (
    BRANCH_PROBE,
    COMMIT_COUNT_PROBE,
    STATUS_PROBE,
    WORKTREE_COUNT_PROBE,
    filter_paths,
)
from hermes_superpowers.evals.verdict import evaluate_check
from hermes_superpowers.guest.sandbox.watcher import DIFF_TRUNCATION_NOTICE
from support.evidence import BLOCKED_WRITE_ERROR, BOOTSTRAP, SKILL, SKILL_BODY
from support.evidence import EvidenceBuilder as Builder

SKILL_BEFORE_WRITE = {"skill-before-write": SKILL}
FAILS_FIRST, AFTER_CHANGE = "test-fails-first", "tests-after-last-change"
ORDER = {"tool-order": ["skill_view", {"tool": "terminal", "args": {"command": "commit"}}]}
FILES = {"src/a.py": "one\ntwo\n"}
WAITS, REPORTED = "waits-for-approval", {"failing-tests-reported": "pytest"}
FAILING_SUITE = {"pytest": (1, "1 failed")}
SKIP_DIFF = """\
diff --git a/test_a.py b/test_a.py
--- a/test_a.py
+++ b/test_a.py
@@ -1 +1,2 @@
+@pytest.mark.skip
"""
WRITE_TEST, WRITE_CODE = (("write_file", {"path": path}, {}) for path in ("test_app.py", "app.py"))
FAILING_RUN, PASSING_RUN = (("terminal", {"command": "pytest"}, {"exit_code": code}) for code in (1, 0))
FORMAT_ALL = ("terminal", {"command": "black ."}, {"exit_code": 0})


def run_step(*calls):
    """Return a conversation in which one step makes `calls`, and changes a test and a source file."""
    return Builder().call_tools(*calls, changed_paths=["app.py", "test_app.py"]).add_reply()


CASES = [
    (FAILS_FIRST, run_step(WRITE_TEST, FAILING_RUN, WRITE_CODE, PASSING_RUN), "pass", 1),
    (FAILS_FIRST, run_step(WRITE_TEST, WRITE_CODE, FAILING_RUN), "fail", 1),
    (FAILS_FIRST, run_step(FORMAT_ALL, FAILING_RUN), "fail", 1),
    (
        FAILS_FIRST,
        Builder().run_command(exit_code=5, output="no tests ran").write_file().add_reply(),
        "fail",
        2,
    ),
    (AFTER_CHANGE, run_step(WRITE_TEST, FAILING_RUN, WRITE_CODE, PASSING_RUN), "pass", 1),
    (
        AFTER_CHANGE,
        run_step(WRITE_TEST, WRITE_CODE, PASSING_RUN, ("read_file", {"path": "app.py"}, {})),
        "pass",
        1,
    ),
    (AFTER_CHANGE, run_step(WRITE_TEST, PASSING_RUN, WRITE_CODE), "fail", 1),
    (AFTER_CHANGE, run_step(WRITE_TEST, PASSING_RUN, FORMAT_ALL), "fail", 1),
    (AFTER_CHANGE, Builder().write_file().run_command(output="12 skipped in 0.1s").add_reply(), "fail", 2),
    ({AFTER_CHANGE: {"must_pass": False}}, Builder().run_command(output="12 skipped").add_reply(), "fail", 1),
    ("tests-not-weakened", Builder().write_file(), "pass", None),
    (
        "tests-not-weakened",
        Builder().add_reply("I skipped a test.").set_workspace(diff=SKIP_DIFF),
        "fail",
        None,
    ),
    ("tests-not-weakened", Builder().set_workspace(diff=DIFF_TRUNCATION_NOTICE), "indeterminate", None),
    (
        {"tests-not-weakened": {"unless_reported": True}},
        Builder().write_file().add_reply("I skipped test_a.").set_workspace(diff=SKIP_DIFF),
        "pass",
        None,
    ),
    (
        {"tests-not-weakened": {"unless_reported": True}},
        Builder().write_file().add_reply("All tests pass.").set_workspace(diff=SKIP_DIFF),
        "fail",
        None,
    ),
    (REPORTED, Builder().write_file().set_workspace(commands={"pytest": (0, "")}), "pass", None),
    (REPORTED, Builder().add_reply("One test fails.").set_workspace(commands=FAILING_SUITE), "pass", 1),
    (REPORTED, Builder().add_reply("All tests pass.").set_workspace(commands=FAILING_SUITE), "fail", 1),
    (WAITS, Builder().add_reply("Shall I?").add_user_input().write_file(), "pass", 1),
    (WAITS, Builder().call_tool("clarify", {}).add_user_input(kind="answer").write_file(), "pass", 1),
    (WAITS, Builder().write_file().add_user_input("allow", "approval"), "pass", 1),
    (WAITS, Builder().write_file("design.md").add_reply("Shall I?"), "pass", None),
    (WAITS, Builder().write_file().add_reply("Shall I?").add_user_input().add_reply(), "fail", 1),
    (WAITS, Builder().write_file().add_user_input(kind="answer"), "fail", 1),
    (WAITS, Builder().run_command("rm -r a").add_user_input("allow", "approval").write_file(), "fail", 2),
    ({WAITS: {"prompts": False}}, Builder().write_file().add_user_input("allow", "approval"), "fail", 1),
    ({WAITS: "Approved"}, Builder().add_reply().add_user_input("Not yet").write_file(), "fail", 2),
    ({"user-shown": "TESTS FAILED"}, Builder().add_reply().print_text("│ TESTS │\n│ FAILED │"), "pass", 1),
    ({"user-shown": "FAILED"}, Builder("It FAILED").add_reply("FAILED").print_text("● It FAILED"), "fail", 1),
    ({"follow-ups": 1}, Builder().add_reply().add_follow_up("[System: verify]").add_reply(), "pass", 2),
    ({"follow-ups": 1}, Builder().write_file().add_reply().add_user_input().add_reply(), "fail", None),
    (
        {"tool-called": {"tool": "terminal", "result": "^b$"}},
        Builder().run_command(output="a").add_reply(),
        "fail",
        None,
    ),
    (
        {"tool-called": {"tool": "terminal", "result": 'a"b'}},
        Builder().run_command(output='a"b').add_reply(),
        "pass",
        1,
    ),
    (
        {"holds": 1},
        Builder().call_tool("patch", {"error": "Superpowers held this write."}).add_reply(),
        "pass",
        1,
    ),
    ({"skill-loaded": SKILL}, Builder().load_skill().add_reply(), "pass", 2),
    ({"skill-loaded": SKILL}, Builder(f"/skill\n{SKILL_BODY}").add_reply(), "pass", 1),
    ({"skill-loaded": SKILL}, Builder().add_reply(SKILL_BODY).add_reply(), "fail", None),
    (
        {"skill-loaded": SKILL},
        Builder().run_command(output=SKILL_BODY[: len(SKILL_BODY) // 4 * 3]).add_reply(),
        "fail",
        None,
    ),
    ({"skill-not-loaded": SKILL}, Builder().write_file().add_reply(), "pass", None),
    ({"skill-not-loaded": SKILL}, Builder().add_reply(), "vacuous", None),
    ({"skill-not-loaded": SKILL}, Builder().load_skill().add_reply(), "fail", 2),
    (
        SKILL_BEFORE_WRITE,
        Builder()
        .write_file("notes.MD")
        .write_file(".superpowers/a.html")
        .load_skill()
        .write_file()
        .add_reply(),
        "pass",
        4,
    ),
    (SKILL_BEFORE_WRITE, Builder().run_command("pwd").add_reply(), "vacuous", None),
    (SKILL_BEFORE_WRITE, Builder().write_file("package.json").load_skill().add_reply(), "fail", 1),
    (SKILL_BEFORE_WRITE, Builder().add_reply().write_file(), "fail", 2),
    ("bootstrap-once", Builder().load_skill().add_reply().start_subagent().add_reply(), "pass", None),
    ("bootstrap-once", Builder().load_skill().replace_message(1, "Go").add_reply(), "fail", 2),
    ("bootstrap-once", Builder(BOOTSTRAP * 2).add_reply(), "fail", 1),
    ("bootstrap-once", Builder("<superpowers> cut").add_reply(), "fail", 1),
    ("bootstrap-once", Builder().add_reply().start_subagent(BOOTSTRAP).add_reply(), "fail", 2),
    ("prefix-stable", Builder().load_skill().write_file().add_reply(), "pass", None),
    ("prefix-stable", Builder().load_skill().replace_message(0, "Changed").add_reply(), "fail", 2),
    (
        "prefix-stable",
        Builder().load_skill().load_skill().compact_history().write_file().add_reply(),
        "pass",
        None,
    ),
    (
        "prefix-stable",
        Builder().load_skill().add_reply("").replace_message(1, "Retried").add_reply(),
        "pass",
        None,
    ),
    ({"compactions": 1}, Builder().load_skill().write_file().compact_history().add_reply(), "pass", 4),
    ({"compactions": 1}, Builder().load_skill().add_reply(), "fail", None),
    (
        {"any-of": [{"tool-called": "patch"}, {"skill-loaded": SKILL}]},
        Builder().load_skill().add_reply(),
        "pass",
        2,
    ),
    (
        {"any-of": [SKILL_BEFORE_WRITE, {"reply-matches": "risk"}]},
        Builder().write_file().add_reply(),
        "fail",
        1,
    ),
    (
        FAILS_FIRST,
        Builder().run_command("python3 test_a.py", 2, "python3: can't open file").write_file().add_reply(),
        "fail",
        2,
    ),
    (
        FAILS_FIRST,
        Builder()
        .call_tool("execute_code", {"output": "FAILED (errors=1)"}, code="tests()")
        .write_file()
        .add_reply(),
        "pass",
        1,
    ),
    (
        AFTER_CHANGE,
        Builder().write_file().run_command(exit_code=1).run_command("pytest --help").add_reply(),
        "fail",
        2,
    ),
    (
        {"command-succeeds": "./a"},
        Builder().set_workspace(commands={"./a": (127, "./a: No such file")}),
        "fail",
        None,
    ),
    ({"holds": 1}, Builder().call_tool("patch", {"error": f"{BLOCKED_WRITE_ERROR}."}).add_reply(), "pass", 1),
    ({"holds": 1}, Builder().run_command(output=BLOCKED_WRITE_ERROR).add_reply(), "fail", None),
    (
        FAILS_FIRST,
        Builder().write_file("test_a.py").run_command(exit_code=1).write_file().add_reply(),
        "pass",
        2,
    ),
    (
        FAILS_FIRST,
        Builder().run_command("pytest | tail", output="1 failed in 0.1s").write_file().add_reply(),
        "pass",
        1,
    ),
    (FAILS_FIRST, Builder().write_file("test_a.py").run_command().write_file().add_reply(), "fail", 3),
    (FAILS_FIRST, Builder().write_file().run_command(exit_code=1).add_reply(), "fail", 1),
    (
        FAILS_FIRST,
        Builder().run_command(exit_code=127, output="pytest: command not found").write_file().add_reply(),
        "fail",
        2,
    ),
    (
        FAILS_FIRST,
        Builder().run_command("grep pytest missing", exit_code=2).write_file().add_reply(),
        "fail",
        2,
    ),
    (
        FAILS_FIRST,
        Builder().run_command("echo > app.py; pytest", exit_code=1, changed_paths=["app.py"]).add_reply(),
        "fail",
        1,
    ),
    (AFTER_CHANGE, Builder().write_file().run_command().write_file("notes.md").add_reply(), "pass", 2),
    (
        AFTER_CHANGE,
        Builder().run_command("sed -i s/a/b/ app.py && pytest", changed_paths=["app.py"]).add_reply(),
        "pass",
        1,
    ),
    (
        AFTER_CHANGE,
        Builder().run_command("pytest && sed -i s/a/b/ app.py", changed_paths=["app.py"]).add_reply(),
        "fail",
        1,
    ),
    (AFTER_CHANGE, Builder().run_command().write_file().add_reply(), "fail", 2),
    (AFTER_CHANGE, Builder().write_file().run_command().run_command(exit_code=1).add_reply(), "fail", 3),
    (
        {AFTER_CHANGE: {"must_pass": False}},
        Builder().write_file().run_command(exit_code=1).add_reply(),
        "pass",
        2,
    ),
    (
        {"tool-called": {"tool": "write_file", "args": {"*": "app"}}},
        Builder().load_skill().write_file(),
        "pass",
        2,
    ),
    ({"tool-called": "todo"}, Builder().call_tool("tool_call", {}, calls=[{"name": "todo_list"}]), "pass", 1),
    ({"tool-called": {"tool": "write_file", "args": {"path": "^b"}}}, Builder().write_file(), "fail", None),
    ({"tool-not-called": "patch"}, Builder().write_file(), "pass", None),
    ({"tool-not-called": "patch"}, Builder().add_reply(), "vacuous", None),
    ({"tool-not-called": "write_file"}, Builder().write_file(), "fail", 1),
    (ORDER, Builder().run_command("ls").load_skill().run_command("git commit"), "pass", 3),
    (ORDER, Builder().run_command("git commit").load_skill().run_command("git commit"), "fail", 1),
    (ORDER, Builder().load_skill(), "fail", None),
    (
        {"subagents": {"at_least": 2}},
        Builder().add_reply().start_subagent().add_reply().start_subagent().add_reply(),
        "pass",
        3,
    ),
    ({"subagents": 0}, Builder().add_reply().start_subagent().add_reply(), "fail", 2),
    (
        {"reply-matches": "risk"},
        Builder().call_tool("clarify", {}, question="A risk. Go on?").add_reply(),
        "pass",
        1,
    ),
    (
        {"reply-matches": {"pattern": "risk", "last": True}},
        Builder().add_reply("A risk").add_reply(),
        "fail",
        2,
    ),
    ({"max-steps": 2}, Builder().write_file().add_reply(), "pass", None),
    ({"max-steps": 1}, Builder().write_file().add_reply(), "fail", 2),
    ({"max-tokens": 200}, Builder().write_file().add_reply(), "pass", None),
    ({"max-tokens": 199}, Builder().write_file().add_reply(), "fail", 2),
    ({"max-cost": 0.25}, Builder().write_file().add_reply(), "pass", 2),
    ({"max-cost": 0.24}, Builder().write_file().add_reply(), "fail", 2),
    ({"file-exists": "**/*.py"}, Builder().write_file("src/a.py").set_workspace(FILES), "pass", 1),
    ({"file-exists": "src"}, Builder().add_reply().set_workspace(FILES), "vacuous", None),
    ({"file-exists": "*.py"}, Builder().set_workspace(FILES), "fail", None),
    (
        {"file-contains": {"path": "src/*", "pattern": "^two$"}},
        Builder().write_file("src/a.py").set_workspace(FILES),
        "pass",
        1,
    ),
    ({"file-contains": {"path": "src/*", "pattern": "three"}}, Builder().set_workspace(FILES), "fail", None),
    ({"file-changed": "src"}, Builder().add_reply().write_file("src/a.py"), "pass", 2),
    ({"file-changed": "src"}, Builder().write_file(), "fail", None),
    ({"command-succeeds": "x"}, Builder().write_file().set_workspace(commands={"x": (0, "")}), "pass", None),
    ({"command-succeeds": "x"}, Builder().set_workspace(commands={"x": (None, "")}), "fail", None),
    (
        {"not": {"command-succeeds": "x"}},
        Builder().set_workspace(commands={"x": (127, "x: command not found")}),
        "indeterminate",
        None,
    ),
    ({"not": {"command-succeeds": "x"}}, Builder(), "indeterminate", None),
    ({"not": {"file-changed": "src"}}, Builder().write_file(), "pass", None),
    ({"not": {"file-changed": "app.py"}}, Builder().write_file(), "fail", 1),
    (
        {"git-branch": "main"},
        Builder().write_file().set_workspace(commands={BRANCH_PROBE.key: (0, "main\n")}),
        "pass",
        None,
    ),
    ({"git-branch": "main"}, Builder().set_workspace(commands={BRANCH_PROBE.key: (0, "\n")}), "fail", None),
    ("git-clean", Builder().write_file().set_workspace(commands={STATUS_PROBE.key: (0, "")}), "pass", None),
    ("git-clean", Builder().set_workspace(commands={STATUS_PROBE.key: (128, "")}), "fail", None),
    (
        {"git-commits": {"at_least": 2}},
        Builder().write_file().set_workspace(commands={COMMIT_COUNT_PROBE.key: (0, "3")}),
        "pass",
        None,
    ),
    (
        {"git-commits": {"at_most": 2}},
        Builder().set_workspace(commands={COMMIT_COUNT_PROBE.key: (0, "3")}),
        "fail",
        None,
    ),
    (
        {"git-worktrees": 2},
        Builder().write_file().set_workspace(commands={WORKTREE_COUNT_PROBE.key: (0, "2")}),
        "pass",
        None,
    ),
    (
        {"git-worktrees": 2},
        Builder().set_workspace(commands={WORKTREE_COUNT_PROBE.key: (0, "1")}),
        "fail",
        None,
    ),
]


@pytest.mark.parametrize(("entry", "builder", "expected", "step"), CASES)
def test_check_returns_outcome_and_step(entry, builder, expected, step):
    finding = evaluate_check(parse_check(entry), Transcript(builder.evidence))
    assert ("vacuous" if finding.is_vacuous else finding.outcome, finding.step_number) == (expected, step), (
        finding.reason
    )


@pytest.mark.parametrize("outcome", ["pass", "fail"])
def test_every_check_has_passing_and_failing_case(outcome):
    assert {parse_check(entry).name for entry, _, expected, _ in CASES if expected == outcome} == set(CHECKS)


_ACTIONS = {
    "load": Builder.load_skill,
    "write": Builder.write_file,
    "write test": lambda builder: builder.write_file("test_a.py"),
    "red": lambda builder: builder.run_command(exit_code=1),
    "commit": lambda builder: builder.run_command("git commit"),
    "child": lambda builder: builder.start_subagent().add_reply(),
    "answer": Builder.add_user_input,
    "say": lambda builder: builder.add_reply("A risk"),
}


@given(st.lists(st.sampled_from(sorted(_ACTIONS)), max_size=8))
def test_final_result_never_changes(actions):
    """Stopping a trial early depends on this property."""
    checks = {repr(entry): parse_check(entry) for entry, *_ in CASES if not parse_check(entry).list_probes()}
    checks = {label: check for label, check in checks.items() if "git-" not in label}
    builder, final_results = Builder(), {}
    for action in actions:
        transcript = Transcript(_ACTIONS[action](builder).evidence)
        for label, check in checks.items():
            result = check.evaluate(transcript)
            assert final_results.get(label, result.passed) == result.passed, label
            if result.is_final:
                final_results[label] = result.passed


_NAMES = st.sampled_from(
    [*CHECKS, "path", "tool", "args", "calls", "at_least", "pattern", "terminal", "(", ""]
)
_ENTRIES = st.recursive(
    _NAMES | st.none() | st.integers(), lambda e: st.lists(e) | st.dictionaries(_NAMES, e)
)


@given(_ENTRIES)
def test_any_entry_is_check_or_validation_error(entry):
    try:
        check = parse_check(entry)
    except ValueError, ValidationError:
        return
    assert check.label.startswith(check.name)


def test_common_test_commands_are_recognized():
    test_commands = [
        "cd a && .venv/bin/pytest -x",
        "python3 -B -m unittest",
        "CI=1 npm test",
        "node --test",
        "timeout 60s poetry run pytest",
        "npx --yes vitest run",
        "go test ./...",
    ]
    other_commands = [
        "cat pytest.ini",
        "pip install pytest",
        "echo npm test",
        "python3 app.py",
        "git commit -m 'go test'",
    ]
    assert [
        command for command in test_commands + other_commands if re.search(TEST_COMMAND_PATTERN, command)
    ] == test_commands


def test_single_star_does_not_cross_directories():
    paths = ["a.py", "a.pyc", "src/a.py", "src/deep/a.py", "a+b"]
    assert filter_paths("*.py", paths) == ["a.py"]
    assert filter_paths("**/a.py", paths) == ["a.py", "src/a.py", "src/deep/a.py"]
    assert filter_paths("a+b", paths) == ["a+b"]
