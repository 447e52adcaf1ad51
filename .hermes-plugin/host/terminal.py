"""Runs tests in a conversation's terminal, through Hermes's own tool."""

import math
from typing import TYPE_CHECKING, Any

from ..state.registry import ConversationView
from . import hermes_api
from .notifier import Notifier
from .tool_results import format_error
from .workspace import get_workspace_context

if TYPE_CHECKING:
    from ..gate.detection import WorkspaceContext

TOOL_NAME = "terminal"
DEFAULT_MAX_TIMEOUT_SECONDS = 600


class HermesTerminal:
    """The terminal of the conversation `view` in the task `task_id`."""

    def __init__(self, ctx: Any, notifier: Notifier, view: ConversationView, task_id: str) -> None:
        self._ctx = ctx
        self._notifier = notifier
        self._view = view
        self._task_id = task_id

    def get_context(self) -> "WorkspaceContext":
        """Return the terminal's current directories."""
        return get_workspace_context(self._view.scope, self._task_id)

    def run_tests(self, command: str, shell_text: str, timeout_seconds: float) -> str:
        """Run `shell_text`, shown to the user as `command`, and return the tool's JSON result.

        Hermes's approval rules and interrupts apply as they do to the model's commands.
        """
        max_timeout = hermes_api.get_feature("tools.terminal_tool.FOREGROUND_MAX_TIMEOUT")
        timeout = min(math.ceil(timeout_seconds), max_timeout or DEFAULT_MAX_TIMEOUT_SECONDS)
        arguments = {"command": shell_text, "timeout": timeout}
        ids = {"task_id": self._task_id, "session_id": self._view.id}
        # `dispatch_tool` skips `pre_tool_call`, with which the user's hooks forbid commands.
        if message := hermes_api.call_feature(
            "hermes_cli.plugins.resolve_pre_tool_block", TOOL_NAME, arguments, **ids
        ):
            return format_error(message)
        self._notifier.show_progress(self._view, f"running the tests ({redact_secrets(command)})")
        result: str = self._ctx.dispatch_tool(TOOL_NAME, arguments, **ids)
        return result

    def read_process(self, process_id: str) -> tuple[str, int] | None:
        """Return the output and exit code of a background process, or None while it runs."""
        registry = hermes_api.get_feature("tools.process_registry.process_registry")
        process = registry.get(process_id) if registry else None
        if process is None:
            return "", -1
        if not process.exited:
            return None
        return process.output_buffer, -1 if process.exit_code is None else process.exit_code


def redact_secrets(text: str) -> str:
    """Return `text` with the credentials that Hermes recognizes masked."""
    redacted: str | None = hermes_api.call_feature("agent.redact.redact_sensitive_text", text, force=True)
    return text if redacted is None else redacted
