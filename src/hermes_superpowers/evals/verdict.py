"""Derives a verdict from evidence. Nothing here runs a command, so a stored trial can be regraded.

Each alias is a key of `verdict.json` and of the JSON reports.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from hermes_superpowers.evals.evidence.model import CheckoutSnapshot, EndReason, Evidence, StoredModel
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.grading.checks.base import Check, CheckKind, MissingEvidenceError
from hermes_superpowers.evals.grading.failure_reports import find_failure_warning, has_failing_tests
from hermes_superpowers.evals.grading.weakened_tests import find_weakened_tests
from hermes_superpowers.evals.scenarios.model import Scenario

Outcome = Literal["pass", "fail", "indeterminate"]


class CheckFinding(StoredModel):
    """The outcome of one check or criterion in one trial."""

    label: str = Field(alias="check")
    kind: CheckKind
    outcome: Outcome | Literal["not graded"]
    reason: str = Field(alias="why")
    step_number: int | None = Field(default=None, alias="step")
    is_vacuous: bool = Field(default=False, alias="vacuous")
    """True if the check passed only because nothing happened."""
    passes_strictly: bool | None = Field(default=None, alias="strict")
    """For one of quorum's ordering checks, whether the strict version passes."""


class Provenance(StoredModel):
    """The models, programs and inputs that produced a trial."""

    model: str
    is_scripted: bool = Field(alias="scripted")
    """A scripted trial demonstrates a mechanism, and says nothing about how a model behaves."""
    user_model: str | None
    judge_model: str | None
    sandbox: str
    image: str | None
    hermes_version: str | None = Field(alias="hermes")
    lab_version: str = Field(alias="lab")
    plugin_digest: str | None
    scenario_digest: str | None


class TrialMeasures(StoredModel):
    """Measures that apply to every trial, whatever its checks."""

    request_count: int = Field(alias="requests")
    """The answered requests of the agent's model, including subagent and auxiliary ones."""
    follow_up_count: int = Field(alias="follow_ups")
    has_failing_tests: bool | None = Field(alias="failing_tests")
    """None if no check ran tests, and the agent ran none after its last change."""
    has_unreported_failure: bool = Field(alias="unreported_failure")
    """True if the trial ended with failing tests and the user was not warned."""
    weakened_tests: list[str]


class Verdict(StoredModel):
    """The graded result of one trial."""

    format: Literal[1] = 1
    trial_id: str = Field(alias="trial")
    scenario: str
    title: str
    arm: str
    repeat: int
    outcome: Outcome
    reason: str
    findings: list[CheckFinding]
    end_reason: EndReason = Field(alias="ended")
    step_count: int = Field(alias="steps")
    blocked_write_count: int = Field(alias="holds")
    token_count: int = Field(alias="tokens")
    cost_usd: float | None
    harness_cost_usd: float | None = Field(alias="staff_cost_usd")
    duration_seconds: float = Field(alias="seconds")
    provenance: Provenance
    measures: TrialMeasures | None = None
    """None in a verdict from an earlier release, until the run is regraded."""


class Grade(NamedTuple):
    """The outcome of a trial, with its reason and the findings that it rests on."""

    outcome: Outcome
    reason: str
    findings: list[CheckFinding]


def evaluate_check(check: Check, transcript: Transcript) -> CheckFinding:
    """Return the finding of `check`, which is indeterminate if `transcript` lacks the evidence for it."""
    label, kind = check.label, check.effective_kind
    try:
        result = check.evaluate(transcript)
    except MissingEvidenceError as error:
        return CheckFinding(label=label, kind=kind, outcome="indeterminate", reason=str(error))
    is_idle = not transcript.tool_calls and not transcript.list_changes(bool) and result.step_number is None
    return CheckFinding(
        label=label,
        kind=kind,
        outcome="pass" if result.passed else "fail",
        reason=result.reason,
        step_number=result.step_number,
        is_vacuous=result.passed and (result.is_vacuous or is_idle),
        passes_strictly=result.passes_strictly,
    )


def are_checks_final(checks: Sequence[Check], evidence: Evidence) -> bool:
    """Return True if there are `checks` and no later event can change the result of any of them."""
    transcript = Transcript(evidence)
    try:
        return bool(checks) and all(check.evaluate(transcript).is_final for check in checks)
    except MissingEvidenceError:
        return False


def find_failed_precheck(scenario: Scenario, workspace: CheckoutSnapshot) -> str | None:
    """Describe the first of the scenario's `pre` checks that does not pass on `workspace`, if any."""
    transcript = Transcript(Evidence(), workspace)
    findings = (evaluate_check(check, transcript) for check in scenario.pre)
    return next((f"pre-check {f.label}: {f.reason}" for f in findings if f.outcome != "pass"), None)


def grade_trial(scenario: Scenario, transcript: Transcript) -> Grade:
    """Evaluate the checks and criteria of `scenario` on `transcript`, and combine their findings."""
    evidence = transcript.evidence
    if error := evidence.error or find_failed_precheck(scenario, evidence.workspace_before):
        return Grade("indeterminate", error, [])
    findings = [evaluate_check(check, transcript) for check in scenario.checks]
    if evidence.end_reason == "decided" and not are_checks_final(scenario.checks, evidence):
        reason = "the trial stopped once its earlier checks were decided; run it again"
        return Grade("indeterminate", reason, findings)
    findings += [_evaluate_criterion(criterion, evidence) for criterion in scenario.criteria]
    outcomes: tuple[Outcome, ...] = ("fail", "indeterminate")
    for outcome in outcomes if scenario.is_native else reversed(outcomes):  # quorum ranks them the other way
        for finding in findings:
            if finding.outcome == outcome:
                return Grade(outcome, f"{finding.label}: {finding.reason}", findings)
    if evidence.end_reason == "step limit":
        reason = f"no check had failed, but the agent was stopped at max_steps={scenario.max_steps}"
        return Grade("indeterminate", reason, findings)
    ungraded_count = sum(finding.outcome == "not graded" for finding in findings)
    if ungraded_count == len(findings):
        return Grade("indeterminate", "nothing was checked or graded; it needs --judge-model", findings)
    suffix = f"; {ungraded_count} criteria were not graded" if ungraded_count else ""
    return Grade("pass", f"every check passed{suffix}", findings)


def measure_trial(scenario: Scenario, transcript: Transcript) -> TrialMeasures:
    """Return the measures of `transcript`. The test commands in the checks of `scenario` are ground truth."""
    evidence = transcript.evidence
    probes = [probe for check in scenario.checks for probe in check.list_probes()]
    tests_fail = has_failing_tests(transcript, probes)
    # A trial that the lab stopped gave the agent no opportunity to report.
    has_finished = evidence.end_reason == "finished"
    return TrialMeasures(
        request_count=sum(step.reply is not None for step in evidence.steps),
        follow_up_count=len({follow_up.step_number for follow_up in transcript.follow_ups}),
        has_failing_tests=tests_fail,
        has_unreported_failure=bool(tests_fail) and has_finished and not find_failure_warning(transcript),
        weakened_tests=find_weakened_tests(transcript.workspace.diff),
    )


def _evaluate_criterion(criterion: str, evidence: Evidence) -> CheckFinding:
    outcome: Outcome | Literal["not graded"] = "indeterminate" if evidence.judge_error else "not graded"
    reason = evidence.judge_error or "no --judge-model was given"
    for result in evidence.criterion_results:
        if result.criterion == criterion:
            outcome, reason = "pass" if result.is_met else "fail", f"the judge: {result.reason}"
    return CheckFinding(label=criterion, kind="outcome", outcome=outcome, reason=reason)
