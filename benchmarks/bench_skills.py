"""What the skills cost to read, and how long their scripts take. `--peer upstream=PATH` sizes a checkout."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from figures import Figure, measure_median_ms

from hermes_superpowers.core import processes
from support import skill_library as library
from support.repository import run_git


def measure_sizes(peers: Mapping[str, Path]) -> Iterator[Figure]:
    peer = (
        ("upstream", library.count_feature_bytes(peers["upstream"] / "skills"))
        if "upstream" in peers
        else None
    )
    total = library.count_feature_bytes()
    yield Figure("The eight skills of a feature", total, "bytes", library.MAX_FEATURE_BYTES, baseline=peer)
    length = len(library.build_bootstrap())
    yield Figure("The bootstrap with its index", length, "characters", library.MAX_BOOTSTRAP_CHARS)
    words = len(library.read_skill_text("making-small-changes").split())
    yield Figure("making-small-changes, with front matter", words, "words", library.MAX_SMALL_CHANGE_WORDS)


def measure_scripts(directory: Path, count: int) -> Iterator[Figure]:
    run_git(directory, "init")
    plan = "".join(f"## Task {number}: Work\n" + "A line of the plan.\n" * 30 for number in range(count))
    base = library.commit_files(directory, "Plan", {"plan.md": plan})
    files = {f"file{number}.py": f"value = {number}\n" * 100 for number in range(count)}
    library.commit_files(directory, "Work", files)
    # Only the last candidate pollutes, so every one is run.
    polluting = """sh -c '[ "$0" != last ] || touch stray'"""
    runs = {
        f"plan_workspace.py, {count} tasks": ["plan.md"],
        f"task_brief.py, {count} tasks": ["plan.md", "Task 7", ".superpowers/sdd/plan"],
        f"review_package.py, {count} files": [base],
        f"find_polluter.py, {count} instant tests": [
            "--run",
            polluting,
            "--leaves",
            "stray",
            *[*files][1:],
            "last",
        ],
    }

    def run_script(name: str, arguments: list[str]) -> None:
        library.parse_script_output(
            library.run_skill_script(name.partition(".")[0], *arguments, cwd=directory)
        )
        (directory / "stray").unlink(missing_ok=True)

    startup_ms = measure_median_ms(
        lambda: processes.run_process([sys.executable, "-I", "-S", "-c", ""], timeout=60)
    )
    for name, arguments in runs.items():
        yield Figure(
            name,
            measure_median_ms(partial(run_script, name, arguments)),
            "ms",
            baseline=("starting Python", startup_ms),
        )


def measure_figures(peers: Mapping[str, Path]) -> Iterator[Figure]:
    yield from measure_sizes(peers)
    for count in (20, 200):
        with tempfile.TemporaryDirectory() as directory:
            yield from measure_scripts(Path(directory), count)
