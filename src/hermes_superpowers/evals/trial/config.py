"""The input of one trial. It can be pickled for a worker, and contains no key."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from hermes_superpowers.evals.sandbox.factory import SandboxSpec
from hermes_superpowers.evals.sandbox.files import FileMap, hash_files
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.evals.scenarios.skill_files import SkillSet, strip_front_matter
from hermes_superpowers.gateway.config import GatewayConfig


@dataclass(frozen=True)
class PluginFiles:
    """A plugin's name, and its files by path relative to `~/.hermes/plugins/NAME`."""

    name: str
    files: FileMap

    @property
    def skill_bodies(self) -> dict[str, str]:
        """The text of each SKILL.md without its front matter, by qualified skill name."""
        contents = {PurePosixPath(path): file.content for path, file in self.files.items()}
        return {
            f"{self.name}:{path.parent.name}": strip_front_matter(
                content.decode("utf-8-sig", errors="replace")
            )
            for path, content in contents.items()
            if path.name == "SKILL.md"
        }

    def compute_digest(self) -> str:
        """Return the digest that a run stores for this plugin."""
        return hash_files(self.files)


@dataclass(frozen=True, kw_only=True)
class TrialConfig:
    """Everything that `run_trial` needs."""

    scenario: Scenario
    sandbox: SandboxSpec
    gateway: GatewayConfig
    """It defines each model named below, and its API."""
    bucket: str
    """The ledger bucket that the trial's calls are charged to."""
    plugin: PluginFiles | None = None
    plugin_settings: Mapping[str, Any] = field(default_factory=dict)
    """The arm's settings, which override the scenario's."""
    skills: SkillSet = field(default_factory=SkillSet)
    """The plain Hermes skills to install: those of the scenario and of the arm."""
    agent_model: str | None = None
    """None selects the scripted model."""
    user_model: str | None = None
    judge_model: str | None = None
    script_name: str | None = None
    """The scenario's script that the scripted model plays. None selects the first."""
