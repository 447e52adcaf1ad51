"""The middleware for Hermes's skill, delegation and clarification tools."""

from collections.abc import Mapping
from typing import Any

from ..files import JsonObject
from ..library.skill import Skill
from ..library.skill_tools import update_skill_list, view_skill
from ..settings import Mode
from ..state.registry import ConversationRegistry
from ..subagents.briefs import DELEGATE_TOOL, add_contract
from ..subagents.results import correct_subagent_status
from . import hermes_api
from .registrar import NextCall, Registrar
from .tool_results import has_user_answer


class ToolHooks:
    def __init__(self, conversations: ConversationRegistry, registered_skills: Mapping[str, Skill]) -> None:
        self._conversations = conversations
        self._registered_skills = registered_skills

    def register(self, registrar: Registrar) -> None:
        """Register the middleware with `registrar`."""
        registrar.add_middleware("tool_execution", self._execute_tool)

    def _execute_tool(
        self,
        tool_name: str,
        args: JsonObject,
        next_call: NextCall,
        session_id: str = "",
        task_id: str = "",
        **_: Any,
    ) -> Any:
        if tool_name not in ("skill_view", "skills_list", "clarify", DELEGATE_TOOL):
            return next_call(args)
        view = self._conversations.get_view(session_id, task_id)
        if tool_name == "skill_view":
            list_directories = hermes_api.list_skill_directories
            return view_skill(args, view.scope, self._registered_skills, list_directories, next_call)
        if tool_name == "skills_list":
            return update_skill_list(next_call(args), args.get("category"), view.scope)
        if view.scope.mode is Mode.OFF:
            return next_call(args)
        if tool_name == "clarify":
            result = next_call(args)
            if has_user_answer(result):
                with self._conversations.open(view.id) as conversation:
                    conversation.gate.on_user_answer()
            return result
        hermes_api.disable_background_subagents()
        result = next_call(add_contract(args) if view.allows_edits else args)
        return correct_subagent_status(result, hermes_api.get_config())
