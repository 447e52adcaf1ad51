"""Generates the reference pages from the code: `make references`. A test keeps them current."""

import inspect
import json
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

import typer
from pydantic import BaseModel

from hermes_superpowers.agents.settings import AgentsConfig
from hermes_superpowers.cli import app
from hermes_superpowers.core.files import MAX_BYTES
from hermes_superpowers.core.yaml_syntax import MAX_DEPTH, MAX_VALUES
from hermes_superpowers.evals.grading.checks import CHECKS
from hermes_superpowers.evals.grading.checks.base import Check
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.pipelines.definition import Pipeline

REFERENCES_DIRECTORY = Path(__file__).parent
NOTICE = "<!-- Generated from the code by `make references`. -->"
YAML_RULES = f"""\
The file is YAML, in UTF-8 or UTF-16. An unknown or repeated key is an error with its line, and a key left
empty takes its default. Only `true` and `false` are booleans, so `yes` and `12:30` stay text.
Quote a value that starts with `!` or `&`, or that contains `#word`: YAML would drop that text, so the file is
refused. A comment needs a space after its `#`. The limits are
{MAX_BYTES:,} bytes, {MAX_DEPTH} levels of nesting, and {MAX_VALUES:,} values with aliases expanded."""
TYPE_NAMES = {
    "str": "text",
    "int": "integer",
    "float": "number",
    "Decimal": "number",
    "Path": "path",
    "bool": "boolean",
}


def format_cell(text: object) -> str:
    return " ".join(str(text).split()).replace("|", "\\|")


def is_model(annotation: Any) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, BaseModel) and annotation is not Check


def describe_type(annotation: Any) -> str:
    if isinstance(annotation, TypeAliasType):
        return describe_type(annotation.__value__)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return describe_type(arguments[0])
    if origin is Literal:
        return " or ".join(f"`{value}`" for value in arguments)
    if origin in (Union, types.UnionType):
        return " or ".join(dict.fromkeys(describe_type(item) for item in arguments if item is not type(None)))
    if origin in (list, tuple):
        return f"list of {describe_type(arguments[0])}"
    if origin in (dict, Mapping):
        return f"map to {describe_type(arguments[1])}"
    if annotation is Check:
        return "[check](checks.md)"
    if is_model(annotation):
        return f"[{annotation.__name__}](#{annotation.__name__.lower()})"
    return TYPE_NAMES.get(getattr(annotation, "__name__", ""), "anything")


def find_models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    if is_model(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from find_models(argument)


def render_key_table(*models: type[BaseModel]) -> Iterator[str]:
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    for model in models:
        model.model_rebuild()
        for name, field in model.model_fields.items():
            default = "" if field.default_factory or field.default in (None, "", ()) else field.default
            default_text = json.dumps(default, default=str).strip('"') if not field.is_required() else ""
            default_text = (
                "required"
                if field.is_required()
                else f"`{default_text}`"
                if 0 < len(default_text) < 40
                else ""
            )
            type_text, description = describe_type(field.annotation), format_cell(field.description or "")
            yield f"| `{field.alias or name}` | {type_text} | {default_text} | {description} |"


def render_file_page(title: str, introduction: str, *roots: type[BaseModel]) -> Iterator[str]:
    yield from (f"# {title}", "", introduction, "", YAML_RULES, "", *render_key_table(*roots))
    queue = list(roots)
    for model in queue:
        for inner in (
            nested for field in model.model_fields.values() for nested in find_models(field.annotation)
        ):
            if inner not in queue:
                queue.append(inner)
                summary = [inspect.cleandoc(inner.__doc__), ""] if inner.__doc__ else []
                yield from ("", f"## {inner.__name__}", "", *summary, *render_key_table(inner))


def render_checks_page() -> Iterator[str]:
    yield """\
# Checks

Write a check as `- NAME`, as `- NAME: VALUE` for its short form, or as `- NAME: {KEY: VALUE}`. Patterns are
Python regular expressions, searched anywhere in the text. A *step* is one model request with its reply.

Comparisons between arms keep *skill* checks apart from *outcome* checks, since an arm without the plugin
cannot pass the former."""
    for name, check in CHECKS.items():
        short = f" Short form: `{check.shorthand_field}`." if check.shorthand_field else ""
        group = "" if name in ("not", "any-of") else f"Kind: {check.kind}."
        yield from ("", f"## {name}", "", inspect.cleandoc(check.__doc__), "", f"{group}{short}".strip())
        if check.model_fields:
            yield from (
                "",
                *(line.replace("#callpattern", "#tool-called") for line in render_key_table(check)),
            )


def render_command_page(command: Any, words: tuple[str, ...] = ("superpowers",)) -> Iterator[str]:
    if len(words) == 1:
        yield "# Commands\n\nA mistake is printed as `error: ...`, with exit status 2."
    if hasattr(command, "commands"):
        for name, inner in command.commands.items():
            if not inner.hidden:
                yield from render_command_page(inner, (*words, name))
        return
    yield from ("", f"## {' '.join(words)}", "", inspect.cleandoc(command.help), "")
    yield "| Argument or option | Meaning |\n|---|---|"
    for parameter in command.params:
        if record := parameter.get_help_record(typer.Context(command)):
            yield f"| `{format_cell(record[0])}` | {format_cell(record[1])} |"


def render_pages() -> dict[Path, str]:
    config = (
        "It is in `$SUPERPOWERS_HOME`, or else in `~/.config/superpowers/` (macOS: "
        "`~/Library/Application Support/superpowers/`).\n"
        "The plugin does not read it: see [settings](settings.md).\n\n"
        "The *state directory*, for the ledger, jobs and runs, is `$SUPERPOWERS_HOME` too, or else\n"
        "`~/.local/state/superpowers/` (macOS: the same directory as this file)."
    )
    contents = {
        "cli.md": render_command_page(typer.main.get_command(app)),
        "config.md": render_file_page("config.yaml", config, GatewayConfig, AgentsConfig),
        "scenario.md": render_file_page(
            "scenario.yaml", "The guide is [Run evals](../docs/evals.md).", Scenario
        ),
        "checks.md": render_checks_page(),
        "pipeline.md": render_file_page(
            "Pipeline files", "The guide is [Pipelines](../docs/pipelines.md).", Pipeline
        ),
    }
    return {REFERENCES_DIRECTORY / name: "\n".join([NOTICE, *lines, ""]) for name, lines in contents.items()}


if __name__ == "__main__":
    for path, text in render_pages().items():
        path.write_text(text, encoding="utf-8")
