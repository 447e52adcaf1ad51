"""Adds the bootstrap and skills to each outgoing request, and records which skills the request contains.

Between compactions the same history always produces the same bytes, which preserves the prompt cache.
"""

import re
from collections.abc import Mapping

from ..commands.parser import find_requested_skills
from ..library.bootstrap import replace_bootstraps
from ..library.scope import Scope
from ..library.skill import BOOTSTRAP_SKILL, Skill
from ..library.skill_tools import RESULT_PREFIX, get_loaded_skill_name
from ..state.conversation import Conversation
from .model_request import OutgoingRequest, TextSegment

# Hermes puts this line before a skill that it loads itself, for `-s`, cron or its own slash command.
_HERMES_LOAD = re.compile(r'^\[(?:IMPORTANT: |Loaded as )[^\n]{0,80}"superpowers:([\w-]+)"[^\n]*\]\n\n', re.M)
_REQUESTED_NOTE = "The user chose this skill for the message above. It is loaded: follow it."
# A restored skill is in the first message, before any older skill that compaction kept.
_RESTORED_NOTE = (
    "You loaded this skill, and compaction removed its text. It replaces any skill between here and the "
    "summary, and applies until you load another."
)
ONE_SHOT_GUIDANCE = (
    "## Skills\n"
    "Load one of the skills below with skill_view(name) only when it carries domain knowledge you lack for "
    "this task. The superpowers: process skills are separate: load one before you change code.\n"
)

SkillOccurrence = tuple[TextSegment, Skill]


class Injector:
    def __init__(self, registered_skills: Mapping[str, Skill], hermes_one_shot_guidance: str = "") -> None:
        """`registered_skills` are the versions that Hermes loads itself.

        `hermes_one_shot_guidance` is the system prompt text with which newer Hermes tells a one-shot not to
        load process skills. It contradicts the gate, so it is replaced with ONE_SHOT_GUIDANCE.
        """
        self._registered_skills = registered_skills
        self._hermes_one_shot_guidance = hermes_one_shot_guidance

    def update_request(
        self, request: OutgoingRequest, conversation: Conversation, scope: Scope, now: float
    ) -> None:
        """Edit `request` for `scope`, and record it in the open `conversation`."""
        can_load_skills = request.has_tool("skill_view")
        bootstrap = scope.bootstrap if can_load_skills and not conversation.is_subagent else ""
        occurrences = self._update_segments(request, scope, bootstrap)
        conversation.gate.on_request(can_load_skills, now)
        _record_new_loads(request, conversation, occurrences, now)

        skills = [skill for _, skill in occurrences]
        active_name = conversation.gate.active_skill.name
        # A subagent inherits the active skill's policy without its text.
        was_loaded = not conversation.is_subagent or active_name in conversation.usage.load_counts
        if was_loaded and active_name in scope.skills and all(skill.name != active_name for skill in skills):
            conversation.injection.restored_skill_name = active_name
        if restored := scope.skills.get(conversation.injection.restored_skill_name):
            request.append_to_first_user_message(_format_skill(restored, _RESTORED_NOTE))
            skills.append(restored)

        conversation.injection.message_count = len(request.messages)
        conversation.usage.record_request(len(bootstrap) + sum(len(s.body) + len(s.appendix) for s in skills))

    def _update_segments(
        self, request: OutgoingRequest, scope: Scope, bootstrap: str
    ) -> list[SkillOccurrence]:
        """Leave exactly one `bootstrap` in `request`, expand skill commands, and return the skills in it."""
        first_user_index, missing_bootstrap = request.find_first_user_index(), bootstrap
        occurrences: list[SkillOccurrence] = []
        for segment in request.find_segments("superpowers", RESULT_PREFIX):
            if segment.role == "tool":
                if loaded := scope.skills.get(get_loaded_skill_name(segment.text)):
                    occurrences.append((segment, loaded))
                continue
            text, skills = self._replace_hermes_loads(segment.text, scope, bool(bootstrap))
            if segment.role == "user":
                expected = missing_bootstrap if segment.message_index == first_user_index else ""
                text, had_bootstrap = replace_bootstraps(text, expected)
                if had_bootstrap and expected:
                    missing_bootstrap = ""
                for skill in filter(None, map(scope.skills.get, find_requested_skills(text))):
                    text += f"\n\n{_format_skill(skill, _REQUESTED_NOTE)}"
                    skills.append(skill)
            elif self._hermes_one_shot_guidance and scope.mode.has_bootstrap:
                text = text.replace(self._hermes_one_shot_guidance, ONE_SHOT_GUIDANCE, 1)
            occurrences += [(segment, skill) for skill in skills]
            if text != segment.text:
                request.set_value(segment.path, text or "(no text)")  # providers reject an empty text
        if missing_bootstrap:
            request.append_to_first_user_message(missing_bootstrap)
        return occurrences

    def _replace_hermes_loads(self, text: str, scope: Scope, has_bootstrap: bool) -> tuple[str, list[Skill]]:
        """Hermes does not know project skills, and 0.19.0 does not expand a preloaded skill's directory."""
        names = _HERMES_LOAD.findall(text) if '"superpowers:' in text else []
        skills = [scope.skills[n] for n in names if n in scope.skills and n in self._registered_skills]
        for skill in skills:
            registered = self._registered_skills[skill.name]
            original = registered.body if registered.body in text else registered.expanded_body
            is_duplicate = has_bootstrap and skill.name == BOOTSTRAP_SKILL
            replacement = "Its text is in the first user message." if is_duplicate else skill.text
            text = text.replace(original, replacement, 1)
        return text, skills


def _format_skill(skill: Skill, note: str) -> str:
    return f'<skill name="{skill.qualified_name}">\n{note}\n\n{skill.text}\n</skill>'


def _record_new_loads(
    request: OutgoingRequest, conversation: Conversation, occurrences: list[SkillOccurrence], now: float
) -> None:
    """Ignore loads that an earlier request contained: they may have expired or been superseded."""
    gate, injection = conversation.gate, conversation.injection
    unanswered_index = request.find_first_unanswered_index()
    first_new_index = min(injection.message_count, unanswered_index)
    if len(request.messages) < injection.message_count:  # after a compaction or `/undo`
        injection.restored_skill_name = ""

    loads = []
    preloaded = [skill for segment, skill in occurrences if segment.role == "system" and skill.edit_policy]
    if preloaded and (preloaded[-1].name != injection.preloaded_skill_name or not gate.active_skill.name):
        injection.preloaded_skill_name = preloaded[-1].name
        loads.append((preloaded[-1], unanswered_index > 0))
    loads += [
        (skill, segment.message_index < unanswered_index)
        for segment, skill in occurrences
        if segment.role != "system" and segment.message_index >= first_new_index
    ]
    for skill, is_replay in loads:
        gate.on_skill_loaded(skill, now, is_replay)
        conversation.usage.record_skill_load(skill.name)
