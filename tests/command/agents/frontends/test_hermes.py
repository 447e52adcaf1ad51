"""Real Hermes as the client of the MCP server."""

import json
import os
import sqlite3
from contextlib import closing

from hermes_superpowers.agents.frontends.hermes_session import find_caller_directory
from hermes_superpowers.agents.settings import AgentsConfig
from hermes_superpowers.connections.agents import build_mcp_change
from hermes_superpowers.core import processes
from hermes_superpowers.core.config import load_config
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.guest.offline_home import write_offline_home
from support.delegation import build_claude_entry, build_scripted_entry, write_config
from support.scripts import call_tool, reply_in_order
from support.tools import run_superpowers


def test_connect_names_shell_keys_and_raises_discovery_timeout(home, monkeypatch):
    write_config(codex=build_scripted_entry())
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    changes = build_mcp_change(home, load_config(AgentsConfig)).settings
    assert changes["mcp_servers.superpowers.env.OPENAI_API_KEY"] == "${OPENAI_API_KEY}"
    assert changes["mcp_discovery_timeout"] > 1.5


def test_caller_directory_is_that_of_session_with_pending_call(workspace, home):
    (home / ".hermes").mkdir()
    with closing(sqlite3.connect(home / ".hermes/state.db")) as database, database:
        database.execute("CREATE TABLE sessions (id, cwd, parent_session_id, ended_at)")
        database.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, tool_calls)")
        for name, prompt in (("shop", "Fix é"), ("blog", "Review"), ("answered", "Fix é")):
            call = {
                "function": {
                    "name": "mcp__superpowers__acp_send",
                    "arguments": json.dumps({"prompt": prompt}),
                }
            }
            database.execute("INSERT INTO sessions VALUES (?, ?, NULL, NULL)", (name, str(workspace / name)))
            database.execute(
                "INSERT INTO messages VALUES (NULL, ?, 'assistant', ?)", (name, json.dumps([call]))
            )
        database.execute("INSERT INTO messages VALUES (NULL, 'answered', 'assistant', NULL)")

    directories = [find_caller_directory("acp_send", prompt) for prompt in ("Fix é", "Review", "Other")]

    assert directories == [workspace / "shop", workspace / "blog", workspace]


def test_hermes_delegates_edit_to_claude_code(workspace, home, hermes, serve_model):
    worker = serve_model(
        reply_in_order(
            call_tool("Write", file_path=str(workspace / "hello.py"), content="hi"), Reply("Written.")
        )
    )
    write_config(
        claude=build_claude_entry(worker, api_key_env="ROUTER_KEY"),
        codex=build_scripted_entry(),
        opencode=build_scripted_entry(),
        custom=build_scripted_entry(),
    )

    def delegate_once(prompt):
        name, arguments = "mcp__superpowers__acp_send", {"prompt": "Write hello.py", "provider": "claude"}
        if prompt.results or not prompt.tools:
            return Reply("Delegated.")
        if name in prompt.tools:
            return call_tool(name, **arguments)
        return call_tool("tool_call", calls=[{"name": name, "arguments": arguments}])  # Hermes deferred it

    model = serve_model(delegate_once)
    # Under pytest, current Hermes requires a HERMES_HOME other than ~/.hermes.
    variables = write_offline_home(home / "assistant", model.url, {"mcp_discovery_timeout": 120})
    env = {**os.environ, **variables, "HOME": str(home)}
    config = home / "assistant/.hermes/config.yaml"
    original = config.read_text()
    (home / "assistant/.hermes/.env").write_text("ROUTER_KEY=dummy\nANTHROPIC_API_KEY=hermes-only\n")
    connected = run_superpowers("connect", "agents", env=env)
    assert connected.returncode == 0 and "timeout: 86520" in connected.stdout, connected.stderr
    assert "ANTHROPIC_API_KEY" not in config.read_text()

    processes.check_output(
        [hermes, "chat", "-Q", "-q", "Get hello.py written"], env=env, cwd=workspace, timeout=240
    )
    if config.with_name("gateway.pid").exists():  # the daemon of current Hermes keeps the MCP server running
        processes.run_process([hermes, "gateway", "stop", "--yes"], env=env, timeout=240)
    assert (workspace / "hello.py").read_text() == "hi"
    assert worker.received[0].headers["Authorization"] == "Bearer dummy"
    (result,) = model.received[-1].prompt.results
    assert all(word in result for word in ("completed", "hello.py", "Written."))

    our_tools = [
        tool for tool in model.received[0].body["tools"] if "superpowers" in tool["function"]["name"]
    ]
    are_deferred = "tool_call" in model.received[0].prompt.tools
    assert len(our_tools) == (0 if are_deferred else 4)
    assert len(json.dumps(our_tools)) < 900 * 3  # JSON has more than three characters per token
    run_superpowers("connect", "agents", "--undo", env=env)
    assert config.read_text() == original
