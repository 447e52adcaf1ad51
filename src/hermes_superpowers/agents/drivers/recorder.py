"""Records the events of one turn as a driver reports them, and summarizes them when the turn has ended."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from hermes_superpowers.agents.adapters.base import LaunchOptions
from hermes_superpowers.agents.drivers.turn_log import TurnLog
from hermes_superpowers.agents.policy import WRITE_KINDS, Action, resolve_path
from hermes_superpowers.agents.usage import JobUsage
from hermes_superpowers.core.json_types import JsonObject


@dataclass(frozen=True)
class RecordedToolCall:
    action: Action
    status: str = "pending"
    """ACP's `pending`, `in_progress`, `completed` or `failed`, or our `denied`."""


@dataclass(frozen=True)
class TurnSummary:
    """What happened in a turn. All text is redacted."""

    model: str | None
    mode: str | None
    answer: str
    plan: list[str]
    tool_calls: list[str]
    denials: list[str]
    written_files: set[Path]
    """The files that the agent says it changed, which include those that git ignores."""
    usage: JobUsage
    session_usd: float | None
    """The cost of the whole session so far."""
    retry_error: str
    """The provider's error, if the agent was still retrying a model call."""


class TurnRecorder:
    """The only owner of a turn's state. `write_log` receives each piece of the log as it is produced."""

    def __init__(self, launch: LaunchOptions, write_log: Callable[[str], None]) -> None:
        self._workspace = launch.policy.workspace
        self._redact = launch.adapter.redact_text
        self._log = TurnLog(write_log, self._redact)
        self._model = launch.model
        self._mode: str | None = None
        self._tool_calls: dict[str, RecordedToolCall] = {}
        self._plan: list[str] = []
        self._denials: list[str] = []
        self._usage = JobUsage()
        self._session_usd: float | None = None
        self._retry_error = ""

    def format_label(self, text: str, max_length: int = 160) -> str:
        """Return `text` as one redacted line of at most `max_length` characters, with relative paths."""
        line = " ".join(self._redact(text[:10_000]).replace(f"{self._workspace}/", "").split())
        return line if len(line) <= max_length else f"{line[: max_length - 3]}..."

    def get_tool_call(self, call_id: str) -> RecordedToolCall | None:
        """Return the recorded state of the tool call `call_id`, if any."""
        return self._tool_calls.get(call_id)

    def record_selection(self, *, model: str | None, mode: str | None = None) -> None:
        """Record the `model` and `mode` that the agent is using."""
        self._model, self._mode = model, mode

    def record_text(self, text: str, *, is_thinking: bool = False) -> None:
        """Record a chunk of the answer, or with `is_thinking` of the agent's reasoning."""
        self._log.add_text(text, is_thinking=is_thinking)

    def record_tool_call(self, call_id: str, action: Action, status: str | None = None) -> None:
        """Record the latest `action` and `status` of a tool call. A final status is never replaced."""
        previous_status = self._tool_calls.get(call_id, RecordedToolCall(action)).status
        if not status or previous_status not in ("pending", "in_progress"):
            status = previous_status
        if previous_status == "pending" != status:
            self._log.add_event("tool", self.format_label(action.title))
        self._tool_calls[call_id] = RecordedToolCall(action, status)

    def record_denial(self, call_id: str, action: Action, reason: str) -> None:
        """Record that `action` was denied for `reason`."""
        self._tool_calls[call_id] = RecordedToolCall(action, "denied")
        self._denials.append(f"{self.format_label(action.title)}: {self.format_label(reason, 400)}")
        self._log.add_event("denied", self._denials[-1])

    def record_retry(self, error: str) -> None:
        """Record that a model call failed with `error`, and that the agent is retrying it."""
        self._retry_error = self.format_label(f"the model call failed: {error}")
        self._log.add_event("retry", self._retry_error)

    def record_model_response(self) -> None:
        """Record that a model call succeeded, which ends any retrying."""
        self._retry_error = ""

    def record_plan(self, entries: Iterable[JsonObject]) -> None:
        """Replace the plan with `entries`, each of which has a `status` and a `content`."""
        self._plan = [
            self.format_label(f"{entry.get('status')}: {entry.get('content')}") for entry in entries
        ]
        self._log.add_event("plan", "; ".join(self._plan))

    def record_usage(self, usage: JobUsage) -> None:
        """Record the fields of `usage` that are not zero."""
        self._usage = self._usage.model_copy(update=usage.model_dump())

    def record_session_cost(self, usd: float | None) -> None:
        """Record the cost of the whole session so far."""
        self._session_usd = usd

    def summarize_turn(self) -> TurnSummary:
        """Flush the log, and return everything that was recorded."""
        calls = self._tool_calls.values()
        labels = [
            self.format_label(call.action.title, 100)
            + ("" if call.status == "completed" else f" ({call.status})")
            for call in calls
        ]
        writes = [
            call.action for call in calls if call.status == "completed" and call.action.kind in WRITE_KINDS
        ]
        paths = (resolve_path(path, self._workspace) for action in writes for path in action.paths)
        return TurnSummary(
            model=self._model,
            mode=self._mode,
            answer=self._log.finish_answer(),
            plan=self._plan,
            tool_calls=labels,
            denials=self._denials,
            written_files=set(filter(Path.is_file, paths)),
            usage=self._usage,
            session_usd=self._session_usd,
            retry_error=self._retry_error,
        )
