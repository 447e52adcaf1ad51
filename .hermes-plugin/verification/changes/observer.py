"""Finds the workspaces that a turn's tool calls reach, and takes each baseline before the first write."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...gate.detection import WorkspaceContext
from ...gate.detection.source_paths import UNKNOWN
from .git import GitCommandError, find_git_directory, find_work_tree, read_creation_commit
from .snapshot import Snapshot, read_snapshot
from .workspaces import GitWorkspace, ToolCallWorkspace, Workspace

MAX_WORK_TREES = 8

logger = logging.getLogger("superpowers")


class WorkspaceObserver:
    """The workspaces of one turn."""

    def __init__(self, context: WorkspaceContext) -> None:
        self.is_local = context.local
        root = Path(context.root).resolve().as_posix() if context.local else context.root
        self.fallback = ToolCallWorkspace(root, is_local=context.local)
        self._hermes_home = Path(context.hermes_home).resolve()
        self._git_workspaces: dict[Path, GitWorkspace | None] = {}
        self._current_states: dict[Workspace, Any] = {}

    @property
    def workspaces(self) -> list[Workspace]:
        """The workspaces that were reached and still exist."""
        git_workspaces = self._git_workspaces.items()
        return [*(item for root, item in git_workspaces if item and (root / ".git").exists()), self.fallback]

    def add_work_trees(self, paths: Iterable[str], *, is_after_call: bool = False) -> None:
        """Take a baseline of each work tree that contains one of `paths` and has none yet.

        With `is_after_call`, such a work tree was created by the call, so its baseline is its first commit.
        """
        for root in filter(None, map(self._find_root, dict.fromkeys(paths))):
            if root in self._git_workspaces or len(self._git_workspaces) >= MAX_WORK_TREES:
                continue
            try:
                commit = read_creation_commit(root) if is_after_call else None
                workspace = GitWorkspace(Snapshot(root, commit) if commit else read_snapshot(root))
            except (GitCommandError, OSError) as error:
                logger.warning("Verification uses tool calls alone: %s", error)
                self._git_workspaces[root] = None
            else:
                self._git_workspaces[root] = workspace
                if not commit:
                    self._current_states[workspace] = workspace.initial_state

    def get_workspace(self, path: str) -> Workspace:
        """Return the observed workspace that contains the absolute `path`."""
        root = self._find_root(path)
        return (self._git_workspaces.get(root) if root else None) or self.fallback

    def get_current_state(self, workspace: Workspace) -> Any:
        """Return the state of `workspace`, which is cached until `invalidate_states`."""
        if workspace not in self._current_states:
            self._current_states[workspace] = workspace.capture_state()
        return self._current_states[workspace]

    def invalidate_states(self) -> None:
        """Discard the cached states, since a file may have changed."""
        self._current_states.clear()

    def get_relative_path(self, workspace: Workspace, path: str) -> str:
        """Return `path` relative to the root of `workspace`, or absolute if it is outside."""
        if self.is_local and UNKNOWN not in path:
            path = Path(os.path.realpath(path)).as_posix()
        if path == workspace.root:
            return "."
        return path.removeprefix(f"{workspace.root}/") if workspace.root else path

    def get_project_path(self, path: str) -> str:
        """Return the absolute `path` relative to its work tree, observed or not, or else to the session."""
        root = self._find_root(path)
        return (
            Path(path).resolve().relative_to(root).as_posix()
            if root
            else self.get_relative_path(self.fallback, path)
        )

    def _find_root(self, path: str) -> Path | None:
        root = find_work_tree(Path(path)) if self.is_local and UNKNOWN not in path else None
        while root and _is_submodule(root) and (parent := find_work_tree(root.parent)):
            root = parent
        return None if root == self._hermes_home else root


def _is_submodule(root: Path) -> bool:
    return "/modules/" in find_git_directory(root).as_posix().partition("/.git")[2]
