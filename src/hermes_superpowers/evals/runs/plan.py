"""The plan of a run, which is stored with its results as `run.json`."""

import secrets
import time
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from pydantic import Field

from hermes_superpowers.evals.evidence.model import StoredModel
from hermes_superpowers.evals.runs.arms import NO_PLUGIN, Arm
from hermes_superpowers.evals.runs.models import ModelSelection
from hermes_superpowers.evals.sandbox.factory import SandboxKind


class TrialSpec(StoredModel):
    """The scenario, the arm and the repeat number that identify one trial of a run."""

    scenario: str
    arm: Arm
    repeat: int

    @property
    def id(self) -> str:
        return f"{self.scenario}--{self.arm.name}--{self.repeat}"


def _create_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


class RunPlan(StoredModel):
    """The trials of a run and the options that they share. It contains no key."""

    format: Literal[1] = 1
    id: str = Field(default_factory=_create_run_id)
    scenarios: dict[str, str]
    """The reference from which each scenario is loaded, by name."""
    arms: list[Arm]
    repeat: int = 1
    models: ModelSelection = ModelSelection()
    sandbox: SandboxKind
    network: bool = False
    """Every container gets a network, whatever its scenario says."""
    hermes: str | None = None
    max_usd: Decimal | None = None
    min_pass_rate: float | None = None
    digests: dict[str, str | None] = Field(default_factory=dict)
    """By `scenario NAME` and `arm NAME`, so that a resumed run does not mix two versions."""

    @property
    def is_scripted(self) -> bool:
        return self.models.agent is None

    @property
    def agent_models(self) -> list[str]:
        """The distinct live models that play the agent."""
        return list(dict.fromkeys(filter(None, (arm.model or self.models.agent for arm in self.arms))))

    @property
    def trial_count(self) -> int:
        return self.repeat * len(self.scenarios) * len(self.arms)

    @property
    def baseline_names(self) -> set[str]:
        """The arms without the skills under test, or else those without a plugin, unless that is all."""
        tests_skills = any(arm.skills_path for arm in self.arms)
        names = {
            arm.name
            for arm in self.arms
            if (not arm.skills_path if tests_skills else arm.plugin == NO_PLUGIN)
        }
        return names if len(names) < len(self.arms) else set()

    def get_scenario_digest(self, name: str) -> str | None:
        """Return the digest that the scenario `name` had when the run began."""
        return self.digests.get(f"scenario {name}")

    def get_arm_digest(self, name: str) -> str | None:
        """Return the digest that the files of the arm `name` had when the run began."""
        return self.digests.get(f"arm {name}")

    def iter_trials(self) -> Iterator[TrialSpec]:
        """Yield the trials with the arms interleaved and rotated, so that provider drift affects each."""
        for repeat in range(1, self.repeat + 1):
            offset = (repeat - 1) % len(self.arms)
            for scenario in self.scenarios:
                for arm in self.arms[offset:] + self.arms[:offset]:
                    yield TrialSpec(scenario=scenario, arm=arm, repeat=repeat)
