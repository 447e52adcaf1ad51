"""The callbacks for the start and end of a turn, for model requests, and for new subagents."""

import time
from typing import Any

from ..commands.parser import is_synthetic_message
from ..files import JsonObject
from ..gate.messages import format_expiry_note
from ..injection.injector import Injector
from ..injection.model_request import OutgoingRequest
from ..library.scope import Scope
from ..settings import Mode
from ..state.registry import ConversationRegistry
from ..subagents.results import format_background_correction
from ..verification.changes.git import find_work_tree
from . import hermes_api
from .command_hooks import CommandHooks
from .notifier import Notifier
from .registrar import NextCall, Registrar


class TurnHooks:
    def __init__(
        self,
        conversations: ConversationRegistry,
        injector: Injector,
        commands: CommandHooks,
        notifier: Notifier,
    ) -> None:
        self._conversations = conversations
        self._injector = injector
        self._commands = commands
        self._notifier = notifier

    def register(self, registrar: Registrar) -> None:
        """Register the callbacks with `registrar`."""
        registrar.add_hook("pre_llm_call", self._start_turn)
        registrar.add_hook("subagent_start", self._start_subagent)
        registrar.add_hook("on_session_end", self._end_turn)  # despite its name, it fires after every turn
        registrar.add_middleware("llm_execution", self._update_request)

    def _start_turn(
        self,
        session_id: str = "",
        task_id: str = "",
        user_message: Any = "",
        conversation_history: Any = (),
        is_first_turn: bool = False,
        platform: str = "",
        **_: Any,
    ) -> JsonObject | None:
        """Return the text that Hermes appends to `user_message` and stores with it."""
        if hermes_api.is_background_review():
            return None
        with self._conversations.open(session_id, task_id, refresh=True) as conversation:
            if not conversation.parent_id:
                conversation.platform = platform
            conversation_id, is_subagent = conversation.id, conversation.is_subagent
        if is_subagent:
            return None
        notes = [self._commands.execute_message(user_message, conversation_id, platform, task_id)]
        with self._conversations.open(conversation_id) as conversation:
            conversation.gate.on_turn_start(conversation_history[:-1], not is_synthetic_message(user_message))
            scope = self._conversations.reload_scope(conversation, task_id)
            if scope.mode is Mode.ENFORCE and not conversation.injection.preloaded_skill_name:
                notes.append(format_expiry_note(conversation.gate, time.time()))
        if scope.problems or scope.notices:
            self._notifier.report_settings(self._conversations.get_view(conversation_id))
        if scope.mode is not Mode.OFF:
            notes.append(format_background_correction(user_message, hermes_api.get_config()))
        context = "\n\n".join(filter(None, notes))
        if is_first_turn and scope.mode.has_bootstrap:
            # Hermes would truncate text beyond its limit. Middleware adds a bootstrap that is omitted here.
            for block in (_build_overview(scope), scope.bootstrap):
                if len(extended := f"{context}\n\n{block}".strip()) <= hermes_api.get_max_context_chars():
                    context = extended
        return {"context": context} if context else None

    def _update_request(
        self,
        request: JsonObject,
        next_call: NextCall,
        session_id: str = "",
        task_id: str = "",
        platform: str = "",
        **_: Any,
    ) -> Any:
        outgoing = OutgoingRequest(request)
        with self._conversations.open(session_id, task_id) as conversation:
            conversation.platform = conversation.platform or platform
            scope = self._conversations.get_scope(conversation, task_id)
            before = (conversation.gate.active_skill, conversation.injection.restored_skill_name)
            self._injector.update_request(outgoing, conversation, scope, time.time())
            if before != (conversation.gate.active_skill, conversation.injection.restored_skill_name):
                self._conversations.save(conversation)
        return next_call(outgoing.payload)

    def _start_subagent(self, parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
        if parent_session_id and child_session_id:
            self._conversations.add_subagent(parent_session_id, child_session_id)

    def _end_turn(self, session_id: str = "", **_: Any) -> None:
        if session_id:
            with self._conversations.open(session_id) as conversation:
                is_off = self._conversations.get_scope(conversation).mode is Mode.OFF
                if not is_off and not conversation.parent_id:
                    self._conversations.save(conversation)


def _build_overview(scope: Scope) -> str:
    """Return the project's file list and test command, which saves the model a request to find them."""
    if not find_work_tree(scope.working_directory) or hermes_api.get_remote_directory() is not None:
        return ""
    from ..context.overview import format_overview  # slow to import, and needless outside a repository
    from ..context.project_files import list_git_files
    from ..verification.project.detection import detect_test_command

    files = list_git_files(scope.working_directory)
    return format_overview(files, scope.test_command or detect_test_command(scope.working_directory, files))
