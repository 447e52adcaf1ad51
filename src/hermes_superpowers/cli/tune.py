"""`superpowers tune`."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import typer

from hermes_superpowers.cli.connect import ProfileOption, UndoFlag, apply_change
from hermes_superpowers.cli.output import HermesOption, JsonFlag, print_notice, print_table
lazy from hermes_superpowers.core.money import format_usd
lazy from hermes_superpowers.hermes.profiles import resolve_home
lazy from hermes_superpowers.spend.periods import parse_period
lazy from hermes_superpowers.spend.tuning import TuningPlan, plan_tuning

app = typer.Typer(rich_markup_mode=None)


@app.command("tune")
def tune_hermes(
    apply: Annotated[bool, typer.Option("--apply", help="Write the settings, with a backup.")] = False,
    skip: Annotated[
        list[str] | None,
        typer.Option("--skip", metavar="KEY", help="Leave this setting or toolset unchanged. Repeatable."),
    ] = None,
    since: Annotated[
        str,
        typer.Option("--since", metavar="TIME", help="Use only the history since a date or age, as in 30d."),
    ] = "",
    undo: UndoFlag = False,
    profile: ProfileOption = None,
    hermes: HermesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Propose cheaper Hermes settings from your history, each with its saving and what you would lose."""
    period = parse_period(since, "", datetime.now())
    plan = TuningPlan(0) if undo else plan_tuning(hermes, resolve_home(profile), period, skip or [])
    if not as_json:
        _print_proposals(plan)
    dry_run = not (apply or undo)
    has_changes = apply_change(
        "tune",
        lambda _: plan.to_change(),
        undo=undo,
        dry_run=dry_run,
        as_json=as_json,
        profile=profile,
        json_fields={
            "proposals": list(map(asdict, plan.proposals)),
            "history_calls": plan.history_calls,
            "notices": plan.notices,
        },
    )
    if has_changes and dry_run and not as_json:
        print_notice("Add --apply to write these settings, and --skip NAME to omit one.")


def _print_proposals(plan: TuningPlan) -> None:
    for notice in plan.notices:
        print_notice(notice)
    rows = [
        (
            f"drop {proposal.name}" if proposal.kind == "toolset" else proposal.name,
            "unknown" if proposal.saving_usd is None else format_usd(proposal.saving_usd),
            "" if proposal.saving_tokens is None else f"{proposal.saving_tokens:,}",
            proposal.loss,
        )
        for proposal in plan.proposals
    ]
    if rows:
        title = f"Estimated savings over your {plan.history_calls:,} model calls"
        print_table(("Proposal", "Saving", "Tokens", "What you would lose"), rows, title)
        print()
