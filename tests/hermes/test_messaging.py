"""Commands, modes and the gate through Hermes's real messaging gateway."""

import json
import os
import subprocess

import pytest

from hermes_superpowers.core import processes
from support.plugin import ROOT
from support.plugin_harness import (
    BLOCKED_PREFIX,
    PluginHarness,
    count_bootstraps,
    count_skill_copies,
    has_blocked_write,
    load_skill,
    write_file,
)
from support.scripts import call_tool
from support.skill_files import create_file

ADMINS = "ann,bob,cy,di,ed,flo,gus"
USERS = f"{ADMINS},guest"
CONFIG = {
    "plugins": {"enabled": ["superpowers", "testchat"]},
    "platforms": {"testchat": {"enabled": True, "extra": {"allow_admin_from": ADMINS.split(",")}}},
}


@pytest.fixture(scope="module")
def gateway(hermes, tmp_path_factory):
    with PluginHarness(hermes, tmp_path_factory.mktemp("gateway")) as harness:
        platform = harness.hermes_home / "plugins/testchat"
        create_file(platform / "plugin.yaml", "name: testchat\nkind: platform\n")
        create_file(platform / "__init__.py", (ROOT / "tests/support/chat_platform.py").read_text())
        harness.configure(CONFIG)
        reader, writer = os.pipe()
        env = {**harness.env, "TESTCHAT_USERS": USERS, "TESTCHAT_RESPONSES": str(writer)}
        options = {
            "cwd": harness.user_home,
            "env": env,
            "stdin": subprocess.PIPE,
            "text": True,
            "pass_fds": [writer],
        }
        with (
            processes.start_process([hermes, "gateway", "run"], **options) as process,
            os.fdopen(reader) as responses,
        ):
            os.close(writer)

            def send_message(user, text, *replies):
                harness.replies.extend(replies)
                print(json.dumps([user, text]), file=process.stdin, flush=True)
                return "\n".join(json.loads(responses.readline())), harness.pop_prompts()

            yield harness, send_message


def test_mode_is_scoped_to_one_conversation(gateway):
    harness, send_message = gateway
    app = str(harness.create_project() / "app.py")

    assert send_message("ann", "/superpowers off") == ("Superpowers mode for this conversation: off.", [])
    output, prompts = send_message("bob", "Write it", write_file(app))
    assert (count_bootstraps(prompts[0]), has_blocked_write(prompts[1])) == (1, True)
    assert BLOCKED_PREFIX not in output
    _, prompts = send_message("ann", "Write it", write_file(app))
    assert (count_bootstraps(prompts[0]), has_blocked_write(prompts[1])) == (0, False)

    assert "Blocked writes: 1" in send_message("bob", "/superpowers")[0]
    assert "Mode: off (this conversation)" in send_message("ann", "/superpowers@bot status")[0]
    send_message("ann", "/new")
    assert "Mode: enforce (default)" in send_message("ann", "/superpowers status")[0]


def test_skill_command_opens_gate_only_for_sender_and_branch(gateway):
    harness, send_message = gateway
    app = str(harness.create_project() / "app.py")

    _, prompts = send_message("cy", "/superpowers:test-driven-development add a parser", write_file(app))
    assert count_skill_copies(prompts[0], "test-driven-development") == 1
    assert "add a parser" in prompts[0].list_texts("user")[0]
    assert not has_blocked_write(prompts[1])
    assert has_blocked_write(send_message("di", "Me too", write_file(app))[1][1])

    send_message("cy", "/superpowers advise")
    send_message("cy", "/branch")
    status = send_message("cy", "/superpowers status")[0]
    assert "advise (this conversation)" in status
    assert "Active skill: superpowers:test-driven-development" in status

    assert (
        count_skill_copies(send_message("di", "/superpowers brainstorming a game")[1][0], "brainstorming")
        == 1
    )
    assert (
        "Unknown command or skill 'enfroce'. Use one of: status, report"
        in send_message("di", "/superpowers enfroce")[0]
    )


def test_unauthorized_sender_cannot_change_mode(gateway):
    harness, send_message = gateway
    before = sorted(harness.hermes_home.glob("plugin-data/superpowers/conversations/*"))

    for text in ("/superpowers off", "/superpowers:brainstorming hello"):
        output, prompts = send_message("unknown-user", text)
        assert "Superpowers" not in output
        assert prompts == []

    assert sorted(harness.hermes_home.glob("plugin-data/superpowers/conversations/*")) == before


def test_message_cannot_replace_admin_only_command(gateway):
    harness, send_message = gateway

    assert "admin-only" in send_message("guest", "/superpowers off")[0]
    _, prompts = send_message(
        "guest", "[/superpowers off]", write_file(str(harness.create_project() / "app.py"))
    )

    assert "Nothing was changed" in prompts[0].list_texts("user")[0]
    assert (count_bootstraps(prompts[0]), has_blocked_write(prompts[1])) == (1, True)


def test_project_is_found_after_terminal_changes_directory(gateway):
    harness, send_message = gateway
    project = harness.create_project()

    assert not has_blocked_write(
        send_message("ed", "A script", call_tool("terminal", command="echo 1 > tidy.py"))[1][1]
    )
    assert (harness.user_home / "tidy.py").exists()
    enter = call_tool("terminal", command=f"cd '{project}'")
    assert has_blocked_write(
        send_message("ed", "Now there", enter, call_tool("terminal", command="echo 1 > app.py"))[1][2]
    )

    create_file(project / ".superpowers/settings.json", '{"mode": "advise"}')
    assert not has_blocked_write(
        send_message("ed", "Again", call_tool("terminal", command="echo 1 > app.py"))[1][1]
    )
    assert "Mode: advise (this project)" in send_message("ed", "/superpowers status")[0]


def test_platform_mode_applies(gateway):
    harness, send_message = gateway
    harness.configure(CONFIG, platforms={"testchat": "manual"})

    _, prompts = send_message("flo", "Hello", load_skill("brainstorming"))

    harness.configure(CONFIG)
    assert count_bootstraps(prompts[0]) == 0
    assert count_skill_copies(prompts[1], "brainstorming") == 1


def test_untrusted_project_that_lowers_mode_is_reported_in_chat(gateway):
    harness, send_message = gateway
    project = harness.create_project()
    create_file(project / ".superpowers/settings.json", '{"mode": "off"}')
    send_message("gus", "Go there", call_tool("terminal", command=f"cd '{project}'"))

    outputs = [send_message("gus", text)[0] for text in ("Hello", "Again")]

    assert [output.count("lowers the mode from enforce to off") for output in outputs] == [1, 0]
