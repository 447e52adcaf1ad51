"""Connects verification to Hermes's hooks and middleware."""

import json
import re
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from ..commands.findings import DoctorFinding, FindingLevel
from ..commands.parser import is_synthetic_message
from ..files import JsonObject
from ..injection.model_request import OutgoingRequest
from ..library.scope import Scope
from ..settings import Mode
from ..state.lru_cache import LruCache
from ..state.registry import ConversationRegistry, ConversationView
from . import hermes_api
from .model_response import add_tool_call, get_final_answer
from .notifier import Notifier
from .registrar import NextCall, Registrar
from .terminal import TOOL_NAME, HermesTerminal, redact_secrets
from .tool_results import NOTE_KEY
from .verify_on_stop import VerifyOnStopSwitch
from .workspace import get_workspace_context

if TYPE_CHECKING:
    from ..verification.conversation import ConversationVerifier
    from ..verification.records.history import ConversationHistory
    from ..verification.records.store import HistoryStore

FOLLOW_UP_ARGUMENTS = {"command": "true # Superpowers verification"}
"""The call that delivers a follow-up. Middleware answers it, and it does nothing if it runs."""

_READ_ONLY_TOOL = re.compile(
    r"read_file|search_files|skills?_\w+|todo\w*|memory|clarify|session_search|delegate_task|tool_(?:search|describe)"
    r"|web_\w+|browser_(?!exec)\w+|vision_\w+|cronjob\w*|send_message|text_to_speech|image_\w+|ha_\w+|kanban_\w+"
)


