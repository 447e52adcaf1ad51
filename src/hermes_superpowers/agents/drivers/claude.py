"""The driver for headless Claude Code, over its stream-json protocol."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from hermes_superpowers.agents.adapters.base import LaunchOptions, ProcessSpec
from hermes_superpowers.agents.adapters.claude import TOOL_KINDS
from hermes_superpowers.agents.drivers.base import END_TURN, AgentChoices, AgentError, PromptImage
from hermes_superpowers.agents.drivers.permissions import PermissionBroker
from hermes_superpowers.agents.drivers.recorder import TurnRecorder
from hermes_superpowers.agents.policy import Action
from hermes_superpowers.agents.usage import JobUsage
from hermes_superpowers.claude_code.client import ClaudeCodeClient, get_result_error
from hermes_superpowers.claude_code.protocol import build_control_request
from hermes_superpowers.core.async_processes import ChildProcess
from hermes_superpowers.core.json_types import JsonObject

_LIMIT_STOP_REASONS = frozendict(
    {"error_max_budget_usd": "the cost limit was reached", "error_max_turns": "max_turn_requests"}
)


class ClaudeDriver:
    """Implements AgentDriver. The launch options reach Claude Code as flags, through its adapter."""

    _client: ClaudeCodeClient

    def __init__(self, launch: LaunchOptions, native_id: str | None) -> None:
        self.native_id = native_id

    async def open_session(
        self, child: ChildProcess, spec: ProcessSpec, stack: AsyncExitStack
    ) -> AgentChoices:
        self._client = ClaudeCodeClient(child)
        handshake = await self._client.initialize()
        return AgentChoices(
            modes=[agent["name"] for agent in handshake.get("agents", [])],
            models=[model["value"] for model in handshake.get("models", [])],
        )

    async def run_turn(
        self,
        texts: Sequence[str],
        images: Sequence[PromptImage],
        recorder: TurnRecorder,
        broker: PermissionBroker,
    ) -> str:
        sources = [
            {"type": "base64", "media_type": image.media_type, "data": image.base64_data} for image in images
        ]
        blocks: list[JsonObject] = [{"type": "image", "source": source} for source in sources]
        await self._client.send_user_message(blocks + [{"type": "text", "text": text} for text in texts])
        while (frame := await self._client.read_frame())["type"] != "result":
            if frame["type"] == "control_request":
                await self._client.write_frame(await _build_control_response(frame, broker))
            elif frame["type"] in ("assistant", "user") and not frame.get("error"):
                _record_message(frame, recorder)
            elif frame.get("subtype") == "api_retry":
                recorder.record_retry(f"{frame.get('error_status') or 'no response'} ({frame.get('error')})")
            elif frame.get("subtype") == "init":
                self.native_id = frame["session_id"]
                recorder.record_selection(model=frame.get("model"))
        _record_result(frame, recorder)
        return _get_stop_reason(frame)

    async def interrupt_turn(self) -> None:
        await self._client.write_frame(build_control_request("interrupt"))


def _build_action(tool_name: str, arguments: JsonObject) -> Action:
    paths = tuple(str(arguments[key]) for key in ("file_path", "notebook_path", "path") if key in arguments)
    command = str(arguments.get("command", ""))
    subject = command or " ".join(paths) or arguments.get("pattern") or arguments.get("url") or ""
    if tool_name == "Glob":  # the pattern can be absolute or contain `..`
        paths += (str(Path(*paths, str(arguments.get("pattern", "")))),)
    return Action(TOOL_KINDS.get(tool_name, "other"), f"{tool_name} {subject}", paths, command)


async def _build_control_response(frame: JsonObject, broker: PermissionBroker) -> JsonObject:
    request = frame["request"]
    response: JsonObject = {"subtype": "error", "error": "not supported"}
    if request["subtype"] == "can_use_tool":
        action = _build_action(request["tool_name"], request["input"])
        # The user's own `ask` rule marks a file that a person must approve, and none is present.
        if action.kind == "read" and request.get("decision_reason_rule_source") not in (None, "flagSettings"):
            action = Action("other", action.title, action.paths)
        reason = await broker.review_action(request["tool_use_id"], action)
        allow = {"behavior": "allow", "updatedInput": request["input"]}
        deny = {"behavior": "deny", "message": f"Denied: {reason}. Do not try another way."}
        response = {"subtype": "success", "response": deny if reason else allow}
    return {"type": "control_response", "response": response | {"request_id": frame["request_id"]}}


def _record_message(frame: JsonObject, recorder: TurnRecorder) -> None:
    blocks = frame["message"]["content"]
    is_main_agent = frame["type"] == "assistant" and not frame.get("parent_tool_use_id")
    if frame["type"] == "assistant":
        recorder.record_model_response()
    for block in blocks if isinstance(blocks, list) else []:
        if is_main_agent and block["type"] in ("text", "thinking"):
            recorder.record_text(block[block["type"]] + "\n", is_thinking=block["type"] == "thinking")
        elif block["type"] == "tool_use":
            recorder.record_tool_call(
                block["id"], _build_action(block["name"], block["input"]), "in_progress"
            )
        elif block["type"] == "tool_result" and (call := recorder.get_tool_call(block["tool_use_id"])):
            status = "failed" if block.get("is_error") else "completed"
            recorder.record_tool_call(block["tool_use_id"], call.action, status)
    if isinstance(tool_result := frame.get("tool_use_result"), dict) and "newTodos" in tool_result:
        recorder.record_plan(tool_result["newTodos"])


def _record_result(result: JsonObject, recorder: TurnRecorder) -> None:
    usage = result.get("usage") or {}
    recorder.record_usage(
        JobUsage(
            input_tokens=usage.get("input_tokens", 0),
            output_tokens=usage.get("output_tokens", 0),
            cache_read_tokens=usage.get("cache_read_input_tokens", 0),
            cache_write_tokens=usage.get("cache_creation_input_tokens", 0),
        )
    )
    # For a model that it does not know, Claude Code reports a guessed price.
    if all("claude" in model for model in result.get("modelUsage", {})):
        recorder.record_session_cost(result.get("total_cost_usd"))
    for denial in result.get("permission_denials", []):
        call = recorder.get_tool_call(denial["tool_use_id"])
        if not call or call.status != "denied":
            action = _build_action(denial["tool_name"], denial["tool_input"])
            recorder.record_denial(denial["tool_use_id"], action, "denied by Claude Code's own settings")


def _get_stop_reason(result: JsonObject) -> str:
    if result["subtype"] in _LIMIT_STOP_REASONS:
        return _LIMIT_STOP_REASONS[result["subtype"]]
    if result.get("stop_reason") in ("max_tokens", "refusal"):
        return str(result["stop_reason"])
    if result.get("is_error") or result["subtype"] != "success":  # an API error has the subtype `success`
        raise AgentError(get_result_error(result))
    return END_TURN
