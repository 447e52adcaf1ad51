"""The gate's state machine. Only the `on_*` methods of GateState change it."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import count
from typing import Any, NamedTuple

from ..files import JsonObject
from ..library.skill import DESIGN_SKILL, EditPolicy, Skill

EXPIRY_SECONDS = 6 * 3600
MAX_BLOCKED_STEPS = 2
MAX_CHECKPOINTS = 20

# Numbers turns and steps across all conversations. A step is one model response with its tool calls.
_IDS = count(1)


class GateStatus(Enum):
    INACTIVE = auto()
    """No request of this turn offered `skill_view`, so the model could not open the gate."""
    CLOSED = auto()
    OPEN = auto()
    BYPASSED = auto()
    """MAX_BLOCKED_STEPS steps were blocked. Writes pass until the turn ends."""


class DesignStatus(Enum):
    APPROVED = auto()
    """Also the status when there is no design."""
    PENDING = auto()
    """The design skill was loaded, and the user has given no input since."""
    REJECTED = auto()
    UNAPPROVED = auto()
    """Implementation began without an answer from the user."""


class WriteDecision(Enum):
    ALLOW = auto()
    BYPASS = auto()
    """The first write that passes a bypassed gate."""
    BLOCK_CLOSED_GATE = auto()
    BLOCK_LINE_LIMIT = auto()
    BLOCK_REJECTED_DESIGN = auto()


class SourceWrite(NamedTuple):
    """The predicted effect of one tool call."""

    paths: Sequence[str]
    added_line_count: int = 0


@dataclass(frozen=True)
class ActiveSkill:
    """The latest loaded skill that has an edit policy."""

    name: str = ""
    edit_policy: EditPolicy | None = None
    last_used_at: float = 0

    def is_expired(self, now: float) -> bool:
        return now - self.last_used_at > EXPIRY_SECONDS

    def to_record(self) -> list[Any]:
        return [self.name, self.edit_policy or "", self.last_used_at]

    @classmethod
    def from_record(cls, name: str, edit_policy: str, last_used_at: float) -> "ActiveSkill":
        return cls(name, EditPolicy(edit_policy) if edit_policy else None, float(last_used_at))


@dataclass
class _Task:
    """State from one user message to the next, shared with subagents."""

    design_status: DesignStatus = DesignStatus.APPROVED
    added_line_count: int = 0
    line_limit_step_id: int | None = None
    blocked_paths: dict[str, None] = field(default_factory=dict)
    """An ordered set."""


@dataclass
class _Turn:
    """State of one turn of one agent. Hermes also starts turns for background results."""

    id: int = field(default_factory=lambda: next(_IDS))
    is_monitored: bool = False
    step_id: int = 0
    has_answer: bool = False
    """Whether the user answered a question in this step."""
    follows_answer: bool = False
    """`has_answer` of the previous step, whose skill loads are reported with this step's request."""
    last_blocked_step_id: int | None = None
    blocked_step_count: int = 0
    is_bypass_reported: bool = False
    loaded_skill_names: set[str] = field(default_factory=set)
    pending_writes: dict[str, SourceWrite] = field(default_factory=dict)
    """The allowed writes of this step that have not finished, by tool call id."""


