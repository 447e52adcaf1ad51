"""`superpowers spend`."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from heapq import nlargest
from operator import itemgetter
from typing import Annotated

import typer

from hermes_superpowers.cli.output import HermesOption, JsonFlag, create_group, print_json, print_table
lazy from hermes_superpowers.core.errors import UserError
lazy from hermes_superpowers.core.money import format_usd
lazy from hermes_superpowers.gateway.accounting.queries import UsageTotal
lazy from hermes_superpowers.hermes.profiles import resolve_home
lazy from hermes_superpowers.spend.compare import compare_periods, split_at_tuning
lazy from hermes_superpowers.spend.periods import parse_period, parse_range
lazy from hermes_superpowers.spend.prefix_cost import PrefixCost, analyse_prefix
lazy from hermes_superpowers.spend.report import SpendReport, build_report

app = create_group("Report and compare spend, from the gateway's ledger and Hermes's own records.")


@app.command("report")
def show_report(
    since: Annotated[
        str,
        typer.Option("--since", metavar="TIME", help="A date, a date and time, today, or an age such as 7d."),
    ] = "",
    until: Annotated[
        str, typer.Option("--until", metavar="TIME", help="The end, exclusive. Same formats.")
    ] = "",
    rows: Annotated[int, typer.Option("--rows", min=1, help="Rows in each table. JSON has them all.")] = 10,
    hermes: HermesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show cost by day, model, bucket and session, and that of the fixed prefix by toolset."""
    period = parse_period(since, until, datetime.now())
    spend_report = build_report(period)
    prefix, prefix_error = None, None
    try:
        prefix = analyse_prefix(hermes, resolve_home(), period)
    except UserError as error:
        prefix_error = f"The fixed prefix was not measured: {error}"
    if as_json:
        print_json(
            {**spend_report.to_json(), "prefix": prefix and prefix.to_json(), "prefix_error": prefix_error}
        )
        return
    print("\n".join(_format_summary(spend_report)))
    if prefix:
        _print_prefix_table(prefix)
    elif prefix_error:
        print(f"\n{prefix_error}")
    for by, totals in spend_report.by.items():
        if totals:
            print()
            _print_totals(by, totals, spend_report.titles, rows)


def _print_prefix_table(prefix: PrefixCost) -> None:
    print(
        f"\nFixed prefix: about {prefix.tokens:,} tokens in each request, "
        f"an estimated {format_usd(prefix.usd)} over {prefix.calls:,} calls."
    )
    if prefix.unpriced_calls:
        print(f"  Not included: {prefix.unpriced_calls:,} calls with no known price.")
    rows = [
        (name, f"{part.tokens:,}", format_usd(part.usd), "" if part.tool_calls is None else part.tool_calls)
        for name, part in prefix.list_parts().items()
    ]
    print_table(("Toolset", "Tokens", "Cost", "Tool calls"), rows)


def _print_totals(by: str, totals: dict[str, UsageTotal], titles: dict[str, str], limit: int) -> None:
    """Print the latest `limit` days, or the most expensive `limit` rows of any other grouping."""
    rank = itemgetter(0) if by == "day" else lambda row: (row[1].usd, row[1].prompt_tokens)
    cells = [
        (
            f"{name} {titles.get(name, '')[:40]}".strip(),
            format_usd(total.usd) + " + unpriced" * bool(total.unpriced),
            *(f"{count:,}" for count in (total.calls, total.prompt_tokens, total.output_tokens)),
            f"{total.cache_hit_rate or 0:.0%}",
        )
        for name, total in nlargest(limit, totals.items(), key=rank)
    ]
    heading = by.title() + (f" ({limit} of {len(totals):,})" if len(totals) > limit else "")
    print_table((heading, "Cost", "Calls", "Tokens in", "Tokens out", "Cached"), cells)


def _format_summary(spend_report: SpendReport) -> Iterator[str]:
    total, events = spend_report.total, spend_report.events
    yield f"Spent {format_usd(total.usd)} on {total.calls:,} calls."
    if spend_report.outside.calls:
        yield f"  {format_usd(spend_report.outside.usd)} is Hermes's estimate for calls outside the gateway."
    if total.estimated_usd:
        yield f"  {format_usd(total.estimated_usd)} is an upper bound, for calls that reported no usage."
    if total.unpriced:
        yield f"  Not included: {total.unpriced:,} calls with no known price. Price them in the gateway."
    if total.subscription_usd:
        yield f"  Not included: subscription calls worth {format_usd(total.subscription_usd)} at list prices."
    if total.cache_hit_rate is not None:
        yield f"Cache hit rate: {total.cache_hit_rate:.0%} of prompt tokens."
    if spend_report.prompt_tokens:
        sizes = ", ".join(f"p{percent} {size:,}" for percent, size in spend_report.prompt_tokens.items())
        yield f"Prompt tokens{' (from session averages)' * spend_report.prompts_are_averages}: {sizes}."
    yield f"Compactions: {events['compactions']:,}."
    yield f"Subagents that hit their iteration cap: {events['capped_children']:,} of {events['children']:,}."


@app.command("compare")
def show_comparison(
    before: Annotated[str, typer.Argument(help="FROM..TO. Default: up to `tune --apply`.")] = "",
    after: Annotated[str, typer.Argument(help="FROM..TO. Default: since `tune --apply`.")] = "",
    expect: Annotated[
        list[str] | None,
        typer.Option("--expect", metavar="CRITERION", help="Such as 'usd_per_call <= -20%'. Repeatable."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare two periods. Exits 1 if a criterion is not met."""
    if before and not after:
        raise typer.BadParameter("Give two periods, as in `14d..7d 7d..`, or none.")
    now = datetime.now()
    first, second = (parse_range(before, now), parse_range(after, now)) if before else split_at_tuning(now)
    result = compare_periods(first, second, expect or [])
    if as_json:
        print_json(asdict(result))
    else:
        for name, period in (("Before", first), ("After", second)):
            ends = (f"{bound:%Y-%m-%d %H:%M}" if bound else "" for bound in (period.since, period.until))
            print(f"{name}: {'..'.join(ends)}")
        print()
        cells = [
            (
                name,
                _format_number(old),
                _format_number(new),
                f"{new / old - 1:+.0%}" if old and new is not None else "",
            )
            for name, (old, new) in result.measures.items()
        ]
        print_table(("Measure", "Before", "After", "Change"), cells)
        print()
        print_table(("Criterion", "Verdict"), result.criteria.items())
    raise typer.Exit(0 if result.passed else 1)


def _format_number(value: float | None) -> str:
    if value is None:
        return "no data"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.6f}".rstrip("0").rstrip(".")
