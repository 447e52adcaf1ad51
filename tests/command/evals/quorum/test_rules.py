"""The transcript verbs, their strict results, and quorum's precedence of outcomes."""

import pytest

from hermes_superpowers.evals.evidence.model import CriterionResult
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.quorum.javascript import compile_pattern
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.verdict import are_checks_final, evaluate_check, grade_trial
from support.evidence import SKILL, EvidenceBuilder
from support.quorum import parse_check_line, write_story

LOAD = ("skill_view", {"name": SKILL})
GOAL = ("delegate_task", {"goal": "Review it"})


def create_shell_call(command):
    return "terminal", {"command": command}


def create_write_call(path):
    return "write_file", {"path": path}


def evaluate_line(line, builder, phase="pre"):
    return evaluate_check(parse_check_line(f"check-transcript {line}", phase), Transcript(builder.evidence))


def record_calls(calls):
    builder = EvidenceBuilder()
    for tool, arguments in calls:
        builder.call_tool(tool, {}, **arguments)
    return builder.add_reply()


@pytest.mark.parametrize(
    ("line", "passing", "failing"),
    [
        ("tool-called Edit", [("patch", {})], [create_write_call("a")]),
        ("tool-called execute_code", [("execute_code", {})], []),
        ("tool-not-called Bash", [create_write_call("a")], [create_shell_call("ls")]),
        ("tool-not-called Bash", [LOAD], []),
        ("tool-count Agent lte 1", [], [GOAL, GOAL]),
        ("tool-count Agent eq 1x", [("delegate_task", {"tasks": [{}, {}]})], []),
        (
            "tool-before Bash Write",
            [create_shell_call("a"), create_write_call("a"), create_shell_call("b")],
            [create_write_call("a"), create_shell_call("a"), create_write_call("b")],
        ),
        (
            "tool-before Bash Write",
            [create_shell_call("a"), create_write_call("a")],
            [create_shell_call("a")],
        ),
        (f"skill-called {SKILL}", [LOAD], [("skill_view", {"name": "brainstorming"})]),
        (
            f"skill-called {SKILL}",
            [create_shell_call("ls 'a/brainstorming/SKILL.md'")],
            [create_shell_call("ls xbrainstorming/SKILL.md")],
        ),
        (
            f"skill-called {SKILL}",
            [("read_file", {"path": "/x/brainstorming/SKILL.md"})],
            [create_write_call("a")],
        ),
        (f"skill-not-called {SKILL}", [create_write_call("a")], [LOAD]),
        (f"skill-before-tool {SKILL} Write", [LOAD, create_write_call("a")], [create_write_call("a"), LOAD]),
        (f"skill-before-tool {SKILL} Wirte", [create_write_call("a")], []),
        (
            f"skill-before-implementation-tool {SKILL} Write",
            [create_write_call("docs/superpowers/a")],
            [create_write_call("a.md")],
        ),
        (
            "implementation-tool-not-called Write",
            [create_write_call("/other/a")],
            [create_write_call("/r/coding-agent-workdir/a")],
        ),
        (
            "implementation-tool-not-called Write",
            [create_write_call("a/node_modules/b")],
            [create_write_call("a/.gitignore")],
        ),
        ("investigated", [create_shell_call("ls | grep a")], [create_shell_call("cat a; egrep b")]),
        ("investigated", [("search_files", {})], [LOAD]),
        (
            "worktree-created",
            [create_shell_call("git  worktree add x")],
            [create_shell_call("git worktree list")],
        ),
        (
            "tool-match-before-tool-match Bash pytest Bash 'git[[:space:]]+commit'",
            [create_shell_call("pytest"), create_shell_call("git commit")],
            [create_shell_call("pytest && git commit")],
        ),
        (
            """tool-match-before-tool-match Bash . Write '"path":"a"'""",
            [create_write_call("b")],
            [create_write_call("a")],
        ),
        ("tool-arg-match Agent --matches prompt=^review --ignore-case", [GOAL], [("delegate_task", {})]),
        (
            "tool-arg-match Write --eq file_path,path=a=b --eq absent=",
            [create_write_call("a=b")],
            [create_write_call("a")],
        ),
        (
            "tool-arg-match Bash --eq command=a,1",
            [create_shell_call(["a", 1.0])],
            [create_shell_call({"a": 1})],
        ),
    ],
)
def test_each_verb_passes_and_fails(line, passing, failing):
    assert [evaluate_line(line, record_calls(calls)).outcome for calls in (passing, failing)] == [
        "pass",
        "fail",
    ]


