"""The parts of a scope that determine how the gate applies."""

from ..library.scope import Scope
from ..library.skill import TDD_SKILL, EditPolicy, Skill
from ..settings import Mode
from .state import GateState

_PREFERRED_SKILLS = (TDD_SKILL, "making-small-changes", "systematic-debugging")


def list_edit_allowing_skills(scope: Scope) -> list[Skill]:
    """Return up to three skills of `scope` that the model can load to open the gate."""
    skills = {
        name: skill
        for name, skill in scope.skills.items()
        if skill.edit_policy is EditPolicy.ALLOW and skill.is_model_invocable
    }
    return [skills[name] for name in _PREFERRED_SKILLS if name in skills] or list(skills.values())[:3]


def is_enforced(scope: Scope) -> bool:
    """Return True if the gate may block writes in `scope`. It never does if no skill could open it."""
    return scope.mode is Mode.ENFORCE and bool(list_edit_allowing_skills(scope))


def get_line_limit(gate: GateState, scope: Scope) -> int | None:
    """Return `max_lines` of the active skill of `gate`, as `scope` defines it."""
    skill = scope.skills.get(gate.active_skill.name)
    return skill.max_lines if skill and skill.edit_policy is EditPolicy.ALLOW else None
