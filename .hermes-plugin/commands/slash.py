"""Executes `/superpowers` commands, independently of the surface on which they were typed."""

import time
from collections.abc import Callable

from ..library.scope import Scope
from ..library.skill import PREFIX
from ..settings import Mode
from ..state.registry import ConversationRegistry
from .parser import SUBCOMMANDS, SlashCommand
from .status import format_status


class SlashCommandExecutor:
    def __init__(self, conversations: ConversationRegistry, format_report: Callable[[str], str]) -> None:
        """`format_report(conversation_id)` returns the output of `/superpowers report`."""
        self._conversations = conversations
        self._format_report = format_report

    def execute(self, command: SlashCommand, session_id: str, platform: str, task_id: str = "") -> str | None:
        """Execute `command` in the conversation `session_id`, and return its output.

        Returns None for an available skill: the injector adds it to the message that contains the command.
        """
        if command.name == "report" and not command.is_skill:
            return self._format_report(session_id)
        with self._conversations.open(session_id, task_id, refresh=True) as conversation:
            conversation.platform = conversation.platform or platform
            sets_mode = not command.is_skill and command.name in list(Mode)
            if sets_mode:
                conversation.mode = Mode(command.name)
                self._conversations.save(conversation)
            scope = self._conversations.reload_scope(conversation, task_id)
            if sets_mode:
                return f"Superpowers mode for this conversation: {scope.mode}."
            if command.is_skill:
                return (
                    None if command.name in scope.skills else _format_unavailable_skill(command.name, scope)
                )
            return format_status(conversation, scope, time.time())


def _format_unavailable_skill(name: str, scope: Scope) -> str:
    if scope.mode is Mode.OFF:
        return f"Superpowers is off ({scope.mode_source}). `/superpowers manual` makes its skills available."
    if name in scope.disabled_skills:
        return f"{PREFIX}{name} is disabled. Remove it from disabled_skills or skills.disabled to use it."
    skill_names = ", ".join(list(scope.skills)[:30])
    return (
        f"Unknown command or skill {name!r}. Use one of: {', '.join(SUBCOMMANDS)}; or a skill: {skill_names}."
    )
