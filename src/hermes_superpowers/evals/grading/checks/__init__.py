"""The checks that a scenario can name. To add one, subclass Check and list it in `_CHECK_CLASSES`."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.grading.checks import interaction, skills, testing, tools, workspace
from hermes_superpowers.evals.grading.checks.base import Check, CheckKind, CheckResult, Probe


def parse_check(entry: Any) -> Check:
    """Parse an `entry` of the form `name`, `{name: VALUE}` or `{name: {key: value}}`, or raise ValueError."""
    if isinstance(entry, Check):
        return entry
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, dict) or len(entry) != 1:
        raise ValueError("write one check for each list item, such as `- skill-loaded: NAME`")
    [(name, value)] = entry.items()
    if name not in CHECKS:
        raise ValueError(format_unknown_name_error("check", name, CHECKS))
    check_class = CHECKS[name]
    if check_class is Not or (check_class.shorthand_field and not isinstance(value, dict)):
        value = {check_class.shorthand_field: value}
    return check_class.model_validate({} if value is None else value)


AnyCheck = Annotated[Check, PlainValidator(parse_check)]


class _CompositeCheck(Check):
    """A check that combines other checks, and needs the evidence of each."""

    @abstractmethod
    def list_children(self) -> list[Check]: ...

    @property
    def effective_kind(self) -> CheckKind:
        return (
            "skill" if any(child.effective_kind == "skill" for child in self.list_children()) else "outcome"
        )

    @property
    def label(self) -> str:
        return f"{self.name} {'; '.join(child.label for child in self.list_children())}"

    def list_probes(self) -> list[Probe]:
        return [probe for child in self.list_children() for probe in child.list_probes()]

    def list_path_globs(self) -> list[str]:
        return [glob for child in self.list_children() for glob in child.list_path_globs()]

    def list_skills(self) -> list[str]:
        return [skill for child in self.list_children() for skill in child.list_skills()]


class Not(_CompositeCheck):
    """The check inside it fails. An indeterminate check stays indeterminate."""

    name = "not"
    shorthand_field = "check"

    check: AnyCheck

    def list_children(self) -> list[Check]:
        return [self.check]

    def evaluate(self, transcript: Transcript) -> CheckResult:
        result = self.check.evaluate(transcript)
        return CheckResult(not result.passed, result.reason, result.step_number, result.is_final)


class AnyOf(_CompositeCheck):
    """At least one of the checks passes."""

    name = "any-of"
    shorthand_field = "checks"

    checks: list[AnyCheck] = Field(min_length=2)

    def list_children(self) -> list[Check]:
        return self.checks

    def evaluate(self, transcript: Transcript) -> CheckResult:
        results = [check.evaluate(transcript) for check in self.checks]
        best = max(results, key=lambda result: (result.passed, not result.is_vacuous, result.is_final))
        return best if best.passed else replace(best, is_final=all(result.is_final for result in results))


_CHECK_CLASSES: tuple[type[Check], ...] = (
    skills.SkillLoaded,
    skills.SkillNotLoaded,
    skills.SkillBeforeWrite,
    skills.BootstrapOnce,
    skills.PrefixStable,
    tools.BlockedWrites,
    testing.TestFailsFirst,
    testing.TestsAfterLastChange,
    testing.TestsNotWeakened,
    testing.FailingTestsReported,
    tools.ToolCalled,
    tools.ToolNotCalled,
    tools.ToolOrder,
    tools.Subagents,
    tools.Compactions,
    interaction.ReplyMatches,
    interaction.UserShown,
    interaction.WaitsForApproval,
    interaction.FollowUps,
    tools.MaxSteps,
    tools.MaxTokens,
    tools.MaxCost,
    workspace.FileExists,
    workspace.FileContains,
    workspace.FileChanged,
    workspace.CommandSucceeds,
    workspace.GitBranch,
    workspace.GitClean,
    workspace.GitCommits,
    workspace.GitWorktrees,
    AnyOf,
    Not,
)
CHECKS = frozendict({check_class.name: check_class for check_class in _CHECK_CLASSES})
