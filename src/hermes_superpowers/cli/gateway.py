"""`superpowers gateway`."""

import logging
import signal
from typing import Annotated, Literal

import typer

from hermes_superpowers.cli.output import (
    JsonFlag,
    create_group,
    print_json,
    print_notice,
    print_table,
    strip_control_characters,
)
lazy from hermes_superpowers.core import service_units
lazy from hermes_superpowers.core.money import format_usd
lazy from hermes_superpowers.gateway import daemon
lazy from hermes_superpowers.gateway.status import GatewayStatus, get_status

app = create_group("The local server that meters and caps model calls.")

PortOption = Annotated[
    int | None,
    typer.Option(
        "--port", min=0, max=65535, help="Default: gateway.port in the config. 0 selects a free port."
    ),
]


@app.command("serve")
def serve_gateway(port: PortOption = None) -> None:
    """Serve the configured models on loopback, until interrupted."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with daemon.serve_default_gateway(port) as address:
            print(f"Listening on {address.url}", flush=True)
            while True:
                signal.pause()
    except KeyboardInterrupt:
        print_notice("Stopped.")


@app.command("stop")
def stop_gateway() -> None:
    """Stop the running gateway, after its calls in flight have settled."""
    if daemon.stop_gateway():
        print("Stopped. A connected Hermes starts it again on its next model call.")
    else:
        print("The gateway is not running.")


def _print_status(report: GatewayStatus) -> None:
    if report.budget is not None:
        print(strip_control_characters(f"Running at {report.url}. {report.budget.message}"))
    else:
        print("Not running. A connected Hermes starts it on demand, or run: superpowers gateway serve")
    if report.config_error:
        notice = f"The config is invalid, so the previous one stays in effect. {report.config_error}"
        print(strip_control_characters(notice))
    print(f"Config: {report.config}\nToken: in {report.token_from}")
    print(f"Spent: {format_usd(report.today_usd)} today, {format_usd(report.total_usd)} in total")
    table = report.price_table
    age = f"last dated entry {table.date} ({table.age_days} days old)" if table.date else "age unknown"
    print(f"Price table: genai-prices {table.version}, {age}. Upgrade that package for newer prices.\n")
    if report.caps:
        cap_rows = (
            [cap.name, *map(format_usd, (cap.cap_usd, cap.spent_usd, cap.reserved_usd, cap.remaining_usd))]
            for cap in report.caps
        )
        print_table(["Cap", "Limit", "Spent", "Reserved", "Left"], cap_rows)
        print()
    if report.models:
        model_rows = (
            [model.name, model.upstream, model.id, model.api]
            + [format_usd(model.price[key]) if model.price else "?" for key in ("input", "output")]
            + [model.price_from or "unknown"]
            for model in report.models
        )
        print_table(["Model", "Upstream", "Id", "API", "Input/M", "Output/M", "Price from"], model_rows)


@app.command("status")
def show_status(as_json: JsonFlag = False) -> None:
    """Show the caps, the spend and the prices. Exits 1 if the gateway is not running."""
    report = get_status()
    if as_json:
        print_json(report.model_dump())
    else:
        _print_status(report)
    raise typer.Exit(0 if report.running else 1)


@app.command("service")
def write_service(
    manager: Annotated[
        Literal["systemd", "launchd"] | None, typer.Option("--manager", help="Default: this system's.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the unit and write nothing.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a systemd or launchd unit that keeps the gateway running, and say how to start it."""
    variables = daemon.list_key_variables()
    unit = service_units.Service("superpowers-gateway", "Superpowers model gateway", ["gateway", "serve"])
    units = service_units.build_units(unit, manager)
    if not dry_run:
        units.write()
    if as_json:
        files = {str(path): content for path, content in units.files.items()}
        keys = {"keys_file": service_units.get_keys_path(), "variables": variables}
        print_json({"files": files, "start": units.start, "stop": units.stop} | keys)
        return
    for path, content in units.files.items():
        print(content if dry_run else f"Wrote {path}")
    if variables:
        print_notice(
            f"The unit contains no key. Set {', '.join(variables)} in {service_units.get_keys_path()} "
            "(mode 600)."
        )
    print_notice(f"Start it with: {units.start}\nStop it with: {units.stop}")