class GateState:
    """Decides whether a conversation may write source files. Only the active skill outlives a turn."""

    def __init__(self) -> None:
        self._active_skill = ActiveSkill()
        self._checkpoints: dict[str, ActiveSkill] = {}
        """The active skill at the start of recent turns, by a fingerprint of the preceding history."""
        self._task = _Task()
        self._turn = _Turn()
        self._is_subagent = False

    @property
    def active_skill(self) -> ActiveSkill:
        return self._active_skill

    @property
    def has_started_turn(self) -> bool:
        return bool(self._checkpoints)

    @property
    def turn_id(self) -> int:
        return self._turn.id

    @property
    def design_status(self) -> DesignStatus:
        return self._task.design_status

    @property
    def blocked_paths(self) -> tuple[str, ...]:
        return tuple(self._task.blocked_paths)

    @property
    def status(self) -> GateStatus:
        turn = self._turn
        if not turn.is_monitored:
            return GateStatus.INACTIVE
        if self._active_skill.edit_policy is EditPolicy.ALLOW:
            return GateStatus.OPEN
        if turn.blocked_step_count >= MAX_BLOCKED_STEPS and turn.last_blocked_step_id != turn.step_id:
            return GateStatus.BYPASSED
        return GateStatus.CLOSED

    def needs_design_approval(self, max_lines: int | None) -> bool:
        """Return True if a write in this step would implement a design that the user has not approved.

        A change under a skill with `max_lines` is exempt until it continues past that limit.
        """
        if self.status not in (GateStatus.OPEN, GateStatus.BYPASSED):
            return False
        is_small_change = bool(max_lines) and self._task.line_limit_step_id in (None, self._turn.step_id)
        return self.design_status is DesignStatus.REJECTED or (
            self.design_status is DesignStatus.PENDING and not is_small_change
        )

    def on_turn_start(self, history: Sequence[Mapping[str, Any]], is_user_message: bool) -> None:
        """Start a turn after `history`. If an earlier turn had the same history, restore its checkpoint."""
        tail = "".join(str(message.get("content"))[-500:] for message in history[-4:])
        fingerprint = f"{len(history)}:{zlib.crc32(tail.encode(errors='replace'))}"
        fingerprints = list(self._checkpoints)
        if fingerprint in self._checkpoints:  # `/undo` or `/retry`
            self._active_skill = self._checkpoints[fingerprint]
            fingerprints = fingerprints[: fingerprints.index(fingerprint)]
        self._checkpoints = {key: self._checkpoints[key] for key in fingerprints[1 - MAX_CHECKPOINTS :]}
        self._checkpoints[fingerprint] = self._active_skill
        self._turn = _Turn()
        if is_user_message:
            self._task = _Task()
        self._task.blocked_paths.clear()

    def on_request(self, can_load_skills: bool, now: float) -> None:
        """Start a step, and expire the active skill if it has been idle for EXPIRY_SECONDS at `now`."""
        turn = self._turn
        turn.step_id = next(_IDS)
        turn.follows_answer, turn.has_answer = turn.has_answer, False
        turn.is_monitored = can_load_skills
        turn.pending_writes.clear()
        if self._active_skill.is_expired(now):
            self._active_skill = ActiveSkill()

    def on_skill_loaded(self, skill: Skill, now: float, is_replay: bool = False) -> None:
        """Record that the current request contains `skill`. `is_replay` marks a load from an earlier turn."""
        turn = self._turn
        if not skill.edit_policy:
            self.on_activity(now)
            return
        # Reloading a `hold` skill is no progress, and must not postpone the bypass indefinitely.
        if skill.edit_policy is EditPolicy.ALLOW or skill.name not in turn.loaded_skill_names:
            turn.blocked_step_count = 0
        turn.loaded_skill_names.add(skill.name)
        self._active_skill = ActiveSkill(skill.name, skill.edit_policy, now)
        starts_design = skill.name == DESIGN_SKILL and not is_replay and not self._is_subagent
        if starts_design and not turn.follows_answer and self.design_status is DesignStatus.APPROVED:
            self._task.design_status = DesignStatus.PENDING

    def on_activity(self, now: float) -> None:
        """Postpone the expiry of the active skill."""
        self._active_skill = replace(self._active_skill, last_used_at=now)

    def on_user_answer(self) -> None:
        """Record that the user answered a question during this step."""
        self._turn.has_answer = True
        self._task.design_status = DesignStatus.APPROVED

    def on_design_decision(self, status: DesignStatus) -> None:
        """Record the outcome of the approval prompt as `status`."""
        self._task.design_status = status

    def on_write(
        self, call_id: str, write: SourceWrite, is_enforced: bool, max_lines: int | None
    ) -> WriteDecision:
        """Decide whether the tool call `call_id` may perform `write`.

        Every write is allowed if `is_enforced` is false. `max_lines` is the active skill's line limit.
        """
        turn = self._turn
        if not call_id and turn.pending_writes:  # nested in `execute_code`, whose lines are already counted
            write = SourceWrite(write.paths)
        decision = self._decide_write(write, max_lines) if is_enforced else WriteDecision.ALLOW
        if decision in (WriteDecision.ALLOW, WriteDecision.BYPASS):
            self._task.added_line_count += write.added_line_count
            turn.pending_writes[call_id] = write
        else:
            self._task.blocked_paths |= dict.fromkeys(write.paths)
        return decision

    def on_write_finished(self, call_id: str, has_succeeded: bool) -> SourceWrite | None:
        """Return the write of the tool call `call_id` if it succeeded. A failed write adds no lines."""
        write = self._turn.pending_writes.pop(call_id, None)
        if write and not has_succeeded:
            self._task.added_line_count -= write.added_line_count
            return None
        return write

    def create_subagent_state(self) -> "GateState":
        """Return the state of a subagent, which inherits the active skill, the bypass and the task."""
        child = GateState()
        child._active_skill, child._task, child._is_subagent = self._active_skill, self._task, True
        if self.status is GateStatus.BYPASSED:
            child._turn = _Turn(blocked_step_count=MAX_BLOCKED_STEPS, is_bypass_reported=True)
        return child

    def to_record(self) -> JsonObject:
        """Return the stored keys of this state."""
        return {
            **dict(zip(("skill", "edits", "active_at"), self._active_skill.to_record(), strict=True)),
            "earlier": {fingerprint: skill.to_record() for fingerprint, skill in self._checkpoints.items()},
            "watched": self._turn.is_monitored,
        }

    @classmethod
    def from_record(cls, record: JsonObject) -> "GateState":
        """Inverse of `to_record`. Raises KeyError, TypeError or ValueError for an invalid `record`."""
        state = cls()
        state._active_skill = ActiveSkill.from_record(record["skill"], record["edits"], record["active_at"])
        state._checkpoints = {k: ActiveSkill.from_record(*v) for k, v in dict(record["earlier"]).items()}
        state._turn.is_monitored = bool(record["watched"])
        state._is_subagent = bool(record["parent"])
        return state

    def _decide_write(self, write: SourceWrite, max_lines: int | None) -> WriteDecision:
        turn, task, status = self._turn, self._task, self.status
        if status is GateStatus.INACTIVE:
            return WriteDecision.ALLOW
        if task.design_status is DesignStatus.REJECTED:
            return WriteDecision.BLOCK_REJECTED_DESIGN
        if status is GateStatus.CLOSED:
            if turn.last_blocked_step_id != turn.step_id:
                turn.last_blocked_step_id = turn.step_id
                turn.blocked_step_count += 1
            return WriteDecision.BLOCK_CLOSED_GATE
        if status is GateStatus.BYPASSED and not turn.is_bypass_reported:
            turn.is_bypass_reported = True
            return WriteDecision.BYPASS
        exceeds_limit = max_lines and task.added_line_count + write.added_line_count > max_lines
        if exceeds_limit and task.line_limit_step_id is None:
            task.line_limit_step_id = turn.step_id
        return (
            WriteDecision.BLOCK_LINE_LIMIT if task.line_limit_step_id == turn.step_id else WriteDecision.ALLOW
        )
