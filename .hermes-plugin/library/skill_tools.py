"""Extends Hermes's `skill_view` and `skills_list` tools to the skills of a scope."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ..files import ConfigurationError, JsonObject, read_text
from ..settings import Mode
from .frontmatter import split_frontmatter
from .scope import Scope
from .skill import PREFIX, Skill, iterate_skill_files, truncate_text

CATEGORY = "superpowers"
RESULT_PREFIX = f'{{"success": true, "name": "{PREFIX}'
"""Identifies a skill load in a conversation's stored history, so it must not change."""

_SKILL_RESULT = re.compile(re.escape(RESULT_PREFIX) + r'([\w-]+)", "content": "')
_BANNER = re.compile(r"\[Bundle context:[^\]]*\]\n\n\ufeff?")


def get_loaded_skill_name(tool_result: str) -> str:
    """Return the name of the skill whose text is in `tool_result`, or an empty string."""
    match = _SKILL_RESULT.match(tool_result)
    return match[1] if match else ""


def view_skill(
    args: JsonObject,
    scope: Scope,
    registered_skills: Mapping[str, Skill],
    list_hermes_directories: Callable[[], list[Path]],
    call_hermes: Callable[[JsonObject], Any],
) -> Any:
    """Return the result of `skill_view(**args)`.

    `call_hermes` runs Hermes's implementation, which knows only `registered_skills` and the skills in
    `list_hermes_directories()`.
    """
    requested_name = str(args.get("name") or "").strip().lower()
    name = requested_name.removeprefix(PREFIX)
    is_qualified = requested_name != name
    skill = scope.skills.get(name)
    if is_qualified and (scope.mode is Mode.OFF or name in scope.disabled_skills):
        return _format_result(
            success=False, error=f"The user has disabled {requested_name}. Go on without it."
        )
    if skill is None or not (is_qualified or _owns_bare_name(name, scope, list_hermes_directories())):
        return call_hermes(args)

    file_path = str(args.get("file_path") or "")
    file_path = "" if Path(file_path) == Path(skill.path.name) else file_path
    if not file_path and not skill.is_model_invocable:
        return _format_result(
            success=False, error=f"Only the user can load it, with /{skill.qualified_name}."
        )
    text = skill.text
    if name in registered_skills and registered_skills[name].path == skill.path:
        result = call_hermes({"name": skill.qualified_name} | ({"file_path": file_path} if file_path else {}))
        fields = json.loads(result)
        content = fields.get("content") or ""
        if banner := _BANNER.match(content) if "file" not in fields else None:
            # The banner lists every other skill and the front matter repeats the index: both waste tokens.
            text = split_frontmatter(content[banner.end() :])[1] + skill.appendix
        elif fields.get("dedup") and not file_path:
            pass  # Hermes omitted a repeated text, but the gate counts a load only when the text is sent
        elif not fields.get("success") or "file" in fields or (content and "description" not in fields):
            return result  # Hermes refused, served the support file, or ran this middleware twice
    if file_path:
        return _view_support_file(skill, file_path)
    return _format_result(success=True, name=skill.qualified_name, content=text)


def update_skill_list(result: str, category: Any, scope: Scope) -> str:
    """Return the `skills_list` `result` for `category`, with exactly the skills that `scope` offers."""
    fields = json.loads(result)
    if not fields.get("success"):
        return result
    skills = {skill.qualified_name: skill for skill in scope.skills.values() if skill.is_model_invocable}
    entries = [e for e in fields.get("skills", []) if not e["name"].startswith(PREFIX) or e["name"] in skills]
    listed_names = {entry["name"] for entry in entries}
    if not category or category == CATEGORY:
        entries += [
            {"name": name, "description": truncate_text(skill.description, 200), "category": CATEGORY}
            for name, skill in skills.items()
            if name not in listed_names
        ]
    if entries == fields.get("skills"):
        return result
    fields.pop("message", None)  # "No skills found"
    categories = sorted({entry["category"] for entry in entries if entry.get("category")})
    return _format_result(**fields | {"skills": entries, "categories": categories, "count": len(entries)})


def find_name_conflicts(directories: Iterable[Path], names: Iterable[str]) -> dict[str, list[Path]]:
    """Return the skill files in Hermes's `directories` that match each of `names`.

    Hermes matches by directory name, by front matter, and by the stem of a top-level Markdown file.
    """
    requested_names = set(names)
    conflicts: dict[str, list[Path]] = {}
    for directory in directories:
        for path in (*iterate_skill_files(directory), *directory.glob("*.md")):
            aliases = {path.parent.name if path.stem.lower() == "skill" else path.stem}
            with suppress(ConfigurationError):
                aliases.add(split_frontmatter(read_text(path))[0].get("name", ""))
            for name in aliases & requested_names:
                conflicts.setdefault(name, []).append(path)
    return conflicts


def is_bundled_skill(path: Path, name: str, skills_directory: Path) -> bool:
    """Return True if the manifest in `skills_directory` lists the skill at `path` as unmodified."""
    manifest = skills_directory / ".bundled_manifest"
    if not manifest.is_file() or path.name != "SKILL.md":
        return False
    digest = hashlib.md5(usedforsecurity=False)
    for file in sorted(path.parent.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(str(file.relative_to(path.parent)).encode() + file.read_bytes())
    return f"{name}:{digest.hexdigest()}" in manifest.read_text(encoding="utf-8-sig").split()


def _view_support_file(skill: Skill, file_path: str) -> str:
    directory = skill.path.parent
    try:
        content = read_text(directory / file_path, root=directory)
    except ConfigurationError as error:
        paths = (path for path in directory.rglob("*.*") if path != skill.path and path.suffix != ".pyc")
        available_files = sorted(path.relative_to(directory).as_posix() for path in islice(paths, 50))
        return _format_result(success=False, error=str(error), available_files=available_files)
    return _format_result(success=True, name=skill.qualified_name, file=file_path, content=content)


def _owns_bare_name(name: str, scope: Scope, directories: list[Path]) -> bool:
    """In mode `manual`, even a bundled skill of the same name takes precedence."""
    paths = find_name_conflicts(directories, [name]).get(name, [])
    return all(scope.mode is not Mode.MANUAL and is_bundled_skill(p, name, directories[0]) for p in paths)


def _format_result(**fields: Any) -> str:
    return json.dumps(fields, ensure_ascii=False)
