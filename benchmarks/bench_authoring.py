"""`eval mine` on real repositories, and a trial on a large repository.

Give each repository to mine as `--peer mine-NAME=PATH`. Its tests run with this interpreter's pytest.
"""

import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from figures import HERMES, Figure, measure_median_ms

from hermes_superpowers.evals.runs.validation import open_sandbox_without_hermes
from hermes_superpowers.evals.scenarios import catalog, repository
from hermes_superpowers.evals.trial.workspace import prepare_workspace
from support.authoring import commit_files
from support.lab import run_single_trial, write_scenario
from support.tools import run_superpowers

FILE_COUNT = 5000
SCENARIOS_PER_REPOSITORY = 12

# It records the duration of each test run, as the baseline for mining. Some tests hang before their fix.
TIMED_PYTEST = """\
start=$EPOCHREALTIME; PYTHONPATH=src timeout 30 {python} -m pytest -qx {{tests}}; code=$?
echo "$start $EPOCHREALTIME" >> {log}; exit $code"""


def measure_mining(name: str, path: Path, directory: Path) -> Iterator[Figure]:
    log, output = directory / f"{name}.log", directory / name
    command = TIMED_PYTEST.format(python=shlex.quote(sys.executable), log=shlex.quote(str(log)))
    options = ("--repo", path, "--limit", SCENARIOS_PER_REPOSITORY, "--jobs", 1, "--test-command", command)
    started_at = time.perf_counter()
    result = run_superpowers("eval", "mine", output, *options, "--json", timeout=3600)
    seconds = time.perf_counter() - started_at
    assert result.returncode == 0, result.stderr
    commit_count, scenario_count = len(json.loads(result.stdout)), len(list(output.iterdir()))
    runs = [tuple(map(float, line.split())) for line in log.read_text().splitlines()]
    test_seconds = sum(end - start for start, end in runs)
    yield Figure(f"Scenarios from {commit_count} commits of {name}", scenario_count, "scenarios", at_least=10)
    baseline = (f"its {len(runs)} test runs", test_seconds)
    yield Figure(f"Mining {name}", seconds, "s", at_most=1.5 * test_seconds, baseline=baseline)


def measure_large_repository(directory: Path) -> Iterator[Figure]:
    files = {
        f"package{index % 100}/module{index}.py": "".join(
            f"value_{line} = {index * line}\n" for line in range(200)
        )
        for index in range(FILE_COUNT)
    }
    commit_files(directory / "large", "Start", files)
    fixture = {"fixture": str(directory / "large"), "commit": "HEAD"}
    keys = {"scripts": {"only": [{"say": "Done."}]}}
    sources = write_scenario(directory, "big", **fixture, **keys), write_scenario(directory, "empty", **keys)

    def prepare(source: Path) -> None:
        with open_sandbox_without_hermes("local", 60) as sandbox:
            prepare_workspace(catalog.load_scenario(source), sandbox, None)

    def time_first_request(source: Path) -> float:
        repository.pack_commit.cache_clear()
        started_at = time.time()
        _, evidence = run_single_trial(source, HERMES)
        return evidence.steps[0].timestamp - started_at

    large, empty = (measure_median_ms(lambda source=source: prepare(source), 3) for source in sources)
    yield Figure(
        f"Create and remove a workspace of {FILE_COUNT:,} files", large, "ms", baseline=("empty", empty)
    )
    large, empty = map(
        min, zip(*([time_first_request(source) for source in sources] for _ in range(3)), strict=True)
    )
    name = f"First model request of a run on {FILE_COUNT:,} files"
    yield Figure(name, large, "s", at_most=empty + 2, baseline=("an empty fixture", empty))


def measure_figures(peers: Mapping[str, Path]) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as text:
        directory = Path(text)
        os.environ["SUPERPOWERS_HOME"] = str(directory / "state")
        yield from measure_large_repository(directory)
        for name, path in peers.items():
            if name.startswith("mine-"):
                yield from measure_mining(name.removeprefix("mine-"), path, directory)
