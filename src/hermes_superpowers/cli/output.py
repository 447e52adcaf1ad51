"""Shared options and output. Text from users and models is never interpreted as markup or escapes."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from hermes_superpowers.core.terminal_text import strip_control_characters as strip_control_characters

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _parse_program_path(text: str) -> Path:
    if not text:  # as from `--hermes "$(command -v hermes)"`
        raise typer.BadParameter("it is empty. Is `hermes` on your PATH? If not, give its path.")
    return Path(text)


HermesOption = Annotated[
    Path | None,
    typer.Option(
        "--hermes",
        parser=_parse_program_path,
        metavar="<path>",
        help="The hermes program. Default: the one on PATH.",
    ),
]


def create_group(help: str) -> typer.Typer:
    """Return a command group with the description `help`."""
    return typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None)


def print_notice(text: str) -> None:
    """Print a progress message or a warning to stderr, so that stdout stays valid with `--json`."""
    print(strip_control_characters(text), file=sys.stderr, flush=True)


def print_json(data: object) -> None:
    """Print `data` as indented JSON. Paths and other objects become strings."""
    print(json.dumps(data, indent=2, ensure_ascii=False, default=str))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print `rows` under the headings `columns`, with an optional `title`."""
    table = Table(title=title and Text(title), title_justify="left", box=None, pad_edge=False)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text(strip_control_characters(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
