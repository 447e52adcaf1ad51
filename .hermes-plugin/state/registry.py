"""Maps a callback's ids to its conversation and scope, and owns the lock that protects them."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock

from ..gate import policy
from ..gate.state import DesignStatus, GateStatus
from ..library.scope import Scope
from ..library.skill import EditPolicy
from .conversation import Conversation
from .lru_cache import LruCache
from .store import ConversationStore


@dataclass(frozen=True)
class ConversationView:
    """An immutable snapshot of a conversation, for use outside the lock."""

    id: str
    parent_id: str
    is_subagent: bool
    platform: str
    scope: Scope
    turn_id: int
    skill_name: str
    allows_edits: bool
    max_lines: int | None
    is_gate_closed: bool
    needs_design_approval: bool
    is_design_unapproved: bool
    """Whether, since the user's last message, the model tried to implement a design without approval."""
    blocked_paths: tuple[str, ...]
    """The paths of this turn's blocked writes, including those of subagents."""


class ConversationRegistry:
    def __init__(
        self,
        store: ConversationStore,
        resolve_scope: Callable[[Conversation, str], Scope],
        is_background_review: Callable[[], bool],
    ) -> None:
        """`resolve_scope(conversation, task_id)` reads the current settings and project files."""
        self._store = store
        self._resolve_scope = resolve_scope
        self._is_background_review = is_background_review
        self._lock = RLock()
        self._scopes: LruCache[Scope] = LruCache()
        self._session_ids_by_task: LruCache[str] = LruCache()

    @contextmanager
    def open(self, session_id: str, task_id: str = "", *, refresh: bool = False) -> Iterator[Conversation]:
        """Hold the lock and yield the conversation. Do not wait for a model, tool or user inside.

        Tools called from `execute_code` have a `task_id` and an empty `session_id`. With `refresh`, changes
        saved by another process are loaded first. Hermes's background review runs under the id of the
        session that it reviews, so it gets a copy.
        """
        with self._lock:
            if session_id and task_id:
                self._session_ids_by_task.put(task_id, session_id)
            conversation_id = session_id or self._session_ids_by_task.get(task_id, task_id)
            if refresh:
                self._store.refresh(conversation_id)
            conversation = self._store.get(conversation_id)
            yield copy.deepcopy(conversation) if self._is_background_review() else conversation

    def get_scope(self, conversation: Conversation, task_id: str = "") -> Scope:
        """Return the scope of the current turn of the open `conversation`."""
        return self._scopes.get(conversation.id) or self.reload_scope(conversation, task_id)

    def reload_scope(self, conversation: Conversation, task_id: str = "") -> Scope:
        """Read the settings and project of the open `conversation` again. A subagent uses its parent's."""
        parent_scope = self._scopes.get(conversation.parent_id) if conversation.parent_id else None
        scope = parent_scope or self._resolve_scope(conversation, task_id)
        self._scopes.put(conversation.id, scope)
        return scope

    def save(self, conversation: Conversation) -> None:
        """Write the open `conversation` to disk."""
        if not self._is_background_review():
            self._store.save(conversation)

    def add_subagent(self, parent_id: str, child_id: str) -> None:
        """Create the conversation `child_id` as a subagent of `parent_id`."""
        with self.open(parent_id) as parent:
            self._store.add(parent.create_subagent(child_id, self.get_scope(parent).mode))

    def get_view(self, session_id: str, task_id: str = "") -> ConversationView:
        """Return a snapshot of the conversation that `open(session_id, task_id)` would yield."""
        with self.open(session_id, task_id) as conversation:
            gate, scope = conversation.gate, self.get_scope(conversation, task_id)
            is_enforced = policy.is_enforced(scope)
            max_lines = policy.get_line_limit(gate, scope) if is_enforced else None
            return ConversationView(
                id=conversation.id,
                parent_id=conversation.parent_id,
                is_subagent=conversation.is_subagent,
                platform=conversation.platform,
                scope=scope,
                turn_id=gate.turn_id,
                skill_name=gate.active_skill.name,
                allows_edits=gate.active_skill.edit_policy is EditPolicy.ALLOW,
                max_lines=max_lines,
                is_gate_closed=is_enforced and gate.status is GateStatus.CLOSED,
                needs_design_approval=is_enforced and gate.needs_design_approval(max_lines),
                is_design_unapproved=gate.design_status in (DesignStatus.REJECTED, DesignStatus.UNAPPROVED),
                blocked_paths=gate.blocked_paths,
            )
