"""The command line. Its modules use lazy imports, so that `--help` is fast."""

import io
import sys
from typing import Annotated

import typer

from hermes_superpowers.cli import agents, connect, evals, gateway, pipeline, spend, tune
from hermes_superpowers.cli.repeated_options import RepeatCheckingGroup
from hermes_superpowers.core.errors import UserError

app = typer.Typer(
    help="Evals, spend caps, pipelines and delegation for Hermes Agent.",
    cls=RepeatCheckingGroup,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
)

app.add_typer(evals.app, name="eval")
app.add_typer(gateway.app, name="gateway")
app.add_typer(spend.app, name="spend")
app.add_typer(tune.app)
app.add_typer(pipeline.app, name="pipeline")
app.add_typer(agents.app, name="agents")
app.add_typer(agents.top)
app.add_typer(connect.app, name="connect")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(version("hermes-superpowers"))
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # models sometimes send half a character
    try:
        app(prog_name="superpowers")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
