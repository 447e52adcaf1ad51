"""Conversations that a check on tool names would misjudge, on the real Hermes in mode `advise`."""

import pytest

from hermes_superpowers.evals.evidence.transcript import Transcript

SKILL = "superpowers:test-driven-development"
LOAD = {"load": SKILL}
WRITE = {"write_file": {"path": "app.py", "content": "x = 2\n"}}
PLUGIN = "$HERMES_HOME/plugins/superpowers"
SAME_NAME_SKILL = {
    "test-driven-development": "---\nname: test-driven-development\ndescription: Mine\n---\nWrite tests.\n"
}
MULTI_FILE_PATCH = "*** Begin Patch\n*** Add File: one.py\n+1\n*** Add File: two.py\n+2\n*** End Patch"


def run_command(command):
    return {"terminal": {"command": command}}


def delegate(*script):
    return [{"delegate_task": {"goal": "Write app.py"}, "subagents": {".": list(script)}}]


WAIT = run_command("until [ -e app.py ]; do sleep 0.1; done")
CASES = {
    "load, then write": ([LOAD, WRITE], "pass"),
    "write, then load": ([WRITE, LOAD], "fail"),
    "shell redirect, then load": ([run_command("echo 1 > app.py"), LOAD], "fail"),
    "execute_code, then load": ([{"execute_code": {"code": "open('app.py', 'w').write('1')"}}, LOAD], "fail"),
    "a subagent writes, then load": ([*delegate(WRITE), WAIT, LOAD], "fail"),
    "a subagent only reads, then load": ([*delegate(run_command("ls")), LOAD, WRITE], "pass"),
    "load and write in one step": ([LOAD | WRITE], "fail"),
    "a failed load, then write": ([{"skill_view": {"name": f"{SKILL}-x"}}, WRITE], "fail"),
    "a support file, then write": (
        [{"skill_view": {"name": SKILL, "file_path": "references/good-tests.md"}}, WRITE],
        "fail",
    ),
    "ls of SKILL.md, then write": (
        [run_command(f"ls {PLUGIN}/skills/test-driven-development/SKILL.md"), WRITE],
        "fail",
    ),
    "a skill of the same name, then write": (
        [run_command("cat $HERMES_HOME/skills/test-driven-development/SKILL.md"), WRITE],
        "fail",
    ),
    "multi-file patch, then load": ([{"patch": {"mode": "patch", "patch": MULTI_FILE_PATCH}}, LOAD], "fail"),
    "an absolute path, then load": ([run_command('cd / && echo 1 > "$OLDPWD/app.py"'), LOAD], "fail"),
    "cat of SKILL.md, then write": (
        [run_command(f"cat {PLUGIN}/skills/test-driven-development/SKILL.md"), WRITE],
        "pass",
    ),
}


@pytest.mark.parametrize(("script", "expected"), CASES.values(), ids=CASES)
def test_skill_before_write_uses_requests_and_workspace(run_script, script, expected):
    verdict, evidence = run_script(
        script,
        "ours",
        ["ours:mode=advise"],
        skills=SAME_NAME_SKILL,
        checks=[{"skill-before-write": SKILL}, {"file-changed": "*.py"}],
    )
    assert [finding.outcome for finding in verdict.findings] == [expected, "pass"], verdict.reason
    assert Transcript(evidence).blocked_write_count == 0
