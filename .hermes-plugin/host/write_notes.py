"""Notes for the result of a tool call that changed source. Unlike a block, a note costs no model request."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock

from ..gate import messages
from ..library.skill import TDD_SKILL
from ..state.lru_cache import LruCache
from ..state.registry import ConversationView
from . import hermes_api
from .workspace import get_workspace_context

COMMAND_TOOLS = ("terminal", "execute_code")
MAX_FILES_PER_CALL = 3
"""Limits the time spent on the related tests of one tool call."""


class WriteNotes:
    """Its imports are deferred because they are slow, and many sessions change no source."""

    def __init__(self, has_failed_test_run: Callable[[str], bool]) -> None:
        """`has_failed_test_run(conversation_id)` tells whether a test has failed for the current change."""
        self._has_failed_test_run = has_failed_test_run
        self._lock = Lock()
        self._noted_keys: LruCache[set[str | int]] = LruCache()

    def describe_write(self, view: ConversationView, paths: Sequence[str]) -> str:
        """Return the notes for a successful write to `paths`, or an empty string.

        Related tests are named once per file, and the TDD reminder is given once per turn.
        """
        from ..context.related_tests import build_related_tests_note
        from ..verification.project.file_types import is_source_file, is_test_file

        if not view.scope.mode.has_bootstrap:
            return ""
        paths = [path for path in paths if is_source_file(path) and not is_test_file(path)]
        notes: list[str] = []
        if hermes_api.get_remote_directory() is None:
            for path in paths[:MAX_FILES_PER_CALL]:
                if not any(notes) and self._is_first_note(view, path):
                    notes.append(build_related_tests_note(view.scope.working_directory, Path(path)))
        skips_failing_test = paths and view.skill_name == TDD_SKILL and not self._has_failed_test_run(view.id)
        if skips_failing_test and self._is_first_note(view, view.turn_id):
            notes.append(messages.TDD_NOTE)
        return "\n".join(filter(None, notes))

    def observe_call(self, view: ConversationView, task_id: str, tool_name: str) -> Callable[[], str]:
        """Take a snapshot before a command runs behind a closed gate, where prediction can miss a write.

        Returns a function to call afterwards, which returns a note if source changed, else an empty string.
        """
        if tool_name not in COMMAND_TOOLS or not view.is_gate_closed:
            return str
        from ..gate.detection import is_exempt_write
        from ..verification.changes.snapshot import list_changed_source_files, take_snapshot

        workspace = get_workspace_context(view.scope, task_id, tool_name)
        if not workspace.local:
            return str
        before = take_snapshot(Path(workspace.cwd)) or take_snapshot(view.scope.working_directory)

        def describe_changes() -> str:
            after = take_snapshot(before.root) if before else None
            if not before or not after or after.head != before.head:  # a checkout or a pull is no edit
                return ""
            paths = list_changed_source_files(before, after)
            if not paths or is_exempt_write([str(before.root / path) for path in paths], workspace):
                return ""
            return messages.format_unpredicted_write_note(paths, view.scope)

        return describe_changes

    def _is_first_note(self, view: ConversationView, key: str | int) -> bool:
        with self._lock:
            keys = self._noted_keys.get(view.id, set())
            is_first = key not in keys
            keys.add(key)
            self._noted_keys.put(view.id, keys)
        return is_first
