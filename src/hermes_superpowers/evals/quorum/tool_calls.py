"""quorum's view of a trial, which is only the main agent's tool calls, under Claude Code's tool names."""

from collections.abc import Iterable
from dataclasses import dataclass

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.evals.evidence.model import MAIN_AGENT, TrialStep
from hermes_superpowers.evals.quorum.javascript import parse_json

_HERMES_NAMES = {
    "Bash": "terminal bash shell exec run_command",
    "Read": "read_file view_file",
    "Write": "write_file create_file",
    "Edit": "patch str_replace_based_edit_tool str_replace edit_file replace_in_file",
    "Grep": "search_files grep ripgrep",
    "Glob": "glob find_files",
    "WebFetch": "web_extract web_fetch fetch_url",
    "WebSearch": "web_search search_web",
    "TodoWrite": "todo",
    "Agent": "delegate_task delegate spawn_agent invoke_agent",
    "Skill": "skill_view",
}
_QUORUM_NAMES = {name: tool for tool, names in _HERMES_NAMES.items() for name in names.split()}


@dataclass(frozen=True)
class QuorumCall:
    """A tool call as quorum normalizes it."""

    step_number: int
    tool: str
    arguments: JsonObject


def translate_call(step_number: int, name: str, arguments: JsonObject) -> QuorumCall:
    """Return the call of Hermes's tool `name` with `arguments`, under quorum's names."""
    tool = _QUORUM_NAMES.get(name, name)
    if tool == "Agent" and isinstance(arguments.get("goal"), str) and "prompt" not in arguments:
        arguments = arguments | {"prompt": arguments["goal"]}
        del arguments["goal"]
    if tool == "Skill" and isinstance(arguments.get("name"), str):
        arguments = arguments | {"skill": arguments["name"]}
    return QuorumCall(step_number, tool, arguments)


def list_main_calls(steps: Iterable[TrialStep]) -> list[QuorumCall]:
    """Return the main agent's calls in `steps`."""
    return [
        translate_call(step.number, call["function"]["name"], _parse_arguments(call["function"]["arguments"]))
        for step in steps
        if step.agent == MAIN_AGENT
        for call in step.tool_calls
    ]


def _parse_arguments(text: str) -> JsonObject:
    try:
        value = parse_json(text)
    except ValueError, RecursionError:
        value = None
    return value if isinstance(value, dict) else {"raw": text}


def build_trajectory(calls: list[QuorumCall]) -> JsonObject:
    """Return the ATIF document that a check's own command may read at $QUORUM_TRANSCRIPT_PATH."""
    steps = [
        {
            "step_id": number,
            "source": "agent",
            "message": "",
            "tool_calls": [
                {"tool_call_id": str(number), "function_name": call.tool, "arguments": call.arguments}
            ],
        }
        for number, call in enumerate(calls, 1)
    ]
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "hermes", "version": "unknown"}, "steps": steps}
