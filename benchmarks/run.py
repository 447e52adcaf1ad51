"""Prints a table for the `measure_figures(peers)` of each `bench_<area>.py`."""

import argparse
import importlib
import sys
from operator import ge, le
from pathlib import Path

from figures import ROOT, Figure


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_row(figure: Figure) -> str:
    baseline = target = ""
    if figure.baseline:
        name, value = figure.baseline
        baseline = f"{name}: {format_number(value)} {figure.unit} (ratio {figure.value / value:.2f})"
    for label, bound, compare in (("at most", figure.at_most, le), ("at least", figure.at_least, ge)):
        if bound is not None:
            target = (
                f"{label} {format_number(bound)}: {'met' if compare(figure.value, bound) else '**missed**'}"
            )
    return f"| {figure.name} | {format_number(figure.value)} {figure.unit} | {baseline} | {target} |"


def main() -> None:
    areas = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of: {', '.join(areas)}")
    parser.add_argument(
        "--peer", action="append", default=[], metavar="NAME=PATH", help="a peer to run beside ours"
    )
    arguments = parser.parse_args()
    peers = {name: Path(path) for name, _, path in (peer.partition("=") for peer in arguments.peer)}
    sys.path.append(str(ROOT / "tests"))
    for area in arguments.areas or areas:
        print(f"\n## {area}\n\n| Figure | Measured | Baseline in the same run | Target |\n|---|---|---|---|")
        for figure in importlib.import_module(f"bench_{area}").measure_figures(peers):
            print(format_row(figure), flush=True)


if __name__ == "__main__":
    main()
