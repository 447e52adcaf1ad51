import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hermes_superpowers.agents.policy import Action, Policy

SHELL_TOKENS = [
    "good",
    "bad",
    " ",
    " bad",
    ";",
    "&&",
    "&",
    "|",
    "'",
    '"',
    "\\",
    "#",
    "(",
    ")",
    ">",
    " 2>&1",
    "\t",
    "{",
    "}",
]


@pytest.mark.parametrize(
    ("kind", "path", "expected_access"),
    [
        ("read", "a.py", "read"),
        ("search", ".", "read"),
        ("read", "../a.py", "full"),
        ("read", None, "full"),
        ("read", "~/a.py", "full"),
        ("edit", "src/new.py", "edit"),
        ("delete", "a.py", "edit"),
        ("edit", ".gitignore", "edit"),
        ("edit", "../my project 2/a.py", "full"),
        ("edit", "link/a.py", "full"),
        ("edit", "deep/../../a.py", "full"),
        ("edit", ".git/hooks/pre-commit", "full"),
        ("edit", "sub/.Claude/agents/a.md", "full"),
        ("edit", ".superpowers/skills/a/SKILL.md", "full"),
        ("edit", None, "full"),
        ("fetch", None, "full"),
        ("switch_mode", None, "full"),
        ("some new kind", "a.py", "full"),
    ],
)
def test_action_requires_expected_access(workspace, kind, path, expected_access):
    (workspace / "link").symlink_to(workspace.parent)
    (workspace / "deep").symlink_to(workspace / "a/b/c")
    action = Action(kind, "", (path,) if path else ())
    assert (
        next(a for a in ("read", "edit", "full") if not Policy(a, workspace).get_denial_reason(action))
        == expected_access
    )


@pytest.mark.parametrize(
    ("command", "is_allowed"),
    [
        ("npm test", True),
        ("npm  test -- -t 'a (b) > c' 2>&1 | tail -5", True),
        ("cd '{workspace}' && npm test", True),
        ("cd .. && npm test", False),
        ("npm testing", False),
        ("npm", False),
        ("npm test; rm a", False),
        ("npm test & rm a", False),
        ("npm test\nrm a", False),
        ("npm test > a", False),
        ("npm test $(rm a)", False),
        ("npm test <(rm a)", False),
        ("PATH=. npm test", False),
        ("npm test 'open", False),
        ("", False),
    ],
)
def test_commands_match_by_prefix(workspace, command, is_allowed):
    action = Action("execute", "", command=command.format(workspace=workspace))
    assert (Policy("edit", workspace, ["npm test", "tail"]).get_denial_reason(action) is None) == is_allowed


def test_allowed_command_line_runs_nothing_else_in_bash(workspace):
    @settings(max_examples=500)
    @given(st.lists(st.sampled_from(SHELL_TOKENS), max_size=9))
    @example([" #'", "; bad", " #'"])
    @example([" \\", " 2>&1", "bad"])
    @example([" \\", " 2>&1", "';bad;'\\'"])
    def check(tokens):
        line = "good" + "".join(tokens)
        if Policy("edit", workspace, ["good"]).get_denial_reason(Action("execute", "", command=line)) is None:
            script = f"good() {{ :; }}; bad() {{ : > ran; }}\n{line}"
            subprocess.run(["bash", "-c", script], cwd=workspace, capture_output=True, timeout=60)
            assert not list(workspace.iterdir())

    check()
