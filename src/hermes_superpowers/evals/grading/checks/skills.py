"""Checks on which instructions the model received, and when."""

import itertools

from hermes_superpowers.evals.evidence.model import AUXILIARY_AGENT, MAIN_AGENT, TrialStep
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.grading.checks.base import Check, CheckResult

BOOTSTRAP_TAGS = ("<superpowers>", "</superpowers>")


class _SkillCheck(Check):
    kind = "skill"
    shorthand_field = "skill"

    skill: str
    """A plugin skill's qualified name, or the name of a plain Hermes skill."""

    def list_skills(self) -> list[str]:
        return [self.skill]


class SkillLoaded(_SkillCheck):
    """The skill's text was in a request, by any route. A failed load or a support file is not enough."""

    name = "skill-loaded"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        if step_number := transcript.find_skill_load(self.skill):
            return CheckResult(True, "its text reached the model", step_number, is_final=True)
        return CheckResult(False, "its text was in no request")


class SkillNotLoaded(_SkillCheck):
    """The skill's text was in no request."""

    name = "skill-not-loaded"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        loaded = SkillLoaded(skill=self.skill).evaluate(transcript)
        is_missing = self.skill not in transcript.evidence.skills
        return CheckResult(not loaded.passed, loaded.reason, loaded.step_number, loaded.is_final, is_missing)


class SkillBeforeWrite(_SkillCheck):
    """No file changed before the first request that contained the skill's text.

    Markdown, `.superpowers/` and ignored files do not count.
    """

    name = "skill-before-write"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        load_number = transcript.find_skill_load(self.skill)
        change = next(iter(transcript.list_changes()), None)
        if change and (load_number is None or change.next_step_number <= load_number):
            reason = f"{change.path} changed before the model had seen the skill"
            return CheckResult(False, reason, change.next_step_number - 1 or None, is_final=True)
        if load_number is None:
            return CheckResult(True, "the skill was not loaded and no file changed", is_vacuous=True)
        return CheckResult(
            True, "no file had changed when the model saw the skill", load_number, is_final=True
        )


class BootstrapOnce(Check):
    """Each request of the main agent contains exactly one complete bootstrap, and subagents receive none.

    It recognizes this project's bootstrap by its `<superpowers>` tags.
    """

    name = "bootstrap-once"
    kind = "skill"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        evidence = transcript.evidence
        tag_counts = {
            index: [text.count(tag) for tag in BOOTSTRAP_TAGS]
            for index, text in transcript.message_texts.items()
            if evidence.messages[index]["role"] in ("system", "developer", "user")
        }
        # Hermes's closing request at its iteration limit has no tools, and plugins cannot modify it.
        steps = [step for step in transcript.steps if evidence.toolsets[step.toolset_index]]
        for step in steps:
            counts = [tag_counts[index] for index in step.message_indexes if index in tag_counts]
            opened, closed = (sum(count[side] for count in counts) for side in (0, 1))
            if not opened == closed == (step.agent == MAIN_AGENT):
                reason = f"a request of {step.agent} contained {min(opened, closed)} complete copies"
                suffix = " and a truncated one" if opened != closed else ""
                return CheckResult(False, reason + suffix, step.number, is_final=True)
        return CheckResult(True, f"correct in all {len(steps)} requests", is_vacuous=not steps)


class PrefixStable(Check):
    """Each request of the main agent starts with the previous one, so a provider's prompt cache stays valid.

    Hermes's own changes are allowed: compaction, slash commands, retries and temporary reminders.
    """

    name = "prefix-stable"
    kind = "skill"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        evidence = transcript.evidence
        steps = [step for step in evidence.steps if step.agent in (MAIN_AGENT, AUXILIARY_AGENT)]
        # Hermes rewrites the history at a slash command, and around its retries of an empty reply.
        rewritten_steps = {turn.step_count for turn in evidence.turns if turn.text.startswith("/")}
        empty_steps = (step for step in steps if not step.text and not step.tool_calls)
        rewritten_steps |= {step.number + offset for step in empty_steps for offset in (0, 1)}
        pairs = [
            (previous, step)
            for previous, step in itertools.pairwise(steps)
            if previous.agent == step.agent == MAIN_AGENT
            and previous.number not in rewritten_steps
            and evidence.toolsets[step.toolset_index]
        ]
        for previous, step in pairs:
            if reason := _find_prefix_change(previous, step, transcript):
                return CheckResult(False, reason, step.number, is_final=True)
        return CheckResult(True, f"stable across {len(pairs)} pairs of requests", is_vacuous=not pairs)


def _find_prefix_change(previous: TrialStep, step: TrialStep, transcript: Transcript) -> str | None:
    if previous.toolset_index != step.toolset_index:
        return "the tool list changed"
    for offset, index in enumerate(previous.message_indexes):
        if step.message_indexes[offset : offset + 1] != [index]:
            removed_texts = (transcript.message_texts[later] for later in previous.message_indexes[offset:])
            has_reminder = any(text.startswith("[System:") for text in removed_texts)
            return None if has_reminder else f"message {offset + 1} differs from the previous request"
    return None
