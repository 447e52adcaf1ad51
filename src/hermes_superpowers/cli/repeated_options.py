"""Rejects a single-valued option that is given twice. The parser alone would keep only the last value."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup, TyperOption


class RepeatCheckingGroup(TyperGroup):
    """The root command group. It checks its own options and those of the subcommand, at any depth."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse `args`. Exit with a usage error if they repeat an option that takes one value."""
        _reject_repeated_options(ctx, args)
        return super().parse_args(ctx, args)


def _reject_repeated_options(context: Any, arguments: list[str]) -> None:
    command = context.command
    _, remaining_arguments, parameters = command.make_parser(context).parse_args(list(arguments))
    for parameter, count in Counter(parameters).items():
        if count > 1 and isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag):
            context.fail(f"{max(parameter.opts, key=len)} takes one value, but was given {count} times.")
    if isinstance(command, TyperGroup) and remaining_arguments:
        name, *subcommand_arguments = remaining_arguments
        if subcommand := command.get_command(context, name):
            settings = subcommand.context_settings
            subcontext = subcommand.context_class(subcommand, parent=context, info_name=name, **settings)
            _reject_repeated_options(subcontext, subcommand_arguments)
