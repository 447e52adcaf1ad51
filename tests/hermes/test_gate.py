import json
import os
from itertools import groupby

import pytest

from hermes_superpowers.gateway.backends.scripted import Reply
from support import delegation
from support.plugin_harness import (
    BLOCKED_PREFIX,
    SMALL_CONTEXT,
    TIMEOUT_SECONDS,
    assert_stable_prefix,
    combine_calls,
    count_compactions,
    count_skill_copies,
    has_blocked_write,
    is_subagent,
    load_skill,
    read_large_files,
    write_file,
)
from support.scripts import call_tool
from support.skill_files import create_file
from support.tools import SUPERPOWERS

TDD = "test-driven-development"
API_MODES = ["chat_completions", "anthropic_messages", "codex_responses"]
V4A = "*** Begin Patch\n*** Update File: src/app.py\n@@\n-old\n+new\n*** End Patch"


def run_in_terminal(command, **arguments):
    return call_tool("terminal", command=command, **arguments)


WRITE_CALLS = {
    "write_file": write_file("src/app.py"),
    "patch": call_tool("patch", mode="replace", path="src/app.py", old_string="old", new_string="new"),
    "patch as text": call_tool("patch", mode="patch", patch=V4A),
    "redirect": run_in_terminal("echo new > src/app.py"),
    "here-document": run_in_terminal("cat > src/app.py <<'EOF'\nnew\nEOF"),
    "tee": run_in_terminal("echo new | tee src/app.py"),
    "sed": run_in_terminal("sed -i s/old/new/ src/app.py"),
    "copy": run_in_terminal("cp notes.txt src/app.py"),
    "move": run_in_terminal("mv src/app.py src/main.py"),
    "delete": run_in_terminal("rm src/app.py"),
    "git apply": run_in_terminal("git apply fix.diff"),
    "inline interpreter": run_in_terminal("""python3 -c 'open("src/app.py", "w").write("new")'"""),
    "nested shell": run_in_terminal("bash -c 'echo new > src/app.py'"),
    "find": run_in_terminal("find . -name '*.py' -exec sed -i s/old/new/ {} +"),
    "xargs": run_in_terminal("ls src/*.py | xargs sed -i s/old/new/"),
    "cd first": run_in_terminal("cd src && echo new > app.py"),
    "execute_code's tools": call_tool(
        "execute_code", code="from hermes_tools import write_file\nwrite_file('src/app.py', 'new')"
    ),
    "execute_code's open": call_tool("execute_code", code="open('src/app.py', 'w').write('new')"),
}


@pytest.mark.parametrize("call_name", WRITE_CALLS)
def test_write_is_blocked_until_skill_is_loaded(start_session, shared_harness, call_name):
    shared_harness.configure({"approvals": {"mode": "off"}})
    session = start_session()
    app = create_file(session.project / "src/app.py", "old\n")
    create_file(session.project / "notes.txt", "new\n")
    create_file(session.project / "fix.diff", "--- a/src/app.py\n+++ b/src/app.py\n@@ -1 +1 @@\n-old\n+new\n")

    blocked = session.run_turn("Change it", WRITE_CALLS[call_name])[1]
    assert json.loads(blocked.results[0])["error"].startswith(BLOCKED_PREFIX)
    assert f"superpowers:{TDD}" in blocked.results[0]
    assert app.read_text() == "old\n"

    # Newer Hermes refuses to overwrite a file that the model has not read.
    load_and_read = combine_calls(load_skill(TDD), call_tool("read_file", path="src/app.py"))
    assert not has_blocked_write(session.run_turn("Go on", load_and_read, WRITE_CALLS[call_name])[2])
    assert not app.exists() or app.read_text() != "old\n"


def test_scaffolder_is_blocked_until_skill_is_loaded(start_session):
    session = start_session()
    # The real one needs the network.
    program = create_file(
        session.project / "node_modules/.bin/create-next-app", "#!/bin/sh\nmkdir $1; : > $1/main.jsx\n"
    )
    program.chmod(0o755)
    scaffold = run_in_terminal("node_modules/.bin/create-next-app todo")

    assert has_blocked_write(session.run_turn("Start", scaffold)[1])
    assert not (session.project / "todo").exists()

    session.run_turn("Go on", load_skill(TDD), scaffold)
    assert (session.project / "todo/main.jsx").exists()


