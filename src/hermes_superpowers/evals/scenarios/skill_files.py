"""Plain Hermes skills, as the files that a trial installs under `~/.hermes/skills`."""

import hashlib
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes
from hermes_superpowers.evals.sandbox.files import (
    FileEntry,
    FileMap,
    encode_texts,
    prefix_paths,
    read_directory,
)
from hermes_superpowers.evals.scenarios.exclusions import exclude_eval_files

SKILL_FILE = "SKILL.md"
_BUNDLED_MANIFEST = ".bundled_manifest"
_PATH_SYNTAX = re.compile(r"\S+|(\.{0,2}/|~/).*|.*/SKILL\.md")
_LOCAL_NAMES = (".env", ".venv", "venv", "node_modules")
_ENV_EXAMPLE_SUFFIXES = (".example", ".sample", ".template")


@dataclass(frozen=True)
class SkillSet:
    """Skills with their support files."""

    files: FileMap = field(default_factory=dict)
    """By path relative to Hermes's `skills` directory."""

    @classmethod
    def from_texts(cls, texts: Mapping[str, str], *, is_bundled: bool = False) -> Self:
        """Return the skills whose SKILL.md `texts` are given by name.

        If `is_bundled` is true, add the manifest by which Hermes recognizes its own unmodified skills.
        """
        files = {f"{name}/{SKILL_FILE}": text for name, text in texts.items()}
        if is_bundled and texts:
            files[_BUNDLED_MANIFEST] = "".join(
                f"{name}:{hashlib.md5(f'{SKILL_FILE}{text}'.encode(), usedforsecurity=False).hexdigest()}\n"
                for name, text in texts.items()
            )
        return cls(encode_texts(files))

    @property
    def texts(self) -> dict[str, str]:
        """The text of each SKILL.md, by skill name."""
        texts = {
            name: decode_skill(file.content)
            for path, file in sorted(self.files.items())
            if (name := path.removesuffix(f"/{SKILL_FILE}")) != path
        }
        return {
            name: text for name, text in texts.items() if name.partition("/")[0] not in texts.keys() - {name}
        }

    @property
    def bodies(self) -> dict[str, str]:
        """The text of each SKILL.md without its front matter, by skill name."""
        return {name: strip_front_matter(text) for name, text in self.texts.items()}

    def merge_skills(self, other: SkillSet) -> SkillSet:
        """Return these skills and those of `other`, which replace any of the same name."""
        return SkillSet(self.exclude_skills(other.texts).files | other.files)

    def exclude_skills(self, names: Collection[str]) -> SkillSet:
        """Return these skills except the ones in `names`."""
        prefixes = tuple(f"{name}/" for name in names)
        return SkillSet({path: file for path, file in self.files.items() if not path.startswith(prefixes)})


def decode_skill(content: bytes) -> str:
    """Return the text of a SKILL.md, without a byte order mark and with LF line endings."""
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def strip_front_matter(text: str) -> str:
    """Return the body of the SKILL.md whose content is `text`."""
    return re.sub(r"(?s)\A---.*?\n---", "", text).strip()


def get_front_matter_value(text: str, key: str) -> str:
    """Return the top-level `key` of the front matter of `text` on one line, or "" if it is absent.

    Published skills often have front matter that is not valid YAML, which Hermes accepts.
    """
    front_matter = re.match(r"(?s)---(.*?\n)---", text)
    match = re.search(
        rf"(?m)^{key}:[ \t]*(?:[>|][+-]?)?(.*(?:\n[ \t]+.*)*)", front_matter[1] if front_matter else ""
    )
    return " ".join(re.sub(r"\s#\s.*", "", match[1]).split()).strip("\"'") if match else ""


def _is_env_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return (name.startswith(".env") or name.endswith(".env")) and not name.endswith(_ENV_EXAMPLE_SUFFIXES)


def read_installable_files(directory: Path) -> FileMap:
    """Return the files of a skill or a plugin, without secrets, environments, scenarios and results."""
    files = read_directory(directory, _LOCAL_NAMES)
    paths = [path for path in files if not _is_env_file(path)]
    return {path: files[path] for path in exclude_eval_files(paths, lambda path: files[path].content)}


def find_skills(path: Path) -> dict[str, Path]:
    """Return the directory of each skill at `path`, by name.

    `path` is a SKILL.md, its directory, or a directory with skills at any depth. Raise UserError if there is
    no skill, or if two have the same name.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a directory that contains a {SKILL_FILE}.")
    directories: dict[str, Path] = {}
    for directory in _find_skill_directories(path.parent if path.name == SKILL_FILE else path, set()):
        name = get_front_matter_value(decode_skill(read_bounded_bytes(directory / SKILL_FILE)), "name")
        name = name if re.fullmatch(r"\w[\w. -]*", name) else directory.resolve().name
        if name in directories:
            raise UserError(
                f"{directories[name]} and {directory} are both named {name!r}. "
                "To compare them, give each with its own --skill."
            )
        directories[name] = directory
    if not directories:
        raise UserError(
            f"{path} contains no {SKILL_FILE}. Give a skill's directory, or a directory of skills."
        )
    return directories


def _find_skill_directories(directory: Path, visited: set[Path]) -> list[Path]:
    if not directory.is_dir() or directory.resolve() in visited:
        return []
    visited.add(directory.resolve())
    if (directory / SKILL_FILE).is_file():
        return [directory]
    children = [child for child in sorted(directory.iterdir()) if child.name not in (".git", *_LOCAL_NAMES)]
    return [match for child in children for match in _find_skill_directories(child, visited)]


def read_skills(directories: Mapping[str, Path]) -> SkillSet:
    """Return the skills in `directories`, which are given by skill name."""
    files: FileMap = {}
    for name, directory in directories.items():
        # SKILL.md is read by name, because `read_directory` does not follow a symbolic link.
        skill_file = FileEntry(read_bounded_bytes(directory / SKILL_FILE))
        files |= prefix_paths(name, read_installable_files(directory) | {SKILL_FILE: skill_file})
    return SkillSet(files)


def resolve_skill_entries(entries: Any, directory: Path) -> Any:
    """Return a scenario's `skills` value with each path replaced by the skill directories that it names.

    `entries` is a path, a list of paths, or a mapping from names to paths or texts. Paths are relative to
    `directory`. Raise UserError if one contains no skill.
    """
    if isinstance(entries, str | list):
        texts = [entries] if isinstance(entries, str) else map(str, entries)
        return dict(item for text in texts for item in find_skills(_join_path(directory, text)).items())
    if not isinstance(entries, dict):
        return entries
    resolved_entries: dict[str, Any] = {}
    for name, value in entries.items():
        path = _join_path(directory, str(value))
        if isinstance(value, str) and (_PATH_SYNTAX.fullmatch(value.strip()) or os.path.lexists(path)):
            matches = find_skills(path)
            resolved_entries |= matches if len(matches) > 1 else {name: next(iter(matches.values()))}
        else:
            resolved_entries[name] = value
    return resolved_entries


def _join_path(directory: Path, text: str) -> Path:
    return Path(text.strip()).expanduser() if text.startswith("~/") else directory / text.strip()
