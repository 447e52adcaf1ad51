"""The strict version of quorum's ordering verbs. It is reported, and never decides a verdict."""

from collections.abc import Sequence

from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.grading.checks.base import CheckResult
from hermes_superpowers.evals.grading.checks.skills import SkillBeforeWrite
from hermes_superpowers.evals.quorum.rules import CallPredicate, OrderRule
from hermes_superpowers.evals.quorum.tool_calls import translate_call


def evaluate_strictly(words: Sequence[str], rule: OrderRule, transcript: Transcript) -> CheckResult:
    """Evaluate `rule`, which was parsed from `words`, on what the model had received at each step.

    Subagents count, calls in one step are unordered, and a skill counts once its text is in a request.
    """
    second = _find_first_step(rule.second, transcript)
    if words[0].startswith("skill-"):
        skill = words[1]
        if words[2] in ("Write", "Edit"):
            return SkillBeforeWrite(skill=skill).evaluate(transcript)
        ready_step, prerequisite = transcript.find_skill_load(skill), "the skill"
    else:
        first = _find_first_step(rule.first, transcript)
        ready_step, prerequisite = first and first + 1, "the first call's result"
    if second is None:
        return CheckResult(not rule.requires_second, "no agent made the second call", is_vacuous=True)
    passed = ready_step is not None and ready_step <= second
    reason = f"the model had {'' if passed else 'not '}seen {prerequisite} by step {second}"
    return CheckResult(passed, reason, second, is_final=True)


def _find_first_step(predicate: CallPredicate, transcript: Transcript) -> int | None:
    calls = (translate_call(call.step_number, call.name, call.arguments) for call in transcript.tool_calls)
    return next((call.step_number for call in calls if predicate(call)), None)
