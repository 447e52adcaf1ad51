"""A project's `.superpowers/` directory. The repository may be untrusted, so its files are only read."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..files import ConfigurationError, get_record_path, read_text, write_record
from ..settings import Settings, parse_project_settings
from .skill import BOOTSTRAP_SKILL, Skill, merge_skills, read_skill

DIRECTORY_NAME = ".superpowers"
MAX_SKILLS = 100


@dataclass(frozen=True)
class Project:
    root: Path
    data_directory: Path
    """Contains the trust records. It is under Hermes's home, so that a repository cannot trust itself."""

    @cached_property
    def is_trusted(self) -> bool:
        return self._get_trust_record_path().exists()

    @property
    def has_skills(self) -> bool:
        return os.path.lexists(self.root / DIRECTORY_NAME / "skills")

    def set_trusted(self, is_trusted: bool) -> None:
        """Write or delete the trust record of this project and its worktrees. Raises OSError."""
        if is_trusted:
            write_record(self._get_trust_record_path(), {"version": 1, "project": str(self.root)})
        else:
            self._get_trust_record_path().unlink(missing_ok=True)

    def read_settings(self, problems: list[str]) -> Settings:
        """Return the contents of settings.json, regardless of trust. Errors are appended to `problems`."""
        try:
            if path := self._list_directory(self.root / DIRECTORY_NAME).get("settings.json"):
                return parse_project_settings(read_text(path, self.root), str(path), problems)
        except ConfigurationError as error:
            problems.append(str(error))
        return Settings()

    def read_skills(self, installed: Mapping[str, Skill], problems: list[str]) -> dict[str, Skill]:
        """Return `installed` with this project's skills and appendices. Errors are appended to `problems`."""
        skills = dict(installed)
        try:
            directories = self._list_directory(self.root / DIRECTORY_NAME / "skills")
        except ConfigurationError as error:
            problems.append(str(error))
            return skills
        if len(directories) > MAX_SKILLS:
            problems.append(
                f"{self.root / DIRECTORY_NAME} has more than {MAX_SKILLS} skills. Use skill_dirs for them."
            )
            return skills
        for name, directory in directories.items():
            try:
                skills = self._merge_skill(skills, name, directory)
            except ConfigurationError as error:
                problems.append(f"Skipped a project skill: {error}")
        return skills

    def _get_trust_record_path(self) -> Path:
        return get_record_path(self.data_directory / "trusted", str(_find_main_checkout(self.root)))

    def _merge_skill(self, skills: dict[str, Skill], name: str, directory: Path) -> dict[str, Skill]:
        files = self._list_directory(directory)
        if path := files.get("skill.md"):
            skill = read_skill(path, self.root)
            if not skill.is_supported:
                return skills
            name = skill.name
            skills = merge_skills(skills, {name: replace(skill, path=directory.resolve() / path.name)})
        if name == BOOTSTRAP_SKILL:
            raise ConfigurationError(f"{directory}: a project cannot change the bootstrap. Rename the skill.")
        if path := files.get("extra.md"):
            if name not in skills:
                raise ConfigurationError(f"{path} extends no skill. Name its directory after one.")
            if text := read_text(path, self.root).strip():
                return {**skills, name: replace(skills[name], appendix=f"\n\n## In this project\n\n{text}")}
        return skills

    def _list_directory(self, directory: Path) -> dict[str, Path]:
        """Return the entries of `directory` by lower-case name."""
        try:
            if not directory.resolve().is_relative_to(self.root):
                raise ConfigurationError(
                    f"{directory} resolves outside {self.root}. Use a directory inside the project."
                )
            paths = sorted(directory.iterdir()) if directory.is_dir() else []
        except (OSError, RuntimeError) as error:
            raise ConfigurationError(f"{directory} cannot be read: {error}") from error
        return {path.name.lower(): path for path in paths}


def find_project(start: Path, data_directory: Path) -> Project | None:
    """Return the nearest directory from `start` upwards that contains `.superpowers` or `.git`, if any.

    The home and root directories are never projects.
    """
    try:
        start, home = start.resolve(), Path.home().resolve()
    except (OSError, RuntimeError):  # the working directory was deleted
        return None
    for directory in (start, *start.parents):
        if directory in (home, directory.parent):
            break
        if os.path.lexists(directory / DIRECTORY_NAME) or os.path.lexists(directory / ".git"):
            return Project(directory, data_directory)
    return None


def _find_main_checkout(root: Path) -> Path:
    """Resolve a linked worktree only if its repository links back: a `.git` file can be forged."""
    with suppress(ConfigurationError, OSError, RuntimeError, ValueError):
        git_directory = (root / read_text(root / ".git", root).removeprefix("gitdir:").strip()).resolve()
        back_link = (git_directory / read_text(git_directory / "gitdir").strip()).resolve()
        if git_directory.parts[-3:-1] == (".git", "worktrees") and back_link == root / ".git":
            return git_directory.parents[2]
    return root