class VerificationHooks:
    """The callbacks of verification, and its parts of the `report` and `doctor` commands."""

    def __init__(
        self, ctx: Any, conversations: ConversationRegistry, notifier: Notifier, data_directory: Path
    ) -> None:
        self._ctx = ctx
        self._conversations = conversations
        self._notifier = notifier
        self._directory = data_directory / "turns"
        self._lock = Lock()
        self._verifiers: LruCache[ConversationVerifier] = LruCache()
        self._active_calls: set[tuple[str, str]] = set()
        self._verify_on_stop = VerifyOnStopSwitch()

    def register(self, registrar: Registrar) -> None:
        """Register the callbacks with `registrar`."""
        registrar.add_hook("pre_llm_call", self._start_turn)
        registrar.add_hook("subagent_start", self._start_subagent)
        registrar.add_hook("subagent_stop", self._stop_subagent)
        # The first comes in time to extend the reply. Only the second fires after an interrupt.
        registrar.add_hook("transform_llm_output", self._end_turn)
        registrar.add_hook("on_session_end", self._end_turn)
        registrar.add_middleware("llm_execution", self._review_response)
        registrar.add_middleware("tool_execution", self._observe_tool_call)

    def has_failed_test_run(self, conversation_id: str) -> bool:
        """Return whether a test run has failed in this turn, or the previous turn ended as failed."""
        return self._get_verifier(self._conversations.get_view(conversation_id)).has_failed_run()

    def format_report(self, conversation_id: str) -> str:
        """Return the text of `/superpowers report`."""
        from ..verification.records.report import format_text_report

        return format_text_report(self._load_history(conversation_id))

    def print_report(self, session_id: str | None, as_json: bool) -> int:
        """Print the turns of `session_id`, or of the latest conversation. Returns the exit code."""
        from ..verification.records.history import ConversationHistory
        from ..verification.records.report import format_json_report, format_text_report

        history = self._load_history(session_id) if session_id else self._get_store().load_latest()
        if session_id and not (history and history.turns):
            remedy = "Check the id with `hermes sessions list`, or omit --session."
            print(f"No turns are recorded for session {session_id!r}. {remedy}", file=sys.stderr)
            return 1
        print((format_json_report if as_json else format_text_report)(history or ConversationHistory("")))
        return 0

    def diagnose(self, scope: Scope) -> Iterable[DoctorFinding]:
        """Return the findings of `doctor` about verification in `scope`."""
        from ..verification.diagnosis import diagnose_verification

        yield from diagnose_verification(scope, is_local=hermes_api.get_remote_directory() is None)
        if _is_verified(scope) and self._verify_on_stop.is_requested():
            text = "Hermes's verify-on-stop is on and adds requests. Set agent.verify_on_stop to false."
            yield DoctorFinding(FindingLevel.NOTE, text)

    def _get_store(self) -> "HistoryStore":
        from ..verification.records.store import HistoryStore

        return HistoryStore(self._directory)

    def _load_history(self, session_id: str) -> "ConversationHistory":
        """Return the history of `session_id`, or a copy of that of the session that it continues."""
        from ..verification.records.history import ConversationHistory

        session_ids = chain([session_id], hermes_api.iterate_ancestors(session_id))
        history = next(filter(None, map(self._get_store().load, session_ids)), ConversationHistory(""))
        history.session_id = session_id
        return history

    def _get_verifier(self, view: ConversationView, *, is_new_turn: bool = False) -> "ConversationVerifier":
        """Return the verifier of the top-level conversation of `view`."""
        from ..verification.conversation import ConversationVerifier

        while view.parent_id:
            view = self._conversations.get_view(view.parent_id)
        with self._lock:
            verifier = self._verifiers.get(view.id)
            if is_new_turn and verifier and verifier.history.session_id != view.id:
                verifier = None
            if verifier is None and not is_new_turn:
                # Compaction can change the session id in the middle of a turn.
                ancestors = hermes_api.iterate_ancestors(view.id)
                if verifier := next(filter(None, map(self._verifiers.get, ancestors)), None):
                    verifier.history.session_id = view.id
            verifier = verifier or ConversationVerifier(self._load_history(view.id))
            self._verifiers.put(view.id, verifier)
            return verifier

    def _get_verified_view(self, session_id: str, task_id: str = "") -> ConversationView | None:
        if hermes_api.is_background_review() or not (session_id or task_id):
            return None
        view = self._conversations.get_view(session_id, task_id)
        return view if _is_verified(view.scope) else None

    def _start_turn(self, session_id: str = "", task_id: str = "", user_message: Any = "", **_: Any) -> None:
        view = self._get_verified_view(session_id, task_id)
        if view and not view.is_subagent:
            verifier = self._get_verifier(view, is_new_turn=True)
            with verifier.lock:
                verifier.start_turn(self._get_store().load(view.id), _get_user_text(user_message))

    def _start_subagent(self, parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
        if view := self._get_verified_view(parent_session_id):
            verifier = self._get_verifier(view)
            with verifier.lock:
                verifier.add_subagent(child_session_id)

    def _stop_subagent(self, parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
        if view := self._get_verified_view(parent_session_id):
            verifier = self._get_verifier(view)
            with verifier.lock:
                verifier.remove_subagent(child_session_id)

    def _observe_tool_call(
        self,
        tool_name: str,
        args: JsonObject,
        next_call: NextCall,
        session_id: str = "",
        task_id: str = "",
        tool_call_id: str = "",
        **_: Any,
    ) -> Any:
        call_key = (task_id, tool_call_id or tool_name)
        # Hermes 0.19.0 runs middleware twice around a concurrent call.
        is_skipped = _READ_ONLY_TOOL.fullmatch(tool_name) or call_key in self._active_calls
        view = None if is_skipped else self._get_verified_view(session_id, task_id)
        if view is None:
            return next_call(args)
        verifier = self._get_verifier(view)
        context = get_workspace_context(view.scope, task_id, tool_name)
        with verifier.lock:
            if args == FOLLOW_UP_ARGUMENTS and (follow_up := verifier.follow_up):
                verifier.follow_up = None
                return json.dumps(
                    {NOTE_KEY: follow_up.message, "output": follow_up.output}, ensure_ascii=False
                )
            turn = verifier.get_turn(context)
            started_by = "subagent" if view.is_subagent else "model"
            call = turn.tracker.begin_call(tool_name, args, context, view.scope.test_command, started_by)
        self._active_calls.add(call_key)
        result = None
        try:
            result = next_call(args)
        finally:
            self._active_calls.discard(call_key)
            with verifier.lock:
                turn.tracker.end_call(call, result, hermes_api.get_terminal_directory(task_id, tool_name))
                turn.collect_background_runs(HermesTerminal(self._ctx, self._notifier, view, task_id))
        return result

    def _review_response(
        self,
        request: JsonObject,
        next_call: NextCall,
        session_id: str = "",
        task_id: str = "",
        model: str = "",
        **_: Any,
    ) -> Any:
        self._verify_on_stop.restore(session_id)
        response = next_call(request)
        answer = get_final_answer(response)
        view = self._get_verified_view(session_id, task_id) if answer else None
        if answer is None or view is None:
            return response
        verifier, scope = self._get_verifier(view), view.scope
        with verifier.lock:
            if verifier.turn is None:
                return response
            may_run = scope.mode is Mode.ENFORCE and OutgoingRequest(request).has_tool(TOOL_NAME)
            if may_run and not view.is_subagent and not verifier.has_running_subagents():
                terminal = HermesTerminal(self._ctx, self._notifier, view, task_id)
                if verifier.review_answer(answer, scope, terminal):
                    return add_tool_call(response, model, TOOL_NAME, dict(FOLLOW_UP_ARGUMENTS))
            if scope.mode is Mode.ENFORCE or verifier.turn.has_passed():
                self._verify_on_stop.suppress(session_id)
        return response

    def _end_turn(self, session_id: str = "", task_id: str = "", response_text: str = "", **_: Any) -> None:
        from ..verification.records.summary import format_summary

        self._verify_on_stop.restore(session_id)
        view = self._get_verified_view(session_id)
        if view is None or view.is_subagent:
            return
        verifier = self._get_verifier(view)
        with verifier.lock:
            terminal = HermesTerminal(self._ctx, self._notifier, view, task_id or view.id)
            record = verifier.end_turn(
                view.blocked_paths, view.is_design_unapproved, terminal, redact_secrets
            )
            summary = format_summary(record) if record else ""
            # The runs of a frequent job would crowd out the records of conversations.
            if record and (summary or view.platform != "cron"):
                self._get_store().save(verifier.history, redact_secrets)
        if summary:
            self._notifier.notify_user(view, summary, is_reply_pending=bool(response_text))


def _is_verified(scope: Scope) -> bool:
    return scope.verify and scope.mode in (Mode.ENFORCE, Mode.ADVISE)


def _get_user_text(message: Any) -> str:
    if isinstance(message, list):
        return "\n".join(str(part.get("text", "")) for part in message if isinstance(part, dict))
    return "" if is_synthetic_message(message) else str(message or "")
