"""Chooses the test command that the plugin runs when a turn's evidence is stale."""

import posixpath
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..changes.git import find_main_work_tree, find_work_tree
from ..project.file_types import get_ecosystem
from ..records.history import ConversationHistory
from ..records.model import IndeterminateReason, KnownCommand, TurnStatus
from ..runs.selection import can_cover, is_outside_project
from .assessment import WorkspaceAssessment
from .settings import VerificationSettings


@dataclass(frozen=True)
class Rerun:
    """A command that the plugin may run."""

    command: str
    """The command without its environment, for display."""
    shell_text: str
    """A subshell, so that the terminal keeps its directory and variables."""


class RerunChoice(NamedTuple):
    """The command to run, if any. `is_too_slow` means that a known one would exceed the timeout."""

    rerun: Rerun | None = None
    is_too_slow: bool = False


def choose_rerun(
    assessment: WorkspaceAssessment,
    history: ConversationHistory,
    settings: VerificationSettings,
    is_local: bool,
) -> RerunChoice:
    """Return `test_command`, or else the widest command that the model has run in this project.

    Nothing is returned if a run on the final state already shows as much as that command would.
    """
    if assessment.status is not TurnStatus.UNVERIFIED and not assessment.is_partial:
        return RerunChoice()
    known = history.list_commands(assessment.workspace.project)
    slow_commands = {item.command for item in known if item.duration_seconds >= settings.test_timeout_seconds}
    finished_commands = {
        item.run.command
        for item in assessment.final_runs
        if item.run.reason != IndeterminateReason.NO_RESULT
        and can_cover(item.directory, assessment.changed_files)
    }
    if settings.test_command:
        is_slow = any(item.is_configured and item.command in slow_commands for item in known)
        if any(item.is_configured and item.command in finished_commands for item in known):
            return RerunChoice()
        if is_slow:
            return RerunChoice(is_too_slow=True)
        directory = _get_configured_directory(assessment, settings, is_local)
        return RerunChoice(_build_rerun(settings.test_command, settings.test_command, directory))
    candidates = [
        item
        for item in known
        if item.rerun_command
        and not (is_local and is_outside_project(item.target_directory))
        and not (
            is_local and item.is_partial and not can_cover(item.target_directory, assessment.changed_files)
        )
    ]
    quick_candidates = [item for item in candidates if item.command not in slow_commands]
    if not quick_candidates:
        return RerunChoice(is_too_slow=bool(candidates))
    ecosystems = set(map(get_ecosystem, assessment.changed_files)) - {""}
    widest = max(reversed(quick_candidates), key=lambda item: _rank_command(item, ecosystems))
    passed_run = assessment.deciding_run
    is_narrower = passed_run and widest.is_partial and widest.test_count <= (passed_run.run.passed or 0)
    if widest.command in finished_commands or is_narrower:
        return RerunChoice()
    directory = posixpath.normpath(posixpath.join(assessment.workspace.root, widest.directory))
    return RerunChoice(_build_rerun(widest.command, widest.rerun_command, directory))


def _rank_command(command: KnownCommand, changed_ecosystems: set[str]) -> tuple[bool, bool, int]:
    is_relevant = not command.ecosystem or not changed_ecosystems or command.ecosystem in changed_ecosystems
    return is_relevant, not command.is_partial, command.test_count


def _get_configured_directory(
    assessment: WorkspaceAssessment, settings: VerificationSettings, is_local: bool
) -> str:
    """Return the directory of the settings, or the same directory of the worktree that changed."""
    workspace = assessment.workspace
    directory = Path(settings.directory).resolve()
    root = find_work_tree(directory) if is_local else None
    if root and find_main_work_tree(root).as_posix() == workspace.project:
        return (workspace.root / directory.relative_to(root)).as_posix()
    return workspace.root or "."


def _build_rerun(command: str, rerun_command: str, directory: str) -> Rerun:
    target = f"~{shlex.quote(directory[1:])}" if directory.startswith("~/") else shlex.quote(directory)
    # A multi-line setting must not run in the wrong directory, and can end in a comment.
    is_one_line = not set(rerun_command) & set("\n#;|")
    body = f"cd {target} && {rerun_command}" if is_one_line else f"cd {target} || exit 127\n{rerun_command}\n"
    return Rerun(command, f"({body})")
