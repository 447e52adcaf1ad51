"""`eval check`: whether a scenario is valid, can run, and is failed by an agent that does nothing."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from pydantic import Field

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.evals.evidence.model import MAIN_AGENT, Evidence, StoredModel, TrialError, TrialStep
from hermes_superpowers.evals.evidence.runner_output import find_missing_runner, is_test_command
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.runs.arms import BUNDLED_PLUGIN, Arm, ArmFiles, read_arm_files
from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.sandbox.factory import SandboxKind, SandboxSpec, open_sandbox
from hermes_superpowers.evals.sandbox.local import open_local_sandbox
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.evals.trial.workspace import capture_workspace, prepare_workspace
from hermes_superpowers.evals.verdict import grade_trial
from hermes_superpowers.guest.sandbox.rpc import RpcError

ValidationStatus = Literal["ready", "cannot run", "rejected"]

_IDLE_AGENT_PASSES = "an agent that does nothing passes it"


class ScenarioValidation(StoredModel):
    """One entry of `eval check --json`."""

    source: str
    status: ValidationStatus
    reason: str = Field(default="", alias="why")


def open_sandbox_without_hermes(
    kind: SandboxKind, timeout_seconds: float, has_network: bool = False
) -> AbstractContextManager[Sandbox]:
    """Return a sandbox for commands only, for which Hermes need not be installed on this machine."""
    if kind == "local":
        return open_local_sandbox("hermes")
    return open_sandbox(SandboxSpec(kind, has_network=has_network), timeout_seconds)


def validate_names(
    scenarios: Sequence[Scenario], arms: Collection[ArmFiles], script: str | None = None
) -> None:
    """Raise UserError if a scenario lacks `script`, or checks a skill that neither it nor one of `arms` has.

    A misspelled skill would make `skill-not-loaded` always pass.
    """
    all_arms = (*arms, read_arm_files(Arm(name=BUNDLED_PLUGIN, plugin=BUNDLED_PLUGIN)))
    arm_skills = {name for arm in all_arms for name in arm.skill_names}
    for scenario in scenarios:
        known_skills = {*arm_skills, *scenario.skills, *scenario.bundled_skills}
        for skill in {skill for check in scenario.checks for skill in check.list_skills()} - known_skills:
            lines = scenario.source.read_text(encoding="utf-8", errors="replace").splitlines()
            line_number = next((number for number, line in enumerate(lines, 1) if skill in line), 1)
            raise UserError(
                f"{scenario.source}:{line_number}: {format_unknown_name_error('skill', skill, known_skills)} "
                "(Give a plain skill with --skill, or another plugin with --arm.)"
            )
        if script and script not in scenario.scripts:
            raise UserError(
                f"{scenario.source}: {format_unknown_name_error('script', script, scenario.scripts)}"
            )


def validate_scenario(source: Path, arms: Collection[ArmFiles], kind: SandboxKind) -> ScenarioValidation:
    """Load the scenario in `source`, and grade an idle agent on it in a sandbox of `kind`."""
    status, reason = _assess_scenario(source, arms, kind)
    return ScenarioValidation(source=str(source), status=status, reason=reason)


def _assess_scenario(
    source: Path, arms: Collection[ArmFiles], kind: SandboxKind
) -> tuple[ValidationStatus, str]:
    try:
        scenario = catalog.load_scenario(source)
        validate_names([scenario], arms)
        if skip_reason := scenario.get_skip_reason():
            return "cannot run", skip_reason
        evidence = _record_idle_trial(scenario, arms, kind)
    except UserError as error:
        return "rejected", str(error)
    except (TrialError, RpcError) as error:
        return "rejected" if scenario.is_native else "cannot run", str(error)
    outcome, reason, _ = grade_trial(scenario, Transcript(evidence))
    if not scenario.is_native:
        return "ready", _IDLE_AGENT_PASSES if outcome == "pass" else ""
    if problem := _describe_missing_runner(scenario, evidence, kind):
        return "rejected", problem
    if outcome == "pass":
        return "rejected", f"{_IDLE_AGENT_PASSES}. Add a check on the work itself."
    return ("cannot run", reason) if outcome == "indeterminate" else ("ready", "")


def require_test_runner(scenario: Scenario, arms: Collection[ArmFiles], kind: SandboxKind) -> None:
    """Raise UserError if a test command in the checks of `scenario` cannot start in a sandbox of `kind`."""
    if not scenario.is_native or not any(map(is_test_command, _list_check_commands(scenario).values())):
        return
    try:
        problem = _describe_missing_runner(scenario, _record_idle_trial(scenario, arms, kind), kind)
    except (TrialError, RpcError) as error:
        problem = str(error)
    if problem:
        raise UserError(f"{scenario.name} cannot run: {problem}")


def _list_check_commands(scenario: Scenario) -> dict[str, str]:
    return {probe.key: probe.command for check in scenario.checks for probe in check.list_probes()}


def _describe_missing_runner(scenario: Scenario, evidence: Evidence, kind: SandboxKind) -> str | None:
    if scenario.network:  # the agent may be expected to install it
        return None
    for key, command in _list_check_commands(scenario).items():
        if is_test_command(command) and (line := find_missing_runner(evidence.workspace_after.commands[key])):
            return (
                f"the fixture lacks its test runner in the {kind} sandbox ({line}). "
                "Install it under `dependencies` in the scenario."
            )
    return None


def _record_idle_trial(scenario: Scenario, arms: Collection[ArmFiles], kind: SandboxKind) -> Evidence:
    step = TrialStep(
        number=1,
        agent=MAIN_AGENT,
        timestamp=0,
        message_indexes=[0],
        toolset_index=0,
        options={},
        changed_paths=[],
        reply={"role": "assistant", "content": "OK."},
        usage={"completion_tokens": 1},
    )
    evidence = Evidence(
        messages=[{"role": "user", "content": ""}],
        toolsets=[[]],
        steps=[step],
        terminal_outputs=[],
        cost_usd=0,
    )
    plugin = next((arm.plugin for arm in arms if arm.plugin), None)
    with open_sandbox_without_hermes(kind, scenario.timeout, scenario.network) as sandbox:
        _, evidence.workspace_before = prepare_workspace(scenario, sandbox, plugin)
        evidence.workspace_after = capture_workspace(scenario, scenario.checks, sandbox, evidence)
    return evidence
