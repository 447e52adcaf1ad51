"""The half of benchmarks/bench_plugin.py that runs in Hermes's interpreter and uses its internals."""

import copy
import json
import sys
import time
from functools import partial

from figures import measure_median_ms
from hermes_cli import middleware, plugins

MESSAGE = "A line of an ordinary message or tool result, and so on. " * 7
TDD = "superpowers:test-driven-development"


def measure_startup():
    """Return the CPU time to import and register the plugin after the REPL's imports, and its text size."""
    import cli  # noqa: F401

    manager, elapsed_ms = plugins.PluginManager(), {}
    load_plugin = manager._load_plugin

    def time_load(manifest):
        started_at = time.thread_time()
        load_plugin(manifest)
        elapsed_ms[manifest.name] = (time.thread_time() - started_at) * 1000

    manager._load_plugin = time_load
    manager.discover_and_load()
    turn = {"session_id": "one", "user_message": "Hi", "conversation_history": [], "is_first_turn": True}
    [result] = manager.invoke_hook("pre_llm_call", platform="cli", model="any", **turn)
    return elapsed_ms["superpowers"], len(result["context"])


def build_request(api, message_count):
    """Return a request for `api` whose turns each have a user message, three tool calls and an answer."""
    call = {"role": "assistant", "content": MESSAGE}
    result = {"role": "tool", "content": MESSAGE}
    if api == "Messages":
        result = {"role": "user", "content": [{"type": "tool_result", "content": MESSAGE}]}
    elif api == "Responses":
        call, result = {"type": "function_call"}, {"type": "function_call_output", "output": MESSAGE}
    turn = [
        {"role": "user", "content": MESSAGE},
        *[call, result] * 3,
        {"role": "assistant", "content": MESSAGE},
    ]
    messages = json.loads(json.dumps(turn * (message_count // len(turn))))
    return {"input" if api == "Responses" else "messages": messages, "tools": [{"name": "skill_view"}]}


def measure_callbacks():
    """Return a (name, milliseconds, limit, baseline) row for each callback."""
    import model_tools

    rows = []
    ids = {"session_id": "one", "task_id": "one"}

    def send_request(request):
        return middleware.run_llm_execution_middleware(request, lambda sent: sent, platform="cli", **ids)

    def start_turn(messages, text="Hi"):
        turn = {"user_message": text, "conversation_history": messages, "platform": "cli"}
        return plugins.invoke_hook("pre_llm_call", **turn, **ids)

    def check_call(tool_name, **args):
        return plugins.invoke_hook(
            "pre_tool_call", tool_name=tool_name, args=args, tool_call_id="call", **ids
        )

    def add_row(name, action, at_most=None, baseline=None):
        rows.append((name, measure_median_ms(action, 21), at_most, baseline))

    for count in (200, 2000):
        for api in ("Chat Completions", "Messages", "Responses"):
            request = build_request(api, count)
            baseline = (
                "one deep copy, as `llm_request` makes",
                measure_median_ms(partial(copy.deepcopy, request)),
            )
            add_row(f"Request of {count:,} messages, {api}", partial(send_request, request), 1, baseline)
        add_row(f"Turn start, {count:,} messages", partial(start_turn, build_request("", count)["messages"]))
    add_row("Turn end", partial(plugins.invoke_hook, "on_session_end", **ids))
    add_row("/superpowers status", partial(start_turn, [], "/superpowers status"))

    send_request(build_request("", 8))
    test_command = "cd src && python -m pytest -q tests/test_app.py 2>&1 | tail -20"
    assert not check_call("terminal", command=test_command)
    add_row("Closed gate, read", partial(check_call, "read_file", path="app.py"), 1)
    add_row("Closed gate, test run", partial(check_call, "terminal", command=test_command), 1)
    add_row("Closed gate, document write", partial(check_call, "write_file", path="docs/notes.md"), 1)
    read = partial(
        middleware.run_tool_execution_middleware, "read_file", {"path": "a.py"}, lambda _: "{}", **ids
    )
    add_row("Tool middleware, read", read, 1)
    assert check_call("write_file", path="src/app.py")
    add_row("Blocked write", partial(check_call, "write_file", path="src/app.py"), 50)
    for label, size in (("100 KB", 100_000), ("1 MB", 1_000_000)):
        command = "cat > app.py <<'EOF'\n" + "print(12)\n" * (size // 10) + "EOF"
        add_row(f"Blocked command of {label}", partial(check_call, "terminal", command=command), 50)

    view_skill = partial(model_tools.handle_function_call, "skill_view", {"name": TDD}, **ids)
    add_row("skill_view, including Hermes", view_skill)
    add_row(
        "skills_list, including Hermes", partial(model_tools.handle_function_call, "skills_list", {}, **ids)
    )
    send_request({"messages": [{"role": "tool", "content": view_skill()}], "tools": [{"name": "skill_view"}]})
    assert not check_call("write_file", path="src/app.py")
    add_row("Open gate, source write", partial(check_call, "write_file", path="src/app.py"), 1)
    return rows


if __name__ == "__main__":
    print(json.dumps({"startup": measure_startup, "callbacks": measure_callbacks}[sys.argv[1]]()))
