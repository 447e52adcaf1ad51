"""Finds and reads skills in the Agent Skills format."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from ..files import ConfigurationError, read_text
from .frontmatter import split_frontmatter

PREFIX = "superpowers:"
BOOTSTRAP_SKILL = "using-superpowers"
DESIGN_SKILL = "brainstorming"
TDD_SKILL = "test-driven-development"
MAX_DEPTH = 6
MAX_DIRECTORIES = 5_000

_NAME = re.compile(r"[a-z0-9_-]{1,64}")
_POSITIVE_INTEGER = re.compile(r"[1-9][0-9]{0,8}")
_SYS_PLATFORMS = {"macos": "darwin", "windows": "win32"}


class EditPolicy(StrEnum):
    """The value of `metadata.superpowers-edits`: whether loading the skill opens or closes the gate."""

    ALLOW = "allow"
    HOLD = "hold"


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    path: Path
    edit_policy: EditPolicy | None = None
    """None for a skill that does not affect the gate."""
    trigger: str = ""
    max_lines: int | None = None
    """The source lines that may be added under this skill in one user turn."""
    is_model_invocable: bool = True
    is_supported: bool = True
    """False if `platforms` names only other operating systems."""
    appendix: str = ""
    """Follows the body: a project's EXTRA.md, or the skill index."""

    @property
    def qualified_name(self) -> str:
        return PREFIX + self.name

    @property
    def expanded_body(self) -> str:
        return self.body.replace("${HERMES_SKILL_DIR}", str(self.path.parent))

    @property
    def text(self) -> str:
        """The text that the model receives."""
        return self.expanded_body + self.appendix


def merge_skills(base: Mapping[str, Skill], overrides: Mapping[str, Skill]) -> dict[str, Skill]:
    """Return `base` updated with `overrides`. An override inherits the metadata that it does not declare."""
    skills = dict(base)
    for name, skill in overrides.items():
        original = base.get(name, skill)
        skills[name] = replace(
            skill,
            edit_policy=skill.edit_policy or original.edit_policy,
            trigger=skill.trigger or original.trigger,
            max_lines=skill.max_lines or original.max_lines,
        )
    return skills


def truncate_text(text: str, max_length: int) -> str:
    """Return `text` limited to `max_length` characters, ending in an ellipsis if it was longer."""
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"


def read_skill(path: Path, root: Path | None = None) -> Skill:
    """Read the SKILL.md at `path`. Raises ConfigurationError if it is invalid or resolves outside `root`."""
    fields, body = split_frontmatter(read_text(path, root))
    if not fields.get("description"):
        raise ConfigurationError(
            f"{path} has no description. Start it with `name:` and `description:` between --- lines."
        )
    if not body:
        raise ConfigurationError(f"{path} has no text after its front matter. Write the skill there.")
    names = (name.lower().replace(" ", "-") for name in (fields.get("name", ""), path.parent.name))
    name = next(filter(_NAME.fullmatch, names), None)
    if name is None:
        raise ConfigurationError(f"{path} has no valid name. Use up to 64 letters a-z, digits and hyphens.")
    for key in ("superpowers-edits", "superpowers-max-lines"):
        if key in fields:
            raise ConfigurationError(f"{path}: {key} is at the top level. Move it under `metadata:`.")
    return Skill(
        name,
        fields["description"],
        body,
        path,
        edit_policy=_parse_edit_policy(fields.get("metadata.superpowers-edits", ""), path),
        trigger=fields.get("metadata.superpowers-trigger", ""),
        max_lines=_parse_max_lines(fields.get("metadata.superpowers-max-lines", ""), path),
        is_model_invocable=fields.get("disable-model-invocation", "").lower() not in ("true", "yes", "on"),
        is_supported=_matches_operating_system(fields.get("platforms", "")),
    )


def iterate_skill_files(root: Path) -> Iterator[Path]:
    """Yield each SKILL.md under `root`, in any letter case, except those inside another skill.

    Raises ConfigurationError after MAX_DIRECTORIES directories.
    """
    for index, (directory, subdirectories, file_names) in enumerate(os.walk(root, followlinks=True)):
        if index == MAX_DIRECTORIES:
            raise ConfigurationError(
                f"{root} contains more than {MAX_DIRECTORIES:,} directories. Name one closer to the skills."
            )
        depth = len(Path(directory).parts) - len(root.parts)
        file_name = min((name for name in file_names if name.lower() == "skill.md"), default=None)
        if file_name:
            yield Path(directory, file_name)
        if (file_name and depth) or depth == MAX_DEPTH:
            subdirectories.clear()
        subdirectories[:] = sorted(n for n in subdirectories if n[0] != "." and n != "node_modules")


def read_skill_directory(root: Path, problems: list[str]) -> dict[str, Skill]:
    """Return the skills under `root` for this operating system, by name.

    An invalid skill is skipped, and its error is appended to `problems`.
    """
    skills: dict[str, Skill] = {}
    try:
        for path in iterate_skill_files(root):
            try:
                skill = read_skill(path)
            except ConfigurationError as error:
                problems.append(f"Skipped a skill: {error}")
                continue
            if skill.is_supported and (first := skills.setdefault(skill.name, skill)).body != skill.body:
                problems.append(f"Skipped a skill: {path} has the same name as {first.path}. Rename one.")
    except ConfigurationError as error:
        problems.append(str(error))
    return skills


def find_builtin_directory(plugin_directory: Path) -> Path:
    """Return the built-in skills' directory, inside or beside `plugin_directory`.

    Raises ConfigurationError if neither exists.
    """
    candidates = (plugin_directory / "skills", plugin_directory.parent / "skills")
    for candidate in candidates:
        if any(candidate.glob("*/SKILL.md")):
            return candidate
    raise ConfigurationError(
        f"No skills in {candidates[0]} or {candidates[1]}. Install the whole repository, not a subdirectory: "
        "hermes plugins install <git URL> --force --enable"
    )


def _parse_edit_policy(value: str, path: Path) -> EditPolicy | None:
    try:
        return EditPolicy(value.lower()) if value else None
    except ValueError as error:
        raise ConfigurationError(
            f"{path}: superpowers-edits is {value[:40]!r}. Use allow or hold."
        ) from error


def _parse_max_lines(value: str, path: Path) -> int | None:
    if value and not _POSITIVE_INTEGER.fullmatch(value):
        raise ConfigurationError(f"{path}: superpowers-max-lines is {value[:40]!r}. Use a positive integer.")
    return int(value) if value else None


def _matches_operating_system(platforms: str) -> bool:
    """Apply Hermes's rule for `platforms`, since its `skill_view` refuses a skill that does not match."""
    names = re.findall(r"\w[\w-]*", platforms.lower())
    return not names or any(sys.platform.startswith(_SYS_PLATFORMS.get(name, name)) for name in names)
