"""Connects `/superpowers` to Hermes's command handlers, its messaging gateway and ordinary messages."""

import logging
from collections.abc import Collection, Iterable
from contextvars import ContextVar
from typing import Any

from ..commands.parser import ARGUMENT_HINT, parse_command
from ..commands.slash import SlashCommandExecutor
from ..files import JsonObject
from ..library.skill import Skill, truncate_text
from ..state.registry import ConversationRegistry
from . import hermes_api
from .notifier import LOCAL_PLATFORMS, Notifier
from .registrar import Registrar

logger = logging.getLogger("superpowers")

# Hermes 0.19.0 does not tell a command's handler which chat it came from. The gateway handles each message
# in its own asyncio task, so this reaches only that message's handler, which runs after authorization.
_inbound_chat: ContextVar[tuple[Any, Any] | None] = ContextVar("superpowers_inbound_chat", default=None)


class CommandHooks:
    def __init__(
        self,
        ctx: Any,
        conversations: ConversationRegistry,
        executor: SlashCommandExecutor,
        notifier: Notifier,
        skill_names: Collection[str],
    ) -> None:
        """`skill_names` are the skills that `/superpowers <skill>` starts on a messaging platform."""
        self._ctx = ctx
        self._conversations = conversations
        self._executor = executor
        self._notifier = notifier
        self._skill_names = skill_names
        self._restricted_platforms: set[str] = set()
        """The platforms on which Hermes reserves commands for admins."""

    def register(self, registrar: Registrar, skills: Iterable[Skill]) -> None:
        """Register the gateway hook with `registrar`, `/superpowers`, and a command for each of `skills`."""
        registrar.add_hook("pre_gateway_dispatch", self._rewrite_gateway_message)
        if hermes_api.accepts_slash_commands():
            description = "Show or set the Superpowers mode, show its report, or start with a skill"
            self._register_command("superpowers", description, ARGUMENT_HINT)
            for skill in skills:
                self._register_command(skill.qualified_name, truncate_text(skill.description, 100), "[task]")

    def execute_message(self, message: Any, session_id: str, platform: str, task_id: str) -> str | None:
        """Execute the command at the start of the user's `message`, if any, and return text for the model.

        Hermes has not checked whether the sender may run commands.
        """
        command = parse_command(message)
        if command is None:
            return None
        output: str | None
        if not command.is_skill and platform in self._restricted_platforms:
            output = f"Nothing was changed. An admin can send `/superpowers {command.name}` between turns."
        else:
            output = self._executor.execute(command, session_id, platform, task_id)
        return output and f"The Superpowers plugin has handled this command. Pass on its answer:\n{output}"

    def _register_command(self, name: str, description: str, argument_hint: str) -> None:
        # Newer Hermes passes the keyword arguments that a handler declares.
        def handle_command(raw_args: str = "", session_id: str = "", platform: str = "") -> str | None:
            try:
                return self._execute_command(f"/{name} {raw_args}", session_id, platform)
            except Exception as error:
                logger.exception("/%s failed", name)
                return f"/{name} failed: {error}. Run `hermes superpowers doctor`."

        self._ctx.register_command(name, handle_command, description=description, args_hint=argument_hint)

    def _execute_command(self, text: str, session_id: str, platform: str) -> str | None:
        command = parse_command(text)
        if command is None:
            return f"Usage: /superpowers {ARGUMENT_HINT}"
        if platform == "local":  # the daemon's name for its CLI, TUI and desktop clients
            platform = "cli"
        if not session_id:
            session_id, platform = self._find_calling_session()
        if not session_id:
            return f"Hermes does not name this conversation. Send this as a message: {command.to_message()}"
        output = self._executor.execute(command, session_id, platform)
        if platform in LOCAL_PLATFORMS:
            self._notifier.report_settings(self._conversations.get_view(session_id))
        # A daemon accepts an injected message only by opt-in, and its clients do not display that turn.
        if output or (hermes_api.get_repl(self._ctx) and self._ctx.inject_message(command.to_message())):
            return output
        return f"A plugin command cannot start a turn here. Send this as a message: {command.to_message()}"

    def _find_calling_session(self) -> tuple[str, str]:
        if inbound_chat := _inbound_chat.get():
            session_store, source = inbound_chat
            return session_store.get_or_create_session(source).session_id, source.platform.value
        return getattr(hermes_api.get_repl(self._ctx), "session_id", ""), "cli"

    def _rewrite_gateway_message(
        self, event: Any, gateway: Any = None, session_store: Any = None, **_: Any
    ) -> JsonObject | None:
        """Turn a skill command into a message. The sender is not yet authorized, so change no state."""
        if hermes_api.restricts_commands(gateway, event.source):
            self._restricted_platforms.add(event.source.platform.value)
        command = parse_command(event.text)
        _inbound_chat.set((session_store, event.source) if command else None)
        if (
            command
            and command.is_skill
            and (":" in event.text.split()[0] or command.name in self._skill_names)
        ):
            return {"action": "rewrite", "text": command.to_message()}
        return None