def test_external_agent_is_blocked_only_with_edit_access(harness):
    def send_task(access, name):
        def build_reply(prompt):
            tool = "mcp__superpowers__acp_send"
            task = delegation.encode_steps(["write_file", harness.project / name, "new"])
            arguments = {"provider": "mine", "prompt": task, "cwd": str(harness.project), "access": access}
            if tool in prompt.tools:
                return call_tool(tool, **arguments)
            return call_tool("tool_call", calls=[{"name": tool, "arguments": arguments}])  # a deferred tool

        return build_reply

    delegation.write_config(mine=delegation.build_scripted_entry())
    env = {"SUPERPOWERS_HOME": os.environ["SUPERPOWERS_HOME"], "HERMES_HOME": str(harness.hermes_home)}
    server = {"command": str(SUPERPOWERS), "args": ["mcp"], "env": env}
    harness.configure({"mcp_servers": {"superpowers": server}, "mcp_discovery_timeout": TIMEOUT_SECONDS})
    replies = [
        send_task("edit", "a.py"),
        send_task("read", "b.py"),
        load_skill(TDD),
        send_task("edit", "c.py"),
    ]

    harness.run("chat", "-Q", "-q", "Delegate", replies=replies)

    prompts = harness.pop_prompts()
    assert [has_blocked_write(prompt) for prompt in prompts] == [False, True, False, False, False]
    assert [path.name for path in harness.project.glob("*.py")] == ["c.py"], prompts[-1].results


def test_nested_tool_call_in_execute_code_is_blocked(harness):
    code = "import hermes_tools as t, os\nprint(t.write_file(os.listdir('names')[0], 'new'))"
    create_file(harness.project / "names/app.py", "")

    completed = harness.run("-z", "Write", replies=[call_tool("execute_code", code=code)])

    assert has_blocked_write(harness.pop_prompts()[1])
    assert not (harness.project / "app.py").exists()
    assert completed.stdout == "Done.\n"
    assert completed.stderr == "Superpowers: blocked and not written: app.py\n"


def test_non_source_writes_are_allowed(start_session, shared_harness, tmp_path):
    session = start_session()
    paths = ["README.md", "config.ini", ".superpowers/try.py", "built/out.js", tmp_path / "scratch.py"]
    paths.append(shared_harness.hermes_home / "scripts/job.py")
    create_file(session.project / ".gitignore", "built/\n")

    prompts = session.run_turn(
        "Chores", *(write_file(str(path)) for path in paths), run_in_terminal("git add . && git status")
    )

    assert not any(map(has_blocked_write, prompts))
    assert [path for path in paths if not (session.project / path).exists()] == []


def test_gate_tracks_terminal_directory(start_session, tmp_path):
    session = start_session()

    prompts = session.run_turn(
        "Go",
        run_in_terminal(f"cd {tmp_path}"),
        write_file(),
        run_in_terminal(f"cd '{session.project}'"),
        write_file(),
    )

    assert [has_blocked_write(prompt) for prompt in prompts[2::2]] == [False, True]
    assert (tmp_path / "app.py").exists()


@pytest.mark.parametrize("api_mode", API_MODES)
def test_latest_skill_determines_gate_status(start_session, api_mode):
    session = start_session(api_mode=api_mode, model="claude-scripted")

    prompts = session.run_turn(
        "Build",
        load_skill(TDD),
        write_file(),
        load_skill("brainstorming"),
        write_file("b.py"),
        write_file("design.md"),
    )

    assert [has_blocked_write(prompt) for prompt in prompts] == [False, False, False, False, True, False]
    assert "The brainstorming skill comes before code" in prompts[4].results[0]
    assert sorted(path.name for path in session.project.glob("[!.]*")) == ["app.py", "design.md"]


@pytest.mark.parametrize(
    "steps",
    [
        [combine_calls(load_skill(TDD), write_file())],
        [combine_calls(load_skill(TDD), run_in_terminal("echo 1 > app.py"))],
        [load_skill("test-driven"), write_file()],
        [load_skill(TDD, file_path="missing.md"), write_file()],
        [load_skill("using-superpowers"), write_file()],
    ],
    ids=["same step", "same step, sequential", "failed load", "support file", "no edit policy"],
)
def test_skill_not_yet_sent_to_model_does_not_open_gate(start_session, steps):
    session = start_session()

    assert has_blocked_write(session.run_turn("Build", *steps)[-1])
    assert not (session.project / "app.py").exists()


