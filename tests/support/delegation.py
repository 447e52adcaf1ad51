"""Configures real and scripted agents, runs jobs, and calls the MCP server as a client does."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from hermes_superpowers.agents.adapters.catalog import find_adapter
from hermes_superpowers.agents.drivers.process import fetch_choices
from hermes_superpowers.agents.jobs.runner import JobRunner
from hermes_superpowers.agents.jobs.task import TaskRequest, prepare_task
from hermes_superpowers.agents.settings import AgentsConfig
from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.files import write_atomic
from support.tools import SUPERPOWERS, find_tool


def build_scripted_entry(*flags, **settings):
    """Return the config entry of the agent in `acp_agent.py`."""
    command = [sys.executable, str(Path(__file__).with_name("acp_agent.py")), *flags]
    return {"command": command, "asks_first": True, **settings}


def build_claude_entry(server, **settings):
    """Return the config entry of the real Claude Code, with the scripted model `server`."""
    program = find_tool("agents/node_modules/@anthropic-ai/claude-code-*/claude")
    return {"command": [str(program)], "base_url": server.url, **settings}


def build_opencode_entry(server, **config):
    """Return the config entry of the real opencode, with the scripted model `server` and its own `config`."""
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": server.url, "apiKey": "dummy"}}
    config |= {"model": "lab/mock", "small_model": "lab/mock", "enabled_providers": ["lab"]}
    config["provider"] = {"lab": provider | {"models": {"mock": {}, "cheap": {}}}}
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")}
    program = find_tool("agents/node_modules/opencode-*-*/bin/opencode")
    return {"command": [str(program), "acp"], "env": {**env, "OPENCODE_CONFIG_CONTENT": json.dumps(config)}}


def set_up_codex(server, config="", package="@agentclientprotocol/codex-acp"):
    """Write Codex's config for the scripted model `server`, and return the config entry of `package`."""
    provider = f'name="lab"\nbase_url="{server.url}"\nwire_api="responses"\nrequires_openai_auth=true\n'
    text = f'model="gpt-5.4"\nmodel_provider="lab"\n{config}\n[analytics]\nenabled=false\n'
    write_atomic(Path.home() / ".codex/config.toml", f"{text}[model_providers.lab]\n{provider}")
    manifest = find_tool(f"agents/node_modules/{package}/package.json")
    script = manifest.parent / json.loads(manifest.read_text())["bin"]["codex-acp"]
    return {"command": ["node", str(script)], "env": {"OPENAI_API_KEY": "dummy"}}


def write_config(delegation=None, **agents):
    write_atomic(
        paths.get_config_path(), json.dumps({"agents": agents, "delegation": delegation}, default=str)
    )


def encode_steps(*steps):
    """Return the prompt that makes the scripted agent perform `steps`."""
    return json.dumps(steps, default=str)


def build_task(prompt, *, from_model=False, **request):
    hermes_directory = Path.cwd() if from_model else None
    return prepare_task(
        TaskRequest(prompt, **request), load_config(AgentsConfig), hermes_directory=hermes_directory
    )


def run_job(prompt, **request):
    """Run one job in a new runner, and return it."""

    async def main():
        async with JobRunner() as runner:
            return await runner.run_task(build_task(prompt, **request))

    return asyncio.run(main())


def get_choices(agent_name):
    return asyncio.run(fetch_choices(find_adapter(load_config(AgentsConfig), agent_name)))


def get_last_prompt(server):
    """Return the last prompt of the agent's conversation. A request for a title offers no tools."""
    return [request.prompt for request in server.received if request.prompt.tools][-1]


def list_processes_in(directory):
    """Return the live processes, other than this one, whose working directory is `directory`."""
    matches = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.cwd() == str(directory):
                matches.append(process)
    return matches


class McpTestClient:
    def __init__(self, session):
        self.session = session

    async def call_tool(self, name, **arguments):
        result = await self.session.call_tool(name, arguments)
        text = result.content[0].text
        return {"error": text} if result.is_error else json.loads(text)


@asynccontextmanager
async def open_mcp_client(cwd):
    """Start `superpowers mcp` in `cwd`, and yield a client of it."""
    server = StdioServerParameters(command=str(SUPERPOWERS), args=["mcp"], env=dict(os.environ), cwd=cwd)
    async with stdio_client(server, errlog=sys.__stderr__) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield McpTestClient(session)
