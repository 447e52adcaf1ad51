"""The arms of a run. An arm is a plugin or none, its settings, optional plain skills, and a model."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, RootModel

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.core.yaml_loader import load_yaml, parse_yaml
from hermes_superpowers.evals.evidence.model import StoredModel
from hermes_superpowers.evals.sandbox.files import hash_files, prefix_paths, read_directory
from hermes_superpowers.evals.scenarios.skill_files import (
    SKILL_FILE,
    SkillSet,
    find_skills,
    read_installable_files,
    read_skills,
)
from hermes_superpowers.evals.trial.config import PluginFiles
from hermes_superpowers.guest.mappings import merge_mappings

BUNDLED_PLUGIN, NO_PLUGIN = "ours", "none"
_ARM_NAME = re.compile(r"\w[\w.-]*")
_FIRST_RELEASE_EXCLUSIONS = (
    ".env",
    ".venv",
    "venv",
    "node_modules",
    "evals",
    "scenarios",
    "results",
    "scenario.yaml",
)


class Arm(StoredModel):
    """One configuration that every scenario runs under."""

    name: str
    plugin: str
    """`ours`, `none` or the path of a plugin's directory."""
    settings: dict[str, Any] = Field(default_factory=dict)
    skills_path: str | None = None
    """The path of the plain skills under test."""
    model: str | None = None
    """The agent's model, if the run compares several."""


def parse_arms(
    specs: Sequence[str], settings: Sequence[str] = (), skills: Sequence[str] = (), models: Sequence[str] = ()
) -> list[Arm]:
    """Return the arms for the values of `--arm`, `--setting`, `--skill` and `--model`.

    Each `--arm` runs without the skills and with each of them, on each model. Raise UserError for an invalid
    or duplicate value.
    """
    base_arms = _parse_base_arms(specs or [NO_PLUGIN if skills else BUNDLED_PLUGIN])
    _apply_settings(base_arms, settings)
    arms = list(base_arms.values())
    for label, path in _label_skills(skills, reserved_names=set(base_arms)):
        for arm in base_arms.values():
            name = label if arm.name == NO_PLUGIN else f"{arm.name}+{label}"
            arms.append(arm.model_copy(update={"name": name, "skills_path": str(path)}))
    if len(models) > 1:
        arms = [
            arm.model_copy(update={"name": f"{arm.name}@{_to_file_name(model)}", "model": model})
            for model in models
            for arm in arms
        ]
    for name, count in Counter(arm.name for arm in arms).items():
        if count > 1:
            raise UserError(f"{count} arms would be named {name!r}. Give each --skill and --model only once.")
    return arms


def _parse_base_arms(specs: Sequence[str]) -> dict[str, Arm]:
    arms: dict[str, Arm] = {}
    for spec in specs:
        name, _, plugin = spec.partition("=")
        plugin = plugin or name
        if not _ARM_NAME.fullmatch(name) or name in arms:
            raise UserError(f"--arm {spec}: give each arm a unique, plain name, as in --arm mine=PATH.")
        if plugin not in (BUNDLED_PLUGIN, NO_PLUGIN):
            plugin = str(Path(plugin).expanduser().resolve())
        arms[name] = Arm(name=name, plugin=plugin)
    return arms


def _apply_settings(arms: dict[str, Arm], settings: Sequence[str]) -> None:
    earlier_keys: list[str] = []
    for setting in settings:
        if not (match := re.fullmatch(r"([^:]+):([^=]+)=(.*)", setting)):
            raise UserError(
                f"--setting {setting}: write it as ARM:KEY=VALUE, as in --setting ours:mode=advise."
            )
        arm_name, dotted_key, text = match.groups()
        if arm_name not in arms:
            raise UserError(f"--setting {setting}: {format_unknown_name_error('arm', arm_name, arms)}")
        full_key = f"{arm_name}:{dotted_key}."
        if any(full_key.startswith(key) or key.startswith(full_key) for key in earlier_keys):
            raise UserError(f"--setting {setting}: another --setting already sets this key. Give it once.")
        earlier_keys.append(full_key)
        value = parse_yaml(text.encode(), Path("--setting"), RootModel[Any]).root
        for key in reversed(dotted_key.split(".")):
            value = {key: value}
        arms[arm_name].settings = merge_mappings(arms[arm_name].settings, value)


def _label_skills(specs: Sequence[str], reserved_names: set[str]) -> list[tuple[str, Path]]:
    """Label each `[NAME=]DIR` with NAME, or with enough trailing parts of DIR to make the labels distinct."""
    entries = []
    for spec in specs:
        name, separator, text = spec.partition("=")
        if not separator or not _ARM_NAME.fullmatch(name) or Path(spec).exists():
            name, text = "", spec
        if not text:
            raise UserError("--skill is empty. Give a skill's directory, or a directory of skills.")
        path = Path(text).expanduser()
        entries.append((name, (path.parent if path.name == SKILL_FILE else path).resolve()))
    labels: list[str] = []
    for depth in range(1, 10):
        labels = [name or _to_file_name("-".join(path.parts[-depth:])) for name, path in entries]
        if len(set(labels) - reserved_names) == len(labels):
            break
    return [(label, path) for label, (_, path) in zip(labels, entries, strict=True)]


def _to_file_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")


@dataclass(frozen=True)
class ArmFiles:
    """Everything that an arm installs."""

    plugin: PluginFiles | None
    skills: SkillSet

    @property
    def skill_names(self) -> list[str]:
        return [*self.skills.texts, *(self.plugin.skill_bodies if self.plugin else ())]

    @property
    def digest(self) -> str | None:
        """None for an arm that installs nothing."""
        files = (self.plugin.files if self.plugin else {}) | prefix_paths("../skills", self.skills.files)
        return hash_files(files) if files else None


class _PluginManifest(BaseModel):
    name: str


def read_arm_files(arm: Arm, stored_digest: str | None = None) -> ArmFiles:
    """Return the plugin and the skills of `arm`. Raise UserError if a path is not a plugin or a skill.

    The first release omitted more of a plugin's files. If those match `stored_digest`, return those.
    """
    skills = read_skills(find_skills(Path(arm.skills_path))) if arm.skills_path else SkillSet()
    arm_files = ArmFiles(read_plugin(arm), skills)
    if arm_files.plugin and stored_digest not in (None, arm_files.digest) and arm.plugin != BUNDLED_PLUGIN:
        files = read_directory(Path(arm.plugin), _FIRST_RELEASE_EXCLUSIONS)
        if hash_files(files) == stored_digest:
            return ArmFiles(PluginFiles(arm_files.plugin.name, files), skills)
    return arm_files


def read_plugin(arm: Arm) -> PluginFiles | None:
    """Return the plugin of `arm`, without any checks or keys that its repository contains.

    Raise UserError if its directory has no manifest.
    """
    if arm.plugin == NO_PLUGIN:
        return None
    root = paths.get_bundle_directory() if arm.plugin == BUNDLED_PLUGIN else Path(arm.plugin)
    for directory in (root / ".hermes-plugin", root):
        for manifest in directory.glob("plugin.y*ml"):
            if directory == root:
                files = read_installable_files(root)
            else:
                files = prefix_paths(directory.name, read_directory(directory))
                files |= prefix_paths("skills", read_directory(root / "skills"))
            return PluginFiles(load_yaml(manifest, _PluginManifest).name, files)
    raise UserError(
        f"{root} is not a Hermes plugin: it has no plugin.yaml, nor one in .hermes-plugin/. "
        "For a plain skill, use --skill."
    )
