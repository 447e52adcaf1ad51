"""Writes a generated scenario file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hermes_superpowers.core.errors import UserError

APPROVAL_REPLY = frozendict(
    when=r"\?|\b(approv(e|al)|confirm|let me know)\b",
    say="Use your judgement and go ahead, here on this branch.",
    times=4,
)


class _ScenarioDumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # YAML 1.2 reads a hash such as `1234e56` as a number, and PyYAML would not quote it.
        is_numeric = text.lstrip("+-.")[:1].isdigit()
        style = "|" if "\n" in text else "'" if is_numeric else None
        # A literal block would normalize these line breaks.
        style = '"' if set(text) & set("\x85\u2028\u2029") else style
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_ScenarioDumper.add_representer(str, _ScenarioDumper.represent_text)


def format_scenario(keys: Mapping[str, Any], comment: str = "") -> str:
    """Return YAML for the scenario `keys` that are not None, below the lines of `comment`."""
    document = {key: value for key, value in keys.items() if value is not None}
    printable_lines = ("".join(filter(str.isprintable, line)) for line in comment.splitlines())
    header = "".join(f"# {line}".rstrip() + "\n" for line in printable_lines)
    return header + yaml.dump(
        document, Dumper=_ScenarioDumper, sort_keys=False, allow_unicode=True, width=110
    )


def format_relative_path(path: Path, scenario_directory: Path) -> str:
    """Return `path` relative to `scenario_directory`, or absolute if they are in unrelated trees."""
    path, start = path.expanduser().resolve(), scenario_directory.resolve()
    is_nearby = len(Path(os.path.commonpath([path, start])).parts) > 2
    return os.path.join(os.path.relpath(path, start), "") if is_nearby else str(path)  # noqa: PTH118


def write_scenario(directory: Path, text: str) -> Path:
    """Write `text` to a new `scenario.yaml` in `directory` and return its path.

    Raise UserError if the file exists or cannot be created.
    """
    path = directory / "scenario.yaml"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"Cannot create {path}: {error.strerror}. Choose another name.") from error
    return path
