"""Applies the gate to tool calls: blocks writes, asks for design approval, and annotates results."""

import time
from threading import Lock
from typing import Any, NamedTuple

from ..files import JsonObject
from ..gate import messages, policy
from ..gate.state import DesignStatus, SourceWrite, WriteDecision
from ..settings import Mode
from ..state.registry import ConversationRegistry, ConversationView
from ..subagents.briefs import DELEGATE_TOOL, starts_subagents
from . import hermes_api
from .approval import request_design_approval
from .notifier import Notifier
from .registrar import NextCall, Registrar
from .tool_results import add_note, format_error, has_note, is_error
from .workspace import get_workspace_context
from .write_notes import WriteNotes


class GatedCall(NamedTuple):
    """A tool call and the state of its conversation."""

    tool_name: str
    args: JsonObject
    id: str
    """Empty for a call from `execute_code`."""
    task_id: str
    view: ConversationView


class GateHooks:
    """Hermes 0.19.0 runs `pre_tool_call` before the middleware, and newer versions run it inside."""

    def __init__(self, conversations: ConversationRegistry, notes: WriteNotes, notifier: Notifier) -> None:
        self._conversations = conversations
        self._notes = notes
        self._notifier = notifier
        self._approval_locks: dict[str, Lock] = {}

    def register(self, registrar: Registrar) -> None:
        """Register the callbacks with `registrar`."""
        registrar.add_hook("pre_tool_call", self._check_call)
        registrar.add_middleware("tool_execution", self._execute_call)

    def _parse_call(
        self,
        tool_name: str,
        args: JsonObject,
        tool_call_id: str = "",
        session_id: str = "",
        task_id: str = "",
        **_: Any,
    ) -> GatedCall | None:
        if hermes_api.is_background_review():
            return None
        view = self._conversations.get_view(session_id, task_id)
        return (
            None if view.scope.mode is Mode.OFF else GatedCall(tool_name, args, tool_call_id, task_id, view)
        )

    def _check_call(self, **payload: Any) -> JsonObject | None:
        call = self._parse_call(**payload)
        write = _predict_write(call) if call else None
        error = self._check_write(call, write) if call and write else None
        return {"action": "block", "message": error} if error else None

    def _check_write(self, call: GatedCall, write: SourceWrite) -> str | None:
        """Return the tool error if the gate blocks `write`."""
        view, now = call.view, time.time()
        with self._conversations.open(view.id) as conversation:
            gate = conversation.gate
            decision = gate.on_write(call.id, write, policy.is_enforced(view.scope), view.max_lines)
            if decision in (WriteDecision.ALLOW, WriteDecision.BYPASS):
                error = None
                gate.on_activity(now)
                if view.parent_id:
                    with self._conversations.open(view.parent_id) as parent:
                        parent.gate.on_activity(now)
            else:
                error = messages.format_block_error(decision, write.paths, gate, view.scope, view.is_subagent)
                conversation.usage.blocked_write_count += 1
                self._conversations.save(conversation)
        if error:
            self._notifier.show_progress(view, messages.format_block_line(decision, write.paths))
        elif decision is WriteDecision.BYPASS:
            self._notifier.show_progress(view, messages.BYPASS_LINE)
        return error

    def _execute_call(self, next_call: NextCall, **payload: Any) -> Any:
        call = self._parse_call(**payload)
        if call is None:
            return next_call(payload["args"])
        if call.view.needs_design_approval and (error := self._check_design(call)):
            return format_error(error)
        describe_observed_changes = self._notes.observe_call(call.view, call.task_id, call.tool_name)
        result = next_call(call.args)
        with self._conversations.open(call.view.id) as conversation:
            write = conversation.gate.on_write_finished(call.id, not is_error(result))
        if not call.id or has_note(result):  # nested in `execute_code`, or 0.19.0 ran this middleware twice
            return result
        note = self._notes.describe_write(call.view, write.paths) if write else describe_observed_changes()
        return add_note(result, note)

    def _check_design(self, call: GatedCall) -> str | None:
        """Ask the user if `call` would start implementing the design. Return the tool error if rejected."""
        view, write = call.view, _predict_write(call)
        is_delegation = call.tool_name == DELEGATE_TOOL and view.allows_edits and starts_subagents(call.args)
        if not write and not is_delegation:
            return None
        # The parallel calls of one step share one prompt.
        with self._approval_locks.setdefault(view.id, Lock()):
            with self._conversations.open(view.id) as conversation:
                status = conversation.gate.design_status
            if status is DesignStatus.PENDING:
                question = messages.format_approval_question(write.paths if write else ())
                status = request_design_approval(view, call.tool_name, question)
                with self._conversations.open(view.id) as conversation:
                    conversation.gate.on_design_decision(status)
        self._approval_locks.pop(view.id, None)
        if status is not DesignStatus.REJECTED:
            return None
        return self._check_write(call, write) if write else messages.REJECTED_DESIGN_ADVICE


def _predict_write(call: GatedCall) -> SourceWrite | None:
    from ..gate import detection  # slow to import, and many sessions call no tool

    workspace = get_workspace_context(call.view.scope, call.task_id, call.tool_name)
    paths = detection.predict_source_writes(call.tool_name, call.args, workspace)
    if not paths:
        return None
    if not call.view.max_lines:
        return SourceWrite(paths)
    return SourceWrite(paths, detection.count_added_source_lines(call.tool_name, call.args, workspace))
