"""Locates a conversation's project and working directories."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..library.project import find_project
from ..library.scope import Scope, SkillLibrary
from ..state.conversation import Conversation
from . import hermes_api

if TYPE_CHECKING:
    from ..gate.detection import WorkspaceContext


def resolve_scope(
    ctx: Any, library: SkillLibrary, data_directory: Path, conversation: Conversation, task_id: str = ""
) -> Scope:
    """Return the scope of the open `conversation`. With `task_id`, also record its terminal's directory."""
    if task_id:
        conversation.terminal_directory = hermes_api.get_terminal_directory(task_id)
    directory = hermes_api.get_session_directory(ctx, task_id or conversation.id)
    project = find_project(directory, data_directory)
    # A messaging session starts in the user's home and reaches its project with `cd`.
    if not project and conversation.terminal_directory and hermes_api.get_remote_directory() is None:
        project = find_project(Path(conversation.terminal_directory), data_directory)
    config = hermes_api.get_config()
    return library.build_scope(config, directory, project, conversation.platform, conversation.mode)


def get_workspace_context(scope: Scope, task_id: str, tool_name: str = "terminal") -> "WorkspaceContext":
    """Return the directories against which the paths of a `tool_name` call in `task_id` are resolved."""
    from ..gate.detection import WorkspaceContext  # slow to import, and many sessions call no tool

    remote_directory = hermes_api.get_remote_directory()
    root = str(scope.working_directory) if remote_directory is None else remote_directory
    cwd = hermes_api.get_terminal_directory(task_id, tool_name) or root
    return WorkspaceContext(cwd, root, str(hermes_api.get_home()), remote_directory is None)
