"""The model gets exactly one whole bootstrap, however the history changes."""

import json
import threading

import pytest

from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.scripted import Reply
from support.plugin_harness import (
    BOOTSTRAP,
    SMALL_CONTEXT,
    TIMEOUT_SECONDS,
    assert_stable_prefix,
    count_bootstraps,
    count_compactions,
    exchange_json,
    is_subagent,
    load_skill,
    read_large_files,
    write_file,
)
from support.scripts import call_tool
from support.skill_files import create_file

PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
API_MODES = {
    "chat_completions": "/completions",
    "anthropic_messages": "/messages",
    "codex_responses": "/responses",
}


def has_one_bootstrap_each(prompts):
    return {count_bootstraps(prompt) for prompt in prompts} == {1}


def raise_error(_):
    raise GatewayError(400, "Bad request")


@pytest.mark.parametrize("api_mode", API_MODES)
def test_turns_share_one_bootstrap_and_stable_prefix(start_session, shared_harness, api_mode):
    session = start_session(
        api_mode=api_mode, model="claude-scripted"
    )  # the name turns on Hermes's cache markers

    prompts = (
        session.run_turn("One", load_skill("brainstorming"), call_tool("skills_list"))
        + session.run_turn("Two")
        + session.run_turn("Three")
    )

    assert shared_harness.received[-1].path.endswith(API_MODES[api_mode])
    assert len(prompts) == 5
    assert has_one_bootstrap_each(prompts)
    assert_stable_prefix(prompts)


@pytest.mark.parametrize("api_mode", API_MODES)
def test_bootstrap_is_added_to_image_message(start_session, shared_harness, api_mode):
    shared_harness.configure({"model": {"supports_vision": True}})
    session = start_session(api_mode=api_mode)
    parts = [{"type": "text", "text": "Build this"}, {"type": "image_url", "image_url": {"url": PIXEL}}]

    prompts = session.run_turn(parts, call_tool("skills_list")) + session.run_turn("Two")

    assert PIXEL.partition(",")[2] in json.dumps(shared_harness.received[-1].body)
    assert has_one_bootstrap_each(prompts)
    assert_stable_prefix(prompts)


@pytest.mark.parametrize("api_mode", API_MODES)
@pytest.mark.parametrize("earlier_turns", [0, 2])
def test_bootstrap_survives_repeated_compaction_within_turn(
    start_session, shared_harness, api_mode, earlier_turns
):
    shared_harness.configure(SMALL_CONTEXT)
    session = start_session(api_mode=api_mode)
    prompts = [prompt for turn in range(earlier_turns) for prompt in session.run_turn(f"Turn {turn}")]

    prompts += session.run_turn("Read them all", *read_large_files(session.project, 14)) + session.run_turn(
        "And now?"
    )

    assert count_compactions(prompts) >= 2
    assert has_one_bootstrap_each(prompts)
    summaries = [request.prompt for request in shared_harness.received if not request.prompt.tools]
    assert not any("<superpowers>" in prompt.text for prompt in summaries)


def test_low_context_limit_does_not_truncate_bootstrap(start_session, shared_harness):
    shared_harness.configure({"hooks": {"output_spill": {"max_chars": 500}}})
    session = start_session()

    prompts = session.run_turn("One") + session.run_turn("Two")

    assert has_one_bootstrap_each(prompts)
    assert "truncated" not in prompts[-1].list_texts("user")[0]
    assert_stable_prefix(prompts)


def test_session_without_skill_view_has_no_bootstrap(start_session):
    [prompt] = start_session(enabled_toolsets=["terminal", "file"]).run_turn("Hello")

    assert prompt.list_texts("user") == ["Hello"]


def test_background_review_has_same_prefix(start_session, shared_harness):
    shared_harness.configure({"skills": {"creation_nudge_interval": 2}})

    *turn, review = start_session().run_turn(
        "Hello", call_tool("skills_list"), load_skill("brainstorming"), Reply("Finished.")
    )

    assert len(turn) == 3
    assert has_one_bootstrap_each([*turn, review])
    assert_stable_prefix([*turn, review])


