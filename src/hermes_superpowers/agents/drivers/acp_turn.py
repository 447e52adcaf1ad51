"""Handles the updates and permission requests that an ACP agent sends during one turn."""

import asyncio
import copy
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hermes_superpowers.agents.drivers.permissions import PermissionBroker
from hermes_superpowers.agents.drivers.recorder import TurnRecorder
from hermes_superpowers.agents.policy import WRITE_KINDS, Action
from hermes_superpowers.agents.usage import JobUsage
from hermes_superpowers.core.json_types import JsonObject

_SHELL_PROGRAM = re.compile(r"(/bin/|/usr/bin/|/usr/local/bin/|/opt/homebrew/bin/)?(ba|z)?sh")
_PATH_KEYS = frozenset({"path", "filepath", "notebookpath", "movepath", "cwd", "workdir"})


class AcpTurn:
    def __init__(self, recorder: TurnRecorder, broker: PermissionBroker) -> None:
        self.broker = broker
        self.violation: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Resolves to a description of the first action that was not requested and would have been denied."""
        self._recorder = recorder
        self._tool_calls: dict[str, JsonObject] = {}
        self._requested_call_ids: set[str] = set()

    def handle_update(self, update: JsonObject) -> None:
        """Record the `update` of a `session/update` notification."""
        match update["sessionUpdate"]:
            case "agent_message_chunk" | "agent_thought_chunk" as kind:
                text = update["content"].get("text", "")
                self._recorder.record_text(text, is_thinking=kind == "agent_thought_chunk")
            case "plan":
                self._recorder.record_plan(update["entries"])
            case "tool_call" | "tool_call_update":
                self._handle_tool_call(update)
            case "usage_update":
                self._recorder.record_usage(JobUsage(context_tokens=update["used"]))
                if (update.get("cost") or {}).get("currency") == "USD":
                    self._recorder.record_session_cost(float(update["cost"]["amount"]))

    async def choose_permission_option(self, request: JsonObject) -> str | None:
        """Return the id of the option that answers the permission `request`, or None to cancel it."""
        try:
            call_id, action = self._merge_tool_call(request["toolCall"])
            options = {option["kind"]: option["optionId"] for option in reversed(request["options"])}
        except KeyError, TypeError, AttributeError:
            self._recorder.record_denial("", Action("other", "A permission request"), "it is malformed")
            return None
        self._requested_call_ids.add(call_id)
        # Codex classifies `ls | xargs rm` as a search, and runs it outside its sandbox once it is approved.
        if action.command and action.kind not in WRITE_KINDS:
            action = Action("execute", action.command, action.paths, action.command)
        if await self.broker.review_action(call_id, action):
            return options.get("reject_once")
        # `allow_always` would let later actions run without a request, and some agents store it permanently.
        if "allow_once" not in options:
            self._recorder.record_denial(call_id, action, "the agent offered no `allow_once` option")
        return options.get("allow_once")

    def _merge_tool_call(self, update: JsonObject) -> tuple[str, Action]:
        """Apply `update`, which has only the fields that changed, and return the call's id and action."""
        call = self._tool_calls.setdefault(update["toolCallId"], {})
        call |= {key: value for key, value in update.items() if value}
        return update["toolCallId"], _build_action(call)

    def _handle_tool_call(self, update: JsonObject) -> None:
        call_id, action = self._merge_tool_call(update)
        is_completed = update.get("status") == "completed"
        # opencode replaces the title of a completed call with its outcome, which is less informative.
        if is_completed and (recorded_call := self._recorder.get_tool_call(call_id)):
            action = copy.replace(action, title=recorded_call.action.title)
        self._recorder.record_tool_call(call_id, action, update.get("status"))
        if not is_completed:
            return
        arguments = self._tool_calls.pop(call_id).get("rawInput")
        if isinstance(arguments, dict) and "todos" in arguments:  # opencode's plan
            self._recorder.record_plan(arguments["todos"])
        if call_id in self._requested_call_ids or not self._is_checkable(action) or self.violation.done():
            return
        if reason := self.broker.launch.policy.get_denial_reason(action):
            label = self._recorder.format_label(action.title)
            self.violation.set_result(f"the agent acted without asking ({label}: {reason})")

    def _is_checkable(self, action: Action) -> bool:
        """Return True if the report of a completed `action` has enough detail to prove a violation."""
        launch = self.broker.launch
        if action.kind == "execute":
            return not launch.adapter.has_sandbox and bool(action.command or not launch.policy.commands)
        return action.kind in WRITE_KINDS and bool(action.paths or launch.policy.access == "read")


def _build_action(call: JsonObject) -> Action:
    arguments = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}
    command = _unwrap_shell_command(arguments.get("command") or arguments.get("cmd") or "")
    paths = tuple(dict.fromkeys(_find_paths([call.get("locations"), call.get("content"), arguments])))
    title = call.get("title") or call.get("kind", "tool")
    if paths and not command and "/" not in title:
        title += f" {paths[0]}"
    return Action(call.get("kind", "other"), title, paths, command)


def _unwrap_shell_command(command: Any) -> str:
    """Return `command`, a list of words or a line, as a line. For `bash -c SCRIPT` return the script."""
    line = shlex.join(command) if isinstance(command, list) else str(command)
    # The outer shell would expand these in double quotes, and shlex does not.
    if isinstance(command, list) or not re.search(r"[$`\n\r]", line):
        with suppress(ValueError):
            lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
            lexer.whitespace_split, lexer.commenters = True, ""
            program, flag, script = lexer
            if _SHELL_PROGRAM.fullmatch(program) and flag in ("-c", "-lc"):
                return script
    return line


def _find_paths(value: Any) -> Iterator[str]:
    """Yield every path in a tool call. `locations` alone can omit the destination of a move."""
    if isinstance(value, list):
        for item in value:
            yield from _find_paths(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and key.lower().replace("_", "") in _PATH_KEYS:
                yield item
            else:
                yield from _find_paths(item)
