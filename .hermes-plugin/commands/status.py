"""Formats the output of `/superpowers status`."""

from ..gate.state import GateStatus
from ..library.scope import TRUST_COMMAND, Scope
from ..library.skill import PREFIX
from ..settings import Mode
from ..state.conversation import Conversation

CHARS_PER_TOKEN = 4


def format_status(conversation: Conversation, scope: Scope, now: float) -> str:
    """Return the mode, active skill, usage and problems of `conversation` at the time `now`."""
    gate, usage = conversation.gate, conversation.usage
    skill = gate.active_skill
    active_skill = f"{PREFIX}{skill.name} (edits: {skill.edit_policy})" if skill.name else "none"
    if skill.name and skill.is_expired(now):
        active_skill = f"none ({skill.name} expired after six idle hours)"
    loads = ", ".join(name + f" ×{count}" * (count > 1) for name, count in usage.load_counts.items())
    total_tokens = usage.total_chars // CHARS_PER_TOKEN
    cost = (
        f"about {usage.last_request_chars // CHARS_PER_TOKEN:,} input tokens in the last request, "
        f"{total_tokens:,} over {usage.request_count:,} requests"
    )
    lines = [
        f"Mode: {scope.mode} ({scope.mode_source})",
        f"Active skill: {active_skill}",
        f"Loads: {loads or 'none'}",
        f"Blocked writes: {usage.blocked_write_count}",
        f"Cost: {cost if total_tokens else 'none'}",
    ]
    if scope.mode is Mode.ENFORCE and gate.status is GateStatus.BYPASSED:
        lines.append("The gate was bypassed in the last turn, after two blocked steps.")
    if scope.mode is Mode.ENFORCE and gate.status is GateStatus.INACTIVE and gate.has_started_turn:
        lines.append("The gate is inactive: the last turn had no skill_view tool, or skipped middleware.")
    if scope.project and scope.project.has_skills and not scope.project.is_trusted:
        lines.append(f"Project skills are not used until you run {TRUST_COMMAND} in {scope.project.root}.")
    return "\n".join([*lines, *scope.notices, *(f"Problem: {problem}" for problem in scope.problems)])