def test_bootstrap_survives_repl_interrupts_errors_and_history_commands(harness):
    harness.configure(
        {"compression": {"protect_last_n": 2}, "auxiliary": {"title_generation": {"enabled": True}}}
    )
    arrived, released = threading.Event(), threading.Event()

    def wait_for_release(_):
        arrived.set()
        released.wait(TIMEOUT_SECONDS)
        return Reply("Too late.")

    with harness.start_repl() as repl_session:
        harness.replies.append(wait_for_release)
        repl_session.repl.submit_message("Interrupted")
        assert arrived.wait(TIMEOUT_SECONDS)
        repl_session.repl.send_keys("C-c")
        repl_session.wait_until(lambda: True)
        released.set()
        assert has_one_bootstrap_each(repl_session.run_turn("After the interrupt"))

        repl_session.run_command("/new", "New session started")
        harness.replies.append(raise_error)
        repl_session.run_command("Refused", "Bad request")
        assert has_one_bootstrap_each(repl_session.run_turn("After the error"))

        repl_session.run_command("/reset", "New session started")
        assert has_one_bootstrap_each(repl_session.run_turn("Undone"))
        repl_session.run_command("/undo", "Undid")
        prompts = repl_session.run_turn("Retried") + repl_session.run_turn("/retry")
        repl_session.run_command("/branch", "Branched")
        prompts += repl_session.run_turn("On the branch")
        assert has_one_bootstrap_each(prompts)
        assert_stable_prefix(prompts)

        for _ in range(3):
            repl_session.run_turn("Read them", *read_large_files(harness.project, 4))
            repl_session.run_command("/compress", "Compressed")
            assert has_one_bootstrap_each(repl_session.run_turn("After compaction"))

        repl_session.run_command("/new", "New session started")
        prompts = repl_session.run_turn("Retried, then resumed") + repl_session.run_turn("/retry")
        session_id = repl_session.exit()

    harness.run("chat", "-Q", "-q", "Resumed", "--resume", session_id)
    assert has_one_bootstrap_each(prompts + harness.pop_prompts())
    side_calls = [request.prompt for request in harness.received if not request.prompt.tools]
    assert any("title" in prompt.text for prompt in side_calls)
    assert not any("<superpowers>" in prompt.text for prompt in side_calls)


def test_bootstrap_is_added_when_enabled_late_and_beside_other_plugin(harness):
    other = harness.hermes_home / "plugins/other"
    other.mkdir()
    (other / "plugin.yaml").write_text("name: other\n")
    (other / "__init__.py").write_text(
        "def register(ctx):\n    ctx.register_hook('pre_llm_call', lambda **_: 'x' * 6000)\n"
    )
    harness.configure({"plugins": {"enabled": []}})
    harness.run("chat", "-Q", "-q", "Before")
    assert count_bootstraps(harness.pop_prompts()[0]) == 0

    harness.configure({"plugins": {"enabled": ["superpowers", "other"]}})
    harness.run("chat", "-Q", "-c", "-q", "After")
    [late] = harness.pop_prompts()
    assert late.list_texts("user")[0] == f"Before\n\n{BOOTSTRAP}"

    harness.run("chat", "-Q", "-q", "A new session")
    harness.run("chat", "-Q", "-c", "-q", "Resumed")
    prompts = harness.pop_prompts()
    assert "x" * 6000 in prompts[0].text
    assert has_one_bootstrap_each([late, *prompts])
    assert_stable_prefix(prompts)


def test_subagent_has_no_bootstrap(harness):
    harness.subagent_replies.append(call_tool("skills_list"))

    harness.run("-z", "Delegate", replies=[call_tool("delegate_task", goal="Look around")])

    assert [(is_subagent(p), count_bootstraps(p)) for p in harness.pop_prompts()] == [
        (False, 1),
        (True, 0),
        (True, 0),
        (False, 1),
    ]


def test_cron_has_bootstrap_and_no_gate(harness):
    harness.run("cron", "create", "every 1h", "Check the build", "--name", "check")

    harness.run("cron", "run", "check", replies=[write_file(str(harness.project / "app.py"))])

    prompts = harness.pop_prompts()
    assert "Check the build" in prompts[0].text
    assert has_one_bootstrap_each(prompts)
    assert (harness.project / "app.py").exists()


def test_acp_runs_skill_command_and_shows_notice(harness, format_skill_command):
    def call_method(method, **params):
        message = exchange_json(editor, {"jsonrpc": "2.0", "id": method, "method": method, "params": params})
        while message.get("id") != method:
            updates.append(message)
            message = json.loads(editor.stdout.readline())
        return message["result"]

    updates = []
    create_file(harness.project / ".superpowers/settings.json", '{"verify": false}')

    with harness.start_process(harness.hermes, "acp") as editor:
        call_method("initialize", protocolVersion=1)
        session_id = call_method("session/new", cwd=str(harness.project), mcpServers=[])["sessionId"]
        harness.replies.extend([Reply("Hello."), call_tool("terminal", command="echo 1 > app.py")])
        for text in ("One", format_skill_command("test-driven-development") + " Two"):
            call_method("session/prompt", sessionId=session_id, prompt=[{"type": "text", "text": text}])

    prompts = harness.pop_prompts()
    assert json.dumps(updates).count("verify is ignored until") == 1
    assert len(prompts) == 3
    assert (harness.project / "app.py").exists()
    assert has_one_bootstrap_each(prompts)
    assert_stable_prefix(prompts)
