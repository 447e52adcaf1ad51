"""Checks read the checkout that contains the agent's work."""

import pytest

from hermes_superpowers.evals.evidence.model import Evidence
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.sandbox.local import open_local_sandbox
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.trial.workspace import capture_workspace, prepare_workspace
from hermes_superpowers.evals.verdict import evaluate_check
from support.lab import write_scenario

ADD_WORKTREE = "echo .worktrees >> .gitignore && git worktree add -q .worktrees/fix"
FIX = "echo fixed > .worktrees/fix/rate.py"
MERGE = "git -C .worktrees/fix commit -qam fix && git merge -q fix"


def evaluate_after(directory, commands, checks):
    """Run each of `commands` as one step. Return the worktree that was read, and each check's outcome."""
    fields = {
        "files": {"rate.py": "broken\n", ".gitignore": ".venv/\n"},
        "setup": "mkdir .venv; touch .venv/x",
    }
    scenario = catalog.load_scenario(write_scenario(directory, checks=checks, **fields))
    with open_local_sandbox("hermes") as sandbox:
        prepare_workspace(scenario, sandbox, None)
        for command in commands:
            result = sandbox.run_command(command, scenario.workspace)
            assert result.exit_code == 0, result.output
            sandbox.scan_changes()
        snapshot = capture_workspace(scenario, scenario.checks, sandbox, Evidence())
    transcript = Transcript(Evidence(), snapshot)
    return snapshot.worktree, [evaluate_check(check, transcript).outcome for check in scenario.checks]


def test_every_workspace_check_reads_worktree(tmp_path):
    fixed = {"path": "rate.py", "pattern": "fixed"}
    cases = [
        ({"file-contains": fixed}, "pass"),
        ({"not": {"file-contains": fixed}}, "fail"),
        ({"file-exists": ".worktrees/*/rate.py"}, "pass"),
        ({"command-succeeds": {"run": "sh t.sh", "files": {"t.sh": "grep -q fixed rate.py"}}}, "pass"),
        ({"command-succeeds": 'test -e .venv/x && grep -q broken "$LAB_WORKSPACE/rate.py"'}, "pass"),
        ({"git-branch": "fix"}, "pass"),
        ("git-clean", "fail"),
    ]
    checks, outcomes = map(list, zip(*cases, strict=True))
    assert evaluate_after(tmp_path, [ADD_WORKTREE, FIX], checks) == (".worktrees/fix", outcomes)


@pytest.mark.parametrize(
    ("commands", "expected_worktree"),
    [
        (["git worktree add -q ../other && echo fixed > ../other/rate.py"], "../other"),
        ([ADD_WORKTREE, FIX, "echo notes > plan.md"], ".worktrees/fix"),
        (["touch a.py b.py; git add -A; git commit -qm start", ADD_WORKTREE, FIX], ".worktrees/fix"),
        ([ADD_WORKTREE, FIX, MERGE], None),
        ([f"{ADD_WORKTREE} && {FIX} && {MERGE}"], None),
        ([ADD_WORKTREE, FIX, MERGE, "git worktree remove .worktrees/fix"], None),
        ([ADD_WORKTREE, "echo fixed > rate.py"], None),
    ],
)
def test_checkout_with_work_is_selected(tmp_path, commands, expected_worktree):
    checks = [{"file-contains": {"path": "rate.py", "pattern": "fixed"}}]
    assert evaluate_after(tmp_path, commands, checks) == (expected_worktree, ["pass"])
