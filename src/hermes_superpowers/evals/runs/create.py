"""Turns the options of `eval run` into a stored plan, and rejects what cannot work before any spending."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.runs.arms import Arm, ArmFiles, read_arm_files
from hermes_superpowers.evals.runs.models import ModelSelection
from hermes_superpowers.evals.runs.plan import RunPlan
from hermes_superpowers.evals.runs.scheduler import compute_digests
from hermes_superpowers.evals.runs.store import RunStore
from hermes_superpowers.evals.runs.validation import require_test_runner, validate_names
from hermes_superpowers.evals.sandbox.factory import SandboxKind, SandboxSpec, ensure_prerequisites
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.scenarios.model import Scenario
lazy from hermes_superpowers.evals.sandbox.image import is_engine_available


def create_run(
    scenarios: Sequence[Scenario],
    arms: list[Arm],
    models: ModelSelection,
    *,
    notify: Callable[[str], None],
    repeat: int = 1,
    sandbox: SandboxKind | None = None,
    network: bool = False,
    hermes: Path | None = None,
    max_usd: Decimal | None = None,
    min_pass_rate: float | None = None,
    is_remote: bool = False,
    output_directory: Path | None = None,
) -> RunStore:
    """Store a run of `scenarios` on `arms`, and prepare its sandbox, reporting progress to `notify`.

    `is_remote` means that a cluster's workers have the keys and sandboxes. The other parameters are the
    options of `eval run`. Raise UserError if the run could not work.
    """
    arm_files = validate_run(scenarios, arms, models, needs_key=not is_remote)
    plan = RunPlan(
        scenarios={scenario.name: catalog.get_reference(scenario) for scenario in scenarios},
        arms=arms,
        repeat=repeat,
        models=models,
        sandbox=choose_sandbox(
            sandbox, is_live=bool(models.agent), has_hermes=bool(hermes), is_remote=is_remote
        ),
        network=network,
        hermes=str(hermes.expanduser().absolute()) if hermes else None,
        max_usd=max_usd,
        min_pass_rate=min_pass_rate,
        digests=compute_digests({scenario.name: scenario for scenario in scenarios}, arm_files),
    )
    if not is_remote:
        ensure_prerequisites(SandboxSpec(plan.sandbox, plan.hermes), notify)
    if models.agent and not (is_remote or network):
        for scenario in scenarios:
            require_test_runner(scenario, arm_files.values(), plan.sandbox)
    return RunStore.create(plan, output_directory)


def validate_run(
    scenarios: Sequence[Scenario], arms: Sequence[Arm], models: ModelSelection, *, needs_key: bool
) -> dict[str, ArmFiles]:
    """Return the files of `arms` by name. Raise UserError if they, `scenarios` and `models` do not fit."""
    models.validate_options(arms, needs_key=needs_key)
    for scenario in scenarios:
        if not scenario.user and not models.user:
            raise UserError(f"{scenario.name} is a story for a model to play. Name one with --user-model.")
    arm_files = {arm.name: read_arm_files(arm) for arm in arms}
    validate_names(scenarios, arm_files.values(), models.script)
    return arm_files


def choose_sandbox(
    requested_kind: SandboxKind | None,
    *,
    is_live: bool = False,
    has_hermes: bool = False,
    is_remote: bool = False,
) -> SandboxKind:
    """Return `requested_kind`, or else `docker` if it is available and `--hermes` was not given.

    Raise UserError instead of choosing `local` for a live model.
    """
    if requested_kind == "docker" and has_hermes:
        raise UserError("The container has its own Hermes. Omit --hermes, or use --sandbox local.")
    if requested_kind:
        return requested_kind
    if not has_hermes and (is_remote or is_engine_available()):
        return "docker"
    if is_live:
        cause = "--hermes runs outside Docker" if has_hermes else "No Docker engine answers"
        raise UserError(
            f"{cause}, and a live model would run commands on this machine with your permissions. "
            "Use Docker, or accept that with --sandbox local."
        )
    return "local"
