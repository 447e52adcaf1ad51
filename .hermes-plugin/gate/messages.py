"""The gate's messages to the model and to the user."""

from collections.abc import Sequence

from ..library.bootstrap import format_index_line
from ..library.scope import Scope
from ..library.skill import DESIGN_SKILL, PREFIX, TDD_SKILL, EditPolicy, truncate_text
from .policy import get_line_limit, list_edit_allowing_skills
from .state import GateState, WriteDecision

BLOCKED_PREFIX = "Superpowers blocked this write."
"""The eval lab recognizes a blocked write by this text."""
REJECTED_DESIGN_ADVICE = (
    "The user has not approved the design. Write no code in this turn: present the design, ask what should "
    "change, and end the turn."
)
BYPASS_LINE = "the gate is bypassed for the rest of this turn, after two blocked steps"
TDD_NOTE = (
    f"No test has failed yet, and {TDD_SKILL} starts with a failing test. Unless this is a refactoring or "
    "the user waived tests, add the test now and show that it fails without this change."
)

_BLOCK_REASONS = {
    WriteDecision.BLOCK_CLOSED_GATE: "until a skill allows it",
    WriteDecision.BLOCK_LINE_LIMIT: "because the change exceeds the skill's line limit",
    WriteDecision.BLOCK_REJECTED_DESIGN: "because the design was not approved",
}


def describe_paths(paths: Sequence[str]) -> str:
    """Return one short, printable line for the non-empty list `paths`."""
    first = "".join(c if c.isprintable() else "?" for c in truncate_text(paths[0], 80))
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1} more"


def format_block_line(decision: WriteDecision, paths: Sequence[str]) -> str:
    """Return the line that tells the user why `decision` blocked a write to `paths`."""
    return f"blocked a write to {describe_paths(paths)} {_BLOCK_REASONS[decision]}"


def format_block_error(
    decision: WriteDecision, paths: Sequence[str], gate: GateState, scope: Scope, is_subagent: bool
) -> str:
    """Return the tool error that tells the model what to do after `decision` blocked a write to `paths`."""
    if decision is WriteDecision.BLOCK_REJECTED_DESIGN:
        advice = [REJECTED_DESIGN_ADVICE]
    elif decision is WriteDecision.BLOCK_LINE_LIMIT:
        advice = _format_line_limit_advice(gate, scope, is_subagent)
    else:
        advice = _format_closed_gate_advice(gate, scope, is_subagent)
    return "\n".join([f"{BLOCKED_PREFIX} Nothing was written ({describe_paths(paths)}).", *advice])


def format_approval_question(paths: Sequence[str]) -> str:
    """Return the text of the approval prompt for a write to `paths`, or for a subagent if it is empty."""
    action = f"write {describe_paths(paths)}" if paths else "start a subagent"
    return f"Superpowers: you have not approved the design. Allow the agent to implement it and {action}?"


def format_unpredicted_write_note(paths: Sequence[str], scope: Scope) -> str:
    """Return the note for a command that changed `paths` while the gate was closed."""
    names = ", ".join(skill.qualified_name for skill in list_edit_allowing_skills(scope))
    return (
        f"This command changed source ({describe_paths(paths)}) while no skill allows edits. Nothing was "
        f"rolled back. Before you change more, load the skill that fits: {names}."
    )


def format_expiry_note(gate: GateState, now: float) -> str | None:
    """Return a note if the skill that opened `gate` has expired at `now`.

    The bootstrap tells the model not to reload a skill, so without the note its next write would be blocked.
    """
    skill = gate.active_skill
    if skill.edit_policy is not EditPolicy.ALLOW or not skill.is_expired(now):
        return None
    return (
        f"{PREFIX}{skill.name} has expired after six idle hours. "
        "Before any change to code, load the skill that fits, even if it is the same one."
    )


def _format_closed_gate_advice(gate: GateState, scope: Scope, is_subagent: bool) -> list[str]:
    skills = list_edit_allowing_skills(scope)
    if gate.active_skill.edit_policy is not EditPolicy.HOLD:
        opening = "Load"
        if not is_subagent and DESIGN_SKILL in scope.skills:
            skills.append(scope.skills[DESIGN_SKILL])
    elif is_subagent:
        opening = "This work is still being planned. Only if your task asks for code, load"
    else:
        opening = (
            f"The {gate.active_skill.name} skill comes before code: finish it first. If the user has yet to "
            "approve, ask and end the turn. When it is time for code, load"
        )
    return [
        f"{opening} the skill that fits with skill_view, read it, and write in a later step:",
        *map(format_index_line, skills),
        "The user's and the project's instructions win over any skill.",
    ]


def _format_line_limit_advice(gate: GateState, scope: Scope, is_subagent: bool) -> list[str]:
    names = (TDD_SKILL,) if is_subagent else (TDD_SKILL, DESIGN_SKILL)
    return [
        f"{gate.active_skill.name} covers {get_line_limit(gate, scope)} added source lines per user message, "
        "and this exceeds it. Size the work again: load the skill that fits with skill_view, then write.",
        *(format_index_line(scope.skills[name]) for name in names if name in scope.skills),
        "If the user asked for no process, repeat the write: it is blocked only once.",
    ]
