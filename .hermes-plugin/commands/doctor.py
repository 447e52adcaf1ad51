"""`hermes superpowers doctor`."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from .. import settings
from ..budget import REDIRECT_SETTINGS_PATH
from ..files import ConfigurationError
from ..host import hermes_api
from ..library.scope import TRUST_COMMAND, Scope, SkillLibrary
from ..library.skill_tools import find_name_conflicts, is_bundled_skill
from .findings import DoctorFinding, FindingLevel

OK, NOTE, FAULT = FindingLevel.OK, FindingLevel.NOTE, FindingLevel.FAULT
_MANIFEST_NAME = re.compile(r"""^name:\s*["']?superpowers["']?\s*$""", re.MULTILINE)


def diagnose_plugin(
    library: SkillLibrary, scope: Scope, data_directory: Path, missing_features: list[str]
) -> Iterator[DoctorFinding]:
    """Yield findings on the installation, the settings of `scope`, name conflicts and Hermes."""
    yield from _check_installation(library, data_directory)
    yield from _check_settings(scope)
    yield from _check_name_conflicts(scope)
    yield from _check_hermes(missing_features)


def print_findings(findings: Iterable[DoctorFinding], as_json: bool) -> int:
    """Print `findings` as text or JSON, and return the exit code: 1 if any is a fault."""
    findings = list(findings)
    has_fault = any(finding.level is FAULT for finding in findings)
    if as_json:
        entries = [{"level": finding.level, "text": finding.text} for finding in findings]
        print(json.dumps({"ok": not has_fault, "findings": entries}))
    else:
        print("\n".join(f"{finding.level:<6}{finding.text}" for finding in findings))
    return int(has_fault)


def _check_installation(library: SkillLibrary, data_directory: Path) -> Iterator[DoctorFinding]:
    yield DoctorFinding(OK, f"{len(library.builtin_skills)} skills in {library.builtin_directory}")
    plugins_directory = hermes_api.get_home() / "plugins"
    for manifest in (*plugins_directory.glob("*/plugin.yaml"), *plugins_directory.glob("*/*/plugin.yaml")):
        is_this_plugin = manifest.resolve().is_relative_to(library.builtin_directory.parent)
        if not is_this_plugin and _MANIFEST_NAME.search(manifest.read_text("utf-8", errors="replace")):
            yield DoctorFinding(FAULT, f"{manifest.parent} is also a plugin named superpowers. Remove one.")
    try:
        data_directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=data_directory).close()
    except OSError as error:
        yield DoctorFinding(
            FAULT, f"State cannot be saved: {error}. Make {data_directory} a writable directory."
        )


def _check_settings(scope: Scope) -> Iterator[DoctorFinding]:
    size = f"{len(scope.skills)} skills, a bootstrap of {len(scope.bootstrap):,} characters"
    yield DoctorFinding(OK, f"Mode here: {scope.mode} ({scope.mode_source}); {size}")
    yield from (DoctorFinding(NOTE, notice) for notice in scope.notices)
    yield from (DoctorFinding(FAULT, problem) for problem in scope.problems)
    if platforms := settings.parse_user_settings(hermes_api.get_config(), []).platforms:
        known_names = hermes_api.list_platform_names()
        for name in platforms.keys() - known_names:
            choices = ", ".join(sorted(known_names))
            yield DoctorFinding(FAULT, f"{settings.CONFIG_KEY}: unknown platform {name!r}. Use: {choices}.")
    if scope.project and scope.project.has_skills and not scope.project.is_trusted:
        yield DoctorFinding(NOTE, f"This project's skills are not used. Read them, then run {TRUST_COMMAND}.")


def _check_name_conflicts(scope: Scope) -> Iterator[DoctorFinding]:
    directories = hermes_api.list_skill_directories()
    try:
        conflicts = find_name_conflicts(directories, scope.skills)
    except ConfigurationError as error:
        yield DoctorFinding(NOTE, f"Bare skill names are left to Hermes: {error}")
        return
    for name, paths in sorted(conflicts.items()):
        if user_paths := [path for path in paths if not is_bundled_skill(path, name, directories[0])]:
            text = f"The bare name {name} loads your {user_paths[0]}. Rename it to load the plugin's instead."
            yield DoctorFinding(NOTE, text)
        else:
            text = f"Hermes also bundles {name}; the bare name loads the plugin's, except in mode manual"
            yield DoctorFinding(OK, text)


def _check_hermes(missing_features: list[str]) -> Iterator[DoctorFinding]:
    for feature in missing_features:
        yield DoctorFinding(FAULT, f"This Hermes lacks {feature}. Update Hermes and the plugin.")
    if not missing_features:
        yield DoctorFinding(OK, "Hermes has every hook and function that the plugin uses")
    model = hermes_api.get_config_section("model")
    if "codex_app_server" in (model.get("openai_runtime"), model.get("api_mode")):
        yield DoctorFinding(FAULT, "codex_app_server bypasses the plugin's gate. Use `/codex-runtime auto`.")
    toolsets = hermes_api.get_config_section("platform_toolsets").get("cli") or ["skills"]
    has_skills = any(
        name in ("skills", "all", "coding") or str(name).startswith("hermes-") for name in toolsets
    )
    if not has_skills or "skills" in (hermes_api.get_config_section("agent").get("disabled_toolsets") or ()):
        yield DoctorFinding(
            FAULT, "The skills toolset is off, so no skill can load. Enable it in `hermes tools`."
        )
    if (hermes_api.get_home() / REDIRECT_SETTINGS_PATH).exists() and not hermes_api.is_redirect_active():
        yield DoctorFinding(
            FAULT,
            "Model calls are not capped: Hermes did not load the gateway's provider plugin. "
            "Run `superpowers connect gateway` again.",
        )
