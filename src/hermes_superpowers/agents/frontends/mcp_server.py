"""The MCP tools that Hermes calls. Their schemas are part of every model request, so they are kept short."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import Field, ValidationError

from hermes_superpowers.agents.adapters.catalog import find_adapter, list_installed_names
from hermes_superpowers.agents.drivers.process import fetch_choices
from hermes_superpowers.agents.frontends.hermes_session import find_caller_directory
from hermes_superpowers.agents.jobs import records
from hermes_superpowers.agents.jobs.background import start_background_job
from hermes_superpowers.agents.jobs.records import Job
from hermes_superpowers.agents.jobs.runner import JobRunner, cancel_job, wait_for_job
from hermes_superpowers.agents.jobs.task import TaskRequest, list_allowed_roots, prepare_task
from hermes_superpowers.agents.policy import ACCESS_LEVELS, Access, exceeds_access, is_inside
from hermes_superpowers.agents.settings import AgentsConfig
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.core.yaml_loader import StrictModel

MAX_LISTED_RECORDS = 20
MAX_LISTED_MODELS = 60
PROGRESS_BYTES = 1000


class _AgentArguments(StrictModel):
    agent_name: str | None = Field(None, alias="provider")


class _SendArguments(_AgentArguments):
    """The fields of TaskRequest under their public names, and `background`."""

    prompt: str
    cwd: str | None = None
    access: Access | None = None
    model: str | None = None
    mode: str | None = Field(None, alias="agent")
    session_id: str | None = None
    timeout_seconds: float | None = Field(None, alias="timeout")
    image_paths: tuple[str, ...] = Field((), alias="images")
    max_usd: float | None = None
    should_initialize: bool = Field(False, alias="init")
    background: bool = False


class _JobsArguments(StrictModel):
    action: Literal["list", "check", "wait", "cancel"] | None = None
    job_id: str | None = None
    timeout_seconds: float = Field(300, alias="timeout")


def _build_parameter(json_type: str, description: str = "", **keywords: Any) -> JsonObject:
    return {"type": json_type, **({"description": description} if description else {}), **keywords}


def _build_tool(
    name: str, description: str, required: Iterable[str] = (), **parameters: JsonObject
) -> types.Tool:
    schema = {"type": "object", "properties": parameters} | ({"required": list(required)} if required else {})
    return types.Tool(name=name, description=description, input_schema=schema)


def build_tools(config: AgentsConfig) -> list[types.Tool]:
    """Return the tool schemas, which offer only the installed agents and the permitted access levels."""
    names = list_installed_names(config)
    levels = [level for level in ACCESS_LEVELS if not exceeds_access(level, config.delegation.max_access)]
    string = _build_parameter("string")
    return [
        _build_tool(
            "acp_send",
            "Hand a coding task to another agent, which sees only your prompt and the workspace. "
            "Only status `completed` is success.",
            ["prompt"],
            prompt=string,
            provider=string | ({"enum": names} if names else {"description": "none is installed"}),
            cwd=_build_parameter("string", "Workspace path"),
            access=_build_parameter("string", "Use read for reviews", enum=levels),
            model=_build_parameter("string", "claude: haiku, sonnet or opus"),
            agent=_build_parameter("string", "A mode from acp_agents"),
            session_id=_build_parameter("string", "Continue this session, or `last`"),
            timeout=_build_parameter("number", "Seconds"),
            background=_build_parameter("boolean", "Return a job_id at once"),
            images=_build_parameter("array", "Paths", items=string),
            max_usd=_build_parameter("number", "Cost limit, claude only"),
            init=_build_parameter("boolean", "Set up git and an instructions file, if the user asks"),
        ),
        _build_tool(
            "acp_jobs",
            "List, check, wait for or cancel delegated jobs.",
            action=_build_parameter("string", enum=["list", "check", "wait", "cancel"]),
            job_id=string,
            timeout=_build_parameter("number", "Seconds to wait"),
        ),
        _build_tool(
            "acp_agents", "List agents and limits, or one provider's modes and models.", provider=string
        ),
        _build_tool("acp_sessions", "List sessions that acp_send can continue.", provider=string),
    ]


class McpHandlers:
    """Handles MCP requests. The config is read for each one, so that a changed limit applies at once."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner = runner

    async def list_tools(self, *_: Any) -> types.ListToolsResult:
        try:
            config = load_config(AgentsConfig)
        except UserError:  # each call then reports the error, which is more useful than having no tools
            config = AgentsConfig()
        return types.ListToolsResult(tools=build_tools(config))

    async def call_tool(self, _: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        handlers = {
            "acp_send": self._send_task,
            "acp_jobs": _manage_jobs,
            "acp_agents": _describe_agents,
            "acp_sessions": _list_sessions,
        }
        # Models fill the parameters that they do not use with empty values.
        arguments = {key: value for key, value in (call.arguments or {}).items() if value not in (None, "")}
        try:
            if call.name not in handlers:
                raise UserError(format_unknown_name_error("tool", call.name, handlers))
            hermes_directory = find_caller_directory(call.name, str(arguments.get("prompt", "")))
            result = await handlers[call.name](arguments, load_config(AgentsConfig), hermes_directory)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
            return _build_result("; ".join(problems), is_error=True)
        except (UserError, OSError) as error:
            return _build_result(str(error), is_error=True)
        # A failed job is not a tool error, because after three of those Hermes stops calling the server.
        return _build_result(json.dumps(result, ensure_ascii=False, separators=(",", ":")))

    async def _send_task(
        self, arguments: JsonObject, config: AgentsConfig, hermes_directory: Path
    ) -> JsonObject:
        parsed = _SendArguments.model_validate(arguments)
        request = TaskRequest(**parsed.model_dump(exclude={"background"}))
        task = prepare_task(request, config, hermes_directory=hermes_directory)
        if parsed.background:
            await self._runner.pool.close_session(task.session.session_id)
            return start_background_job(task).to_list_entry()
        return (await self._runner.run_task(task)).to_summary()


def _build_result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)