def test_bypass_after_two_blocked_steps_ends_with_turn(start_session, shared_harness):
    session = start_session()
    first, second = (
        combine_calls(write_file("a.py"), write_file("b.py"), write_file("c.py")) for _ in range(2)
    )

    prompts = session.run_turn("Build", first, call_tool("skills_list"), second, write_file())

    assert [sum(BLOCKED_PREFIX in result for result in prompt.results) for prompt in prompts] == [
        0,
        3,
        0,
        3,
        0,
    ]
    assert (session.project / "app.py").exists()
    assert "the gate is bypassed" in shared_harness.read_log()
    next_turn = session.run_turn("/superpowers status", write_file("next.py"))
    assert "The gate was bypassed in the last turn" in next_turn[0].list_texts("user")[-1]
    assert has_blocked_write(next_turn[1])


def test_gate_is_inactive_without_skill_view(start_session):
    session = start_session(enabled_toolsets=["file"])

    session.run_turn("Build", write_file())

    assert (session.project / "app.py").exists()


def test_background_review_does_not_affect_gate(start_session, shared_harness):
    shared_harness.configure({"skills": {"creation_nudge_interval": 2}})
    session = start_session()
    turn = [call_tool("skills_list"), call_tool("skills_list"), Reply("Finished.")]

    prompts = session.run_turn("Hello", *turn, write_file(), write_file(), write_file(), load_skill(TDD))

    assert count_skill_copies(prompts[-1], TDD) == 1
    assert not any(map(has_blocked_write, prompts))
    prompts = session.run_turn("/superpowers status", write_file())
    assert "Loads: none\nBlocked writes: 0" in prompts[0].list_texts("user")[-1]
    assert has_blocked_write(prompts[1])


@pytest.mark.parametrize("api_mode", API_MODES)
def test_active_skill_survives_repeated_compaction(start_session, shared_harness, api_mode):
    shared_harness.configure(SMALL_CONTEXT)
    session = start_session(api_mode=api_mode)

    prompts = session.run_turn(
        "Build",
        load_skill("brainstorming"),
        load_skill(TDD),
        *read_large_files(session.project, 14),
        write_file(),
    )

    assert count_compactions(prompts) >= 2
    assert {count_skill_copies(prompt, TDD) for prompt in prompts[2:]} == {1}
    assert (session.project / "app.py").exists()


def test_restored_skill_is_stable_after_another_load(start_session, shared_harness):
    shared_harness.configure(SMALL_CONTEXT)
    session = start_session()
    create_file(session.project / "src/main.py", "")

    prompts = session.run_turn("Build", load_skill(TDD), *read_large_files(session.project, 8))
    prompts += session.run_turn("Next", load_skill("brainstorming"), write_file())

    start = max(i for i in range(1, len(prompts)) if count_compactions(prompts[i - 1 : i + 1]))
    assert start <= len(prompts) - 3
    assert_stable_prefix(prompts[start:])
    assert has_blocked_write(prompts[-1])


def test_state_survives_compaction_that_changes_session_id(start_session, shared_harness):
    shared_harness.configure(SMALL_CONTEXT | {"compression": {"protect_last_n": 4, "in_place": False}})
    session = start_session()

    prompts = session.run_turn("Build", load_skill(TDD), *read_large_files(session.project, 10), write_file())

    assert count_compactions(prompts) >= 2
    assert count_skill_copies(prompts[-1], TDD) == 1
    assert (session.project / "app.py").exists()


def test_subagent_inherits_edit_policy_without_skill_text(harness):
    first, second, third = (call_tool("delegate_task", goal=f"Write part {index}") for index in range(3))
    harness.subagent_replies.extend(
        [write_file("a.py"), Reply("Blocked."), write_file("b.py"), Reply("Blocked."), write_file("c.py")]
    )

    harness.run("-z", "Build", replies=[first, load_skill("brainstorming"), second, load_skill(TDD), third])

    children = [list(prompts) for child, prompts in groupby(harness.pop_prompts(), is_subagent) if child]
    assert [has_blocked_write(prompts[1]) for prompts in children] == [True, True, False]
    assert [path.name for path in harness.project.glob("*.py")] == ["c.py"]
    assert count_skill_copies(children[2][1], TDD) == 0
    assert ["Deliverable contract" in prompts[0].text for prompts in children] == [False, False, True]


def test_preloaded_skill_opens_gate_without_duplicating_bootstrap(harness):
    skills = "superpowers:using-superpowers,superpowers:systematic-debugging"

    harness.run("chat", "-Q", "-s", skills, "-q", "Build", replies=[write_file()])

    first = harness.pop_prompts()[0]
    assert (harness.project / "app.py").exists()
    assert (
        count_skill_copies(first, "using-superpowers")
        == count_skill_copies(first, "systematic-debugging")
        == 1
    )
    assert f"{harness.plugin}/skills/systematic-debugging/scripts/" in first.text
