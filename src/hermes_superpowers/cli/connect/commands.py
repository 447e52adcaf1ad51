"""The subcommands of `superpowers connect`."""

import shutil
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hermes_superpowers.cli.connect.changes import DryRunFlag, ProfileOption, UndoFlag, apply_change
from hermes_superpowers.cli.output import (
    HermesOption,
    JsonFlag,
    create_group,
    print_json,
    print_table,
    strip_control_characters,
)
lazy from hermes_superpowers.agents.settings import AgentsConfig
lazy from hermes_superpowers.connections.agents import build_mcp_change
lazy from hermes_superpowers.connections.claude import (
    ClaudeInstallation,
    build_claude_change,
    delete_unused_thinking,
    inspect_claude,
)
lazy from hermes_superpowers.connections.gateway import build_gateway_change
lazy from hermes_superpowers.connections.gateway_options import GatewayOptions
lazy from hermes_superpowers.connections.hermes_probe import probe_route, verify_plan
lazy from hermes_superpowers.connections.plugin import build_plugin_change
lazy from hermes_superpowers.core.config import load_config
lazy from hermes_superpowers.hermes.config.change_plan import Change
lazy from hermes_superpowers.hermes.install import find_hermes

app = create_group("Change Hermes's config. Each change is shown, backed up, and can be undone.")


@app.command("plugin")
def connect_plugin(
    undo: UndoFlag = False,
    dry_run: DryRunFlag = False,
    profile: ProfileOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Install and enable the Superpowers plugin. Run it again after an upgrade."""
    apply_change("plugin", build_plugin_change, undo=undo, dry_run=dry_run, as_json=as_json, profile=profile)


@app.command("gateway")
def connect_gateway(
    daily_usd: Annotated[
        str | None, typer.Option("--daily-usd", metavar="USD", help="Cap the spend of each day.")
    ] = None,
    monthly_usd: Annotated[
        str | None, typer.Option("--monthly-usd", metavar="USD", help="Cap the spend of each month.")
    ] = None,
    price: Annotated[
        str | None,
        typer.Option(
            "--price",
            metavar="INPUT,OUTPUT[,CACHE_READ]",
            help="The model's price in USD per million tokens. Default: from the price table.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", help="One of the gateway's models. Default: the one that Hermes uses now."),
    ] = None,
    hermes: HermesOption = None,
    undo: UndoFlag = False,
    dry_run: DryRunFlag = False,
    profile: ProfileOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Meter and cap Hermes's model calls, on the provider that it uses now. Run it again to change a cap."""

    def build_change(home: Path) -> Change:
        options = GatewayOptions.parse(model, price, daily_usd=daily_usd, monthly_usd=monthly_usd)
        return build_gateway_change(home, options, partial(probe_route, find_hermes(hermes), home))

    apply_change(
        "gateway",
        build_change,
        undo=undo,
        dry_run=dry_run,
        as_json=as_json,
        profile=profile,
        verify=lambda plan: verify_plan(find_hermes(hermes), plan),
    )


@app.command("claude")
def connect_claude(
    model: Annotated[
        str | None, typer.Option("--model", help="The model for Hermes. Default: sonnet.")
    ] = None,
    command: Annotated[
        Path | None,
        typer.Option(
            "--command", help="The claude program. Default: from the config, PATH or a usual location."
        ),
    ] = None,
    pass_env: Annotated[
        list[str] | None,
        typer.Option(
            "--pass-env", metavar="NAME", help="Pass this variable to Claude Code, such as ANTHROPIC_API_KEY."
        ),
    ] = None,
    ignore_inherited: Annotated[
        bool, typer.Option("--ignore-inherited", help="Use Claude Code's own login although a key is set.")
    ] = False,
    list_only: Annotated[
        bool, typer.Option("--list", help="Show the login and its models, and stop.")
    ] = False,
    hermes: HermesOption = None,
    undo: UndoFlag = False,
    dry_run: DryRunFlag = False,
    profile: ProfileOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Make your own Claude Code Hermes's model, through the gateway."""

    def build_change(home: Path) -> Change:
        claude = inspect_claude(command, pass_env or [], ignore_inherited)
        if not as_json:
            _print_installation(claude, as_json=False)
        return build_claude_change(claude, home, model)

    if list_only:
        _print_installation(inspect_claude(command, pass_env or [], ignore_inherited), as_json=as_json)
        return
    has_hermes = hermes or shutil.which("hermes")  # the provider can be installed before Hermes is
    apply_change(
        "claude",
        build_change,
        undo=undo,
        dry_run=dry_run,
        as_json=as_json,
        profile=profile,
        verify=(lambda plan: verify_plan(find_hermes(hermes), plan)) if has_hermes else None,
    )
    if undo and not dry_run:
        delete_unused_thinking()


def _print_installation(claude: ClaudeInstallation, *, as_json: bool) -> None:
    account, command = claude.account, claude.upstream.command
    if as_json:
        models = [
            {
                "name": key,
                "id": model.id,
                "description": model.description,
                "usage_credits": model.usage_credits,
            }
            for key, model in claude.models.items()
        ]
        login = {"login": account.login, "subscription": account.is_subscription}
        print_json({"command": command, **login, "models": models})
        return
    print(strip_control_characters(f"Claude Code: {command[0]}\nLogin: {account.login}\n"))
    default_billing = "plan" if account.is_subscription else "per token"
    rows = (
        (key, model.id, "usage credits" if model.usage_credits else default_billing, model.description)
        for key, model in claude.models.items()
    )
    print_table(("Model", "Id", "Billing", "Description"), rows)
    print()


@app.command("agents")
def connect_agents(
    undo: UndoFlag = False,
    dry_run: DryRunFlag = False,
    profile: ProfileOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Give Hermes the tools to delegate tasks to other agents."""
    apply_change(
        "agents",
        lambda home: build_mcp_change(home, load_config(AgentsConfig)),
        undo=undo,
        dry_run=dry_run,
        as_json=as_json,
        profile=profile,
    )