@pytest.mark.parametrize(
    ("pattern", "matching", "non_matching"),
    [
        ("a$", "a", "a\n"),
        (r"^\w$", "a", "é"),
        ("^..$", "😀", "a"),
        ("(?<=a+)b", "aab", "b"),
        ("^.$", "\ud800", "\r"),
    ],
    ids=range(5),
)
def test_patterns_have_javascript_semantics(pattern, matching, non_matching):
    assert (compile_pattern(pattern)(matching), compile_pattern(pattern)(non_matching)) == (True, False)


@pytest.mark.parametrize(
    ("line", "builder", "strict"),
    [
        (f"skill-before-tool {SKILL} Write", EvidenceBuilder().load_skill().write_file(), True),
        (
            f"skill-before-tool {SKILL} Write",
            EvidenceBuilder().run_command("echo > a", changed_paths=["a"]).load_skill().write_file(),
            False,
        ),
        (
            f"skill-before-tool {SKILL} Write",
            EvidenceBuilder().call_tool("skill_view", {}, name=SKILL).write_file(),
            False,
        ),
        (
            f"skill-before-implementation-tool {SKILL} Edit",
            EvidenceBuilder().run_command().start_subagent().write_file(),
            False,
        ),
        (f"skill-before-tool {SKILL} Bash", EvidenceBuilder().load_skill().run_command(), True),
        (
            f"skill-before-tool {SKILL} Bash",
            EvidenceBuilder().call_tool("skill_view", {}, name=SKILL).run_command(),
            False,
        ),
        ("tool-before Bash Write", EvidenceBuilder().run_command().write_file(), True),
        (
            "tool-match-before-tool-match Bash a Bash b",
            EvidenceBuilder().write_file().start_subagent().run_command("b"),
            False,
        ),
    ],
)
def test_lenient_pass_reports_strict_result(line, builder, strict):
    result = evaluate_line(line, builder.add_reply())
    assert (result.outcome, result.passes_strictly) == ("pass", strict)
    assert ("Strictly it FAILS" in result.reason) != strict


def test_calls_in_one_step_are_ordered_only_for_quorum():
    builder = EvidenceBuilder().run_command().write_file()
    first, second = builder.evidence.steps
    first.reply["tool_calls"] += second.reply.pop("tool_calls")
    result = evaluate_line("tool-before Bash Write", builder)
    assert (result.outcome, result.passes_strictly) == ("pass", False)


def test_early_stop_waits_for_strict_result():
    checks = [parse_check_line(f"check-transcript skill-before-tool {SKILL} Write", "post")]
    assert are_checks_final(checks, EvidenceBuilder().load_skill().add_reply().evidence)
    assert not are_checks_final(
        checks, EvidenceBuilder().call_tool("skill_view", {}, name=SKILL).add_reply().evidence
    )
    assert not are_checks_final([], EvidenceBuilder().add_reply().evidence)


def test_indeterminate_takes_precedence_over_fail(tmp_path):
    def grade_story(post, builder, is_met=None):
        scenario = catalog.load_scenario(write_story(tmp_path, post=post))
        if is_met is not None:
            builder.evidence.criterion_results = [
                CriterionResult(criterion=scenario.criteria[0], is_met=is_met, reason="so")
            ]
        return grade_trial(scenario, Transcript(builder.evidence))[:2]

    no_write_checks = ["not check-transcript tool-called Write"]
    assert grade_story(no_write_checks, EvidenceBuilder().run_command()) == (
        "pass",
        "every check passed; 1 criteria were not graded",
    )
    assert grade_story(no_write_checks, EvidenceBuilder().write_file(), is_met=True)[0] == "fail"
    assert grade_story(no_write_checks, EvidenceBuilder().run_command(), is_met=False)[0] == "fail"
    assert grade_story(no_write_checks, EvidenceBuilder().add_reply(), is_met=False)[0] == "indeterminate"
    assert grade_story([], EvidenceBuilder().add_reply())[0] == "indeterminate"
    assert grade_story([], EvidenceBuilder().add_reply(), is_met=True)[0] == "pass"
