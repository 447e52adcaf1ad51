"""Combines the settings and skills that apply to one conversation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from .. import settings
from ..settings import Mode, ModeSelection, Settings
from .bootstrap import MAX_BOOTSTRAP_CHARS, build_bootstrap, format_index
from .project import Project
from .skill import BOOTSTRAP_SKILL, Skill, merge_skills, read_skill_directory, truncate_text

MAX_PROBLEMS = 20
TRUST_COMMAND = "`hermes superpowers trust`"


@dataclass(frozen=True)
class Scope:
    """The effective settings and skills of a conversation, for one turn."""

    mode: Mode
    mode_source: str
    skills: Mapping[str, Skill]
    """Excludes disabled skills. Empty in mode `off`."""
    disabled_skills: frozenset[str]
    bootstrap: str
    """Empty unless `mode.has_bootstrap`."""
    working_directory: Path
    project: Project | None
    verify: bool
    test_command: str
    """Empty if unset. Never taken from an untrusted project."""
    test_timeout_seconds: float
    problems: tuple[str, ...]
    """Errors in settings and skill files."""
    notices: tuple[str, ...]
    """What an untrusted project changed, and what it requested without effect."""


class SkillLibrary:
    """The built-in skills and those of `skill_dirs`. Each directory is read once."""

    def __init__(self, builtin_directory: Path, hermes_home: Path) -> None:
        self.builtin_directory = builtin_directory
        self._hermes_home = hermes_home
        self._builtin_problems: list[str] = []
        self.builtin_skills = read_skill_directory(builtin_directory, self._builtin_problems)
        self._builtin_index_chars = len(format_index(self.builtin_skills.values(), MAX_BOOTSTRAP_CHARS // 2))
        self._directory_cache: dict[str, tuple[dict[str, Skill], list[str]]] = {}

    def get_installed_skills(self, user: Settings, problems: list[str]) -> dict[str, Skill]:
        """Return the built-in skills merged with those of `user.skill_dirs`, where the first directory wins.

        Errors are appended to `problems`.
        """
        problems += self._builtin_problems
        added: dict[str, Skill] = {}
        for name in user.skill_dirs:
            skills, errors = self._directory_cache.get(name) or self._read_directory(name)
            added |= {key: skill for key, skill in skills.items() if key not in added}
            problems += errors
        return merge_skills(self.builtin_skills, added)

    def build_scope(
        self,
        config: Any,
        working_directory: Path,
        project: Project | None = None,
        platform: str = "",
        conversation_mode: Mode | None = None,
    ) -> Scope:
        """Return the scope for Hermes's `config` and `project`. `conversation_mode` overrides other modes."""
        problems: list[str] = []
        user = settings.parse_user_settings(config, problems)
        local = project.read_settings(problems) if project else Settings()
        is_trusted = bool(project and project.is_trusted)
        selection = settings.select_mode(user, platform, local.mode, is_trusted)
        notices = []
        if conversation_mode:
            selection = ModeSelection(conversation_mode, "this conversation")
        elif project and not is_trusted:
            notices = _list_untrusted_notices(
                local, settings.select_mode(user, platform).mode, selection.mode
            )

        skills = installed = self.get_installed_skills(user, problems)
        if project and is_trusted and project.has_skills:
            skills = project.read_skills(installed, problems)
        disabled = _validate_disabled_skills(user.disabled_skills | local.disabled_skills, skills, problems)
        disabled |= settings.list_skills_disabled_in_hermes(config, platform)
        # If the index is truncated, built-in skills take precedence, then the project's.
        names = sorted(skills, key=lambda name: (name not in self.builtin_skills, name in installed))
        skills = {n: skills[n] for n in names if n not in disabled and selection.mode is not Mode.OFF}
        bootstrap = self._build_bootstrap(installed, skills) if selection.mode.has_bootstrap else ""
        if preamble := skills.get(BOOTSTRAP_SKILL):
            index = format_index(skills.values(), MAX_BOOTSTRAP_CHARS // 2)
            skills[BOOTSTRAP_SKILL] = replace(preamble, appendix=index)

        if len(problems) > MAX_PROBLEMS:
            problems[MAX_PROBLEMS:] = [f"There are {len(problems) - MAX_PROBLEMS:,} more. Fix these first."]
        overrides = local if is_trusted else Settings()
        timeout_seconds = overrides.test_timeout_seconds or user.test_timeout_seconds
        return Scope(
            mode=selection.mode,
            mode_source=selection.source,
            skills=skills,
            disabled_skills=disabled,
            bootstrap=bootstrap,
            working_directory=working_directory,
            project=project,
            verify=user.verify is not False if overrides.verify is None else overrides.verify,
            test_command=overrides.test_command or user.test_command or "",
            test_timeout_seconds=timeout_seconds or settings.DEFAULT_TEST_TIMEOUT_SECONDS,
            problems=tuple(problems),
            notices=tuple(notices),
        )

    def _read_directory(self, name: str) -> tuple[dict[str, Skill], list[str]]:
        directory = self._hermes_home / name
        errors: list[str] = []
        skills = read_skill_directory(directory, errors)
        if not skills and not errors:  # not cached, so that creating the directory needs no restart
            return {}, [f"{settings.CONFIG_KEY}: skill_dirs: no usable skill in {directory}. Check the path."]
        self._directory_cache[name] = skills, errors
        return skills, errors

    def _build_bootstrap(self, installed: Mapping[str, Skill], skills: Mapping[str, Skill]) -> str:
        sources = (installed, self.builtin_skills)
        preambles = [source[BOOTSTRAP_SKILL] for source in sources if BOOTSTRAP_SKILL in source]
        return build_bootstrap(preambles, skills.values(), self._builtin_index_chars)


def _list_untrusted_notices(local: Settings, user_mode: Mode, mode: Mode) -> list[str]:
    if user_mode is Mode.OFF:
        return []
    changes = []
    if mode is not user_mode:
        changes.append(f"lowers the mode from {user_mode} to {mode}")
    if local.disabled_skills:
        changes.append(f"disables {truncate_text(', '.join(sorted(local.disabled_skills)), 120)}")
    notices = [f"This project's .superpowers/settings.json {' and '.join(changes)}."] if changes else []
    ignored_keys = [key for key in settings.TRUSTED_PROJECT_KEYS if getattr(local, key) is not None]
    if local.mode and local.mode is not mode:
        ignored_keys.insert(0, "mode")
    if ignored_keys and mode.has_bootstrap:
        notices.append(f"This project's {', '.join(ignored_keys)} is ignored until you run {TRUST_COMMAND}.")
    return notices


def _validate_disabled_skills(
    disabled: frozenset[str], skills: Mapping[str, Skill], problems: list[str]
) -> frozenset[str]:
    if BOOTSTRAP_SKILL in disabled:
        problems.append(f"disabled_skills: {BOOTSTRAP_SKILL} is the bootstrap. To omit it, use mode manual.")
    for name in sorted(disabled - skills.keys())[:3]:
        suggestions = ", ".join(get_close_matches(name[:64], skills) or list(skills)[:20])
        problems.append(f"disabled_skills: unknown skill {truncate_text(name, 40)!r}. Use: {suggestions}.")
    return disabled - {BOOTSTRAP_SKILL}
