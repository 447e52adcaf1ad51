"""The real Claude Code, pointed at a scripted server."""

import asyncio
import json
from itertools import pairwise

import psutil

from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.backends.claude.backend import ClaudeBackend
from hermes_superpowers.gateway.claude_config import ClaudeUpstream
from support.model_server import build_message_events
from support.tools import find_tool

MODEL = "claude-sonnet-5-6"
USAGE = {"input_tokens": 100, "output_tokens": 10}
THINKING_BLOCK = {"type": "thinking", "thinking": "Let me look.", "signature": "signed"}
TOOLS = [{"type": "function", "function": {"name": "read_file", "description": "Reads.", "parameters": {}}}]


def find_claude_program():
    return str(find_tool("agents/node_modules/@anthropic-ai/claude-code-*/claude"))


def build_upstream(server, key="dummy", **settings):
    env = {"ANTHROPIC_BASE_URL": server.origin} | ({"ANTHROPIC_API_KEY": key} if key else {})
    return ClaudeUpstream(**{"command": find_claude_program(), "env": env} | settings)


def log_in(home, plan="pro"):
    """Write a dummy subscription login into `home`. Only the scripted server receives it."""
    login = {"accessToken": "dummy", "expiresAt": 4e12, "scopes": ["user:inference", "user:profile"]}
    account = {"emailAddress": "me@example.com", "accountUuid": "a", "organizationUuid": "o"}
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/.credentials.json").write_text(
        json.dumps({"claudeAiOauth": login | {"subscriptionType": plan}})
    )
    (home / ".claude.json").write_text(json.dumps({"oauthAccount": account}))


def build_user_message(content):
    return {"role": "user", "content": content}


def build_text(text):
    return {"type": "text", "text": text}


def build_tool_use(call_id, name="read_file", **arguments):
    return {"type": "tool_use", "id": call_id, "name": f"mcp__hermes__{name}", "input": arguments}


def build_events(*blocks, stop="end_turn", usage=USAGE):
    return build_message_events(MODEL, blocks, stop, usage)


def build_request(*messages, **fields):
    return {
        "model": MODEL,
        "messages": list(messages or [build_user_message("Hello")]),
        "stream": True,
    } | fields


async def collect_completion(backend, body):
    data = b"".join([part async for part in backend.complete(body)])
    return chat.decode_completion(data, stream=body["stream"])


def request_completion(settings, *messages, **fields):
    return asyncio.run(collect_completion(ClaudeBackend(settings), build_request(*messages, **fields)))


def remove_cache_marks(turns):
    return [
        turn | {"content": [{k: v for k, v in b.items() if k != "cache_control"} for b in turn["content"]]}
        for turn in turns
    ]


def assert_stable_prefix(bodies):
    """Assert that each request repeats the previous one exactly, with a cache mark where that one ended."""
    for before, after in pairwise(bodies):
        count = len(before["messages"])
        assert json.dumps(
            [before["tools"], before["system"], remove_cache_marks(before["messages"])]
        ) == json.dumps([after["tools"], after["system"], remove_cache_marks(after["messages"][:count])])
        assert "cache_control" in after["messages"][count - 1]["content"][-1]
    for body in bodies:
        assert body["messages"][-1]["content"][-1]["cache_control"] == {"type": "ephemeral", "ttl": "1h"}
        assert json.dumps(body).count('"cache_control"') <= 4  # the API's limit


def list_home_processes(home):
    """Return the processes that were started with `home` as their HOME."""
    return [
        process
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get("HOME") == str(home)
    ]
