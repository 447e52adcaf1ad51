"""Applies a change to a Hermes home, or undoes it, and prints the result."""

import textwrap
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from hermes_superpowers.cli.output import print_json, strip_control_characters
lazy from hermes_superpowers.hermes.config.change_plan import (
    Change,
    ChangePlan,
    lock_changes,
    plan_change,
    plan_undo,
)
lazy from hermes_superpowers.hermes.profiles import resolve_home

UndoFlag = Annotated[bool, typer.Option("--undo", help="Revert the change. Later edits are kept.")]
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Show the change and write nothing.")]
ProfileOption = Annotated[
    str | None, typer.Option("--profile", "-p", help="The Hermes profile. Default: the one that Hermes uses.")
]


def apply_change(
    name: str,
    describe: Callable[[Path], Change],
    *,
    undo: bool,
    dry_run: bool,
    as_json: bool,
    profile: str | None,
    verify: Callable[[ChangePlan], None] | None = None,
    json_fields: Mapping[str, object] = frozendict(),
) -> bool:
    """Apply and print `describe(home)`, or undo the change called `name`. Return False if nothing differs.

    `verify` raises UserError to reject the plan before anything is written. `json_fields` extend the JSON.
    """
    home = resolve_home(profile)
    with nullcontext() if dry_run else lock_changes():
        change = Change(name) if undo else describe(home)
        if verify and not undo:
            verify(plan_change(change, home))
        # Hermes may have written its config during the verification, so the plan is made from a new read.
        plan = plan_undo(name, home) if undo else plan_change(change, home)
        if not dry_run:
            plan.apply()
    backup = plan.backup if plan.backup.exists() else None
    note = "" if dry_run else change.note
    if as_json:
        result = {
            "home": home,
            "applied": bool(plan.diff) and not dry_run,
            "diff": plan.diff,
            "kept": plan.kept,
        }
        print_json({**result, "backup": backup, "reasons": dict(change.reasons), "note": note, **json_fields})
        return bool(plan.diff)
    if not plan.diff:
        outcome = f"Nothing to {'undo' if undo else 'change'} in {home}."
    elif dry_run:
        outcome = f"Nothing was written to {home}."
    else:
        outcome = f"Changed {home}." + (f" Backup: {backup}" if backup else "")
    _print_diff(plan, change.reasons)
    kept_lines = [f"Kept {item}: it was edited after the change." for item in plan.kept]
    for line in filter(None, [*kept_lines, outcome, *note.splitlines()]):
        print(strip_control_characters(line))
    return bool(plan.diff)


def _print_diff(plan: ChangePlan, reasons: Mapping[str, str]) -> None:
    for section in plan.sections:
        print(strip_control_characters(section.title))
        for entry in section.entries:
            print(strip_control_characters(str(entry)))
            if entry.sign == "+" and entry.key in reasons:
                print(textwrap.indent(textwrap.fill(reasons[entry.key], 90), "    "))
