"""Options that several `eval` commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

SandboxName = Literal["docker", "local"]

ScenariosArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SCENARIO]...", help="Names, files or directories. Default: all bundled scenarios."
    ),
]
RunArgument = Annotated[
    Path | None, typer.Argument(metavar="[RUN]", help="A run's directory or id. Default: the latest run.")
]
TagsOption = Annotated[list[str] | None, typer.Option("--tag", help="Only scenarios with this tag.")]
ArmsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--arm", help="NAME=PATH of a plugin, NAME=ours, ours or none. Default: ours, or none with --skill."
    ),
]
SkillsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--skill",
        metavar="[NAME=]DIR",
        help="A plain skill, or a directory of them, beside a baseline without it. Repeat for variants.",
    ),
]
SandboxOption = Annotated[
    SandboxName | None, typer.Option("--sandbox", help="Default: docker if an engine answers.")
]
JobsOption = Annotated[int, typer.Option("--jobs", min=1, max=256, help="How many to run at once.")]
