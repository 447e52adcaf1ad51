"""The fixed prefix of every model request, as the user's own Hermes builds it."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from hermes_superpowers.connections.hermes_probe import run_probe_plugin
from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.records import load_record, save_record
from hermes_superpowers.guest import prefix_probe
from hermes_superpowers.hermes.config.yaml_text import read_config

CHARACTERS_PER_TOKEN = 4
# The files of a Hermes home that determine which tools are available and what the system prompt contains.
_INPUT_PATTERNS = (".env", "auth.json", "SOUL.md", "memories/*.md", "skills/**/SKILL.md")


class ToolsetSize(BaseModel):
    characters: int
    """By how much the tool schemas shrink if only this toolset is removed."""
    tools: list[str]
    """The available tools, including those that Hermes defers."""
    is_builtin: bool


class PlatformPrefix(BaseModel):
    system_prompt_characters: int
    schema_characters: int
    toolsets: dict[str, ToolsetSize]
    """Every enabled toolset, other than those of MCP servers."""

    @property
    def tokens(self) -> int:
        return (self.system_prompt_characters + self.schema_characters) // CHARACTERS_PER_TOKEN


class PrefixMeasurement(BaseModel):
    version: Literal[1] = 1
    input_digest: str = ""
    platforms: dict[str, PlatformPrefix]


def measure_prefixes(hermes: Path, home: Path, platforms: Collection[str]) -> dict[str, PlatformPrefix]:
    """Return the prefix that the program `hermes` builds from `home`, for `cli` and each of `platforms`.

    Names that are not Hermes platforms are omitted. The result is cached for the day, until an input
    changes. Nothing is written to `home`. Raise UserError if Hermes fails or times out.
    """
    names = sorted({"cli", *platforms})
    files = sorted(path for pattern in _INPUT_PATTERNS for path in home.glob(pattern) if path.is_file())
    inputs = [path for path in (hermes, home / "config.yaml", *files) if path.exists()]
    digest = _compute_digest((date.today(), names, [(path, path.stat().st_mtime_ns) for path in inputs]))
    cache_path = paths.get_cache_directory() / "prefix" / f"{_compute_digest(home)}.json"
    with suppress(UserError):
        if (cached := load_record(cache_path, PrefixMeasurement)).input_digest == digest:
            return cached.platforms
    contents = {path.relative_to(home): path.read_bytes() for path in files}
    report = run_probe_plugin(hermes, home, read_config(home), prefix_probe, contents, names)
    measurement = PrefixMeasurement.model_validate_json(report)
    save_record(cache_path, measurement.model_copy(update={"input_digest": digest}))
    return measurement.platforms


def _compute_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