async def _describe_agents(arguments: JsonObject, config: AgentsConfig, hermes_directory: Path) -> JsonObject:
    limits, name = config.delegation, _AgentArguments.model_validate(arguments).agent_name
    adapter = find_adapter(config, name)
    if not name:
        return {
            "providers": list_installed_names(config),
            "default": adapter.name,
            "max_access": limits.max_access,
            "roots": list(map(str, list_allowed_roots(limits, hermes_directory))),
            "commands": [*limits.read_commands, *limits.commands],
        }
    choices = await fetch_choices(adapter)
    if (omitted_count := len(choices.models) - MAX_LISTED_MODELS) > 0:
        choices.models[MAX_LISTED_MODELS:] = [
            f"({omitted_count} more: superpowers agents list {adapter.name})"
        ]
    return {"provider": adapter.name, **asdict(choices)}


async def _list_sessions(arguments: JsonObject, config: AgentsConfig, hermes_directory: Path) -> JsonObject:
    roots = list_allowed_roots(config.delegation, hermes_directory)
    name = _AgentArguments.model_validate(arguments).agent_name
    name = name and find_adapter(config, name).name
    sessions = (
        session
        for session in records.iter_sessions()
        if is_inside(session.cwd, roots) and name in (None, session.provider)
    )
    return {"sessions": [session.to_summary() for session in islice(sessions, MAX_LISTED_RECORDS)]}


async def _manage_jobs(arguments: JsonObject, config: AgentsConfig, hermes_directory: Path) -> JsonObject:
    parsed, roots = (
        _JobsArguments.model_validate(arguments),
        list_allowed_roots(config.delegation, hermes_directory),
    )
    if parsed.action == "list" or not (parsed.action or parsed.job_id):
        jobs = (job for job in records.iter_jobs() if is_inside(job.cwd, roots))
        return {"jobs": [job.to_list_entry() for job in islice(jobs, MAX_LISTED_RECORDS)]}
    if not parsed.job_id:
        raise UserError(f"`{parsed.action}` needs a job_id. `list` shows them.")
    job = records.load_job(parsed.job_id)
    if not is_inside(job.cwd, roots):
        raise UserError(f"{job.job_id} is outside the allowed roots.")
    if parsed.action == "cancel":
        job = await cancel_job(job.job_id)
    elif parsed.action == "wait":
        job = await wait_for_job(job.job_id, min(parsed.timeout_seconds, config.delegation.max_timeout))
    return job.to_summary() | ({"progress": _read_log_tail(job)} if job.status == "running" else {})


def _read_log_tail(job: Job) -> str:
    with job.log_path.open("rb") as log:
        log.seek(max(0, job.log_path.stat().st_size - PROGRESS_BYTES))
        return log.read(PROGRESS_BYTES).decode(errors="ignore")


async def _serve_stdio() -> None:
    async with JobRunner() as runner, stdio_server() as (read_stream, write_stream):
        handlers = McpHandlers(runner)
        server = Server("superpowers", on_list_tools=handlers.list_tools, on_call_tool=handlers.call_tool)
        await server.run(read_stream, write_stream, server.create_initialization_options())


def run_server() -> None:
    """Serve the tools on stdin and stdout until the client disconnects."""
    asyncio.run(_serve_stdio())
