"""The gate's write detection: its time for one call, and its accuracy on the corpus."""

import shlex
import statistics
import tempfile
from functools import partial
from pathlib import Path

from figures import Figure, measure_median_ms

import support.plugin  # noqa: F401
from superpowers_plugin.gate.detection import WorkspaceContext, predict_source_writes
from support import corpus

LINE = 'total = add(price, "tax")  # it\'s $5 > 4\n'
LARGE = {
    "here-document": lambda n: ("terminal", f"cat > src/big.py <<'EOF'\n{LINE * (n // len(LINE))}EOF"),
    "quoted argument": lambda n: ("terminal", 'echo "' + 'say \\"hi\\" ' * (n // 11) + '" > src/big.py'),
    "list of short commands": lambda n: ("terminal", "sed -n 1p src/shop/cart.py; " * (n // 28)),
    "Python string": lambda n: (
        "execute_code",
        f"open('big.py', 'w').write('''{LINE * (n // len(LINE))}''')",
    ),
    "list of Python statements": lambda n: ("execute_code", "os.stat(name)\n" * (n // 14)),
}


def measure_figures(peers):
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        corpus.create_workspace(scratch)
        repo = str(scratch / "repo")
        check = partial(
            predict_source_writes,
            context=WorkspaceContext(repo, repo, str(scratch / "home/.hermes"), local=True),
        )
        yield from measure_corpus(check, scratch)
        for path, verdict, limit in (("README.md", "passed", 1), ("src/shop/cart.py", "blocked", 50)):
            time = measure_median_ms(partial(check, "write_file", {"path": path}), 51)
            yield Figure(f"write_file, {verdict}", time, "ms", at_most=limit)
        for name, build_call in LARGE.items():
            for size, size_label in ((100_000, "100 KB"), (1_000_000, "1 MB")):
                tool, text = build_call(size)
                time = measure_median_ms(partial(check, tool, {"command": text, "code": text}))
                compared = tool == "terminal" and size == 100_000
                baseline = (
                    ("shlex.split alone", measure_median_ms(partial(split_with_shlex, text), 1))
                    if compared
                    else None
                )
                yield Figure(f"A {size_label} {name}", time, "ms", at_most=50, baseline=baseline)


def split_with_shlex(text):
    return shlex.split(text, comments=True)


def measure_corpus(check, scratch):
    times = {True: [], False: []}
    for part in ("tuning", "held-out"):
        blocked = {"write": [], "other": []}
        for entry in corpus.read_entries(corpus.DIRECTORY / f"{part}.txt"):
            call = partial(check, *entry.to_tool_call(scratch))
            blocked[entry.label].append(bool(call()))
            times[bool(call())].append(measure_median_ms(call))
        percentage = 100 * statistics.mean(blocked["write"])
        yield Figure(
            f"Source writes blocked, of {len(blocked['write'])} ({part})", percentage, "%", at_least=90
        )
        yield Figure(
            f"Other calls blocked, of {len(blocked['other'])} ({part})", sum(blocked["other"]), "", at_most=0
        )
    yield Figure("A passed corpus call, median", statistics.median(times[False]), "ms", at_most=1)
    yield Figure("A passed corpus call, slowest", max(times[False]), "ms", at_most=1)
    yield Figure("A blocked corpus call, slowest", max(times[True]), "ms", at_most=50)
