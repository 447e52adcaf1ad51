"""Real Hermes passes every argument that FakeHermes passes to the plugin's callbacks."""

import json

from support.plugin_harness import load_skill
from support.scripts import call_tool
from support.skill_files import create_file

IDS = {"session_id", "task_id"}
TOOL_CALL = {*IDS, "tool_name", "args", "tool_call_id"}
EXPECTED_ARGUMENTS = {
    "pre_llm_call": {*IDS, "user_message", "conversation_history", "is_first_turn", "platform"},
    "llm_execution": {*IDS, "request", "next_call", "platform", "base_url", "model"},
    "pre_tool_call": TOOL_CALL,
    "tool_execution": {*TOOL_CALL, "next_call"},
    "subagent_start": {"parent_session_id", "child_session_id"},
    "transform_llm_output": {"session_id", "response_text"},
    "on_session_end": {"session_id"},
}
PROBE = """import json

def register(ctx):
    for name in {names}:
        def record_arguments(name=name, **payload):
            with open({path!r}, "a") as file:
                print(json.dumps([name, list(payload)]), file=file)
            return payload["next_call"]() if "next_call" in payload else None

        (ctx.register_middleware if name.endswith("execution") else ctx.register_hook)(name, record_arguments)
"""


def test_callbacks_receive_expected_arguments(harness):
    log_path, probe = harness.home / "arguments.jsonl", harness.hermes_home / "plugins/probe"
    create_file(probe / "plugin.yaml", "name: probe\n")
    create_file(probe / "__init__.py", PROBE.format(names=list(EXPECTED_ARGUMENTS), path=str(log_path)))
    harness.configure({"plugins": {"enabled": ["superpowers", "probe"]}})

    harness.run("-z", "Go", replies=[load_skill("brainstorming"), call_tool("delegate_task", goal="Look")])

    calls = [json.loads(line) for line in log_path.read_text().splitlines()]
    assert {name for name, _ in calls} == EXPECTED_ARGUMENTS.keys()
    assert [
        (name, missing) for name, keys in calls if (missing := EXPECTED_ARGUMENTS[name] - set(keys))
    ] == []
