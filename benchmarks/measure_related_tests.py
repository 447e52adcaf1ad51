"""Measures the related-tests note against the history of git checkouts.

    python benchmarks/measure_related_tests.py CHECKOUT...

A sample is a commit that modified exactly one non-test source file and at least one existing test. The note
is a hit if it names one of those tests. Files are read at HEAD, and each source file is sampled once.
The baseline names the tests whose file name contains the stem of the source file.
"""

import statistics
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import support.plugin  # noqa: F401
from superpowers_plugin.context.project_files import list_git_files
from superpowers_plugin.context.related_tests import MAX_TESTS, build_related_tests_note
from superpowers_plugin.verification.project.file_types import is_source_file, is_test_file

MAX_SAMPLES = 60


def iter_samples(root, files):
    command = ["git", "log", "--no-merges", "--no-renames", "-3000", "--format=%x00", "--name-status"]
    sampled = set()
    for commit in subprocess.check_output(command, cwd=root, text=True).split("\0"):
        changes = [line.split("\t") for line in commit.splitlines() if line]
        sources = [path for _, path in changes if is_source_file(path) and not is_test_file(path)]
        tests = [path for status, path in changes if status == "M" and is_test_file(path) and path in files]
        if len(sources) == 1 and tests and sources[0] in files and sources[0] not in sampled:
            sampled.add(sources[0])
            yield Path(sources[0]), tests


def main():
    print("checkout, samples, hits, baseline hits, notes, median ms")
    for root in map(Path, sys.argv[1:]):
        files = set(list_git_files(root))
        all_tests = sorted(filter(is_test_file, files), key=lambda test: (len(test), test))
        rows, durations = [], []
        for source, tests in islice(iter_samples(root, files), MAX_SAMPLES):
            start = time.perf_counter()
            note = build_related_tests_note(root, source)
            durations.append(time.perf_counter() - start)
            baseline = [test for test in all_tests if source.stem in Path(test).name][:MAX_TESTS]
            rows.append((1, any(test in note for test in tests), bool({*tests} & {*baseline}), bool(note)))
        if rows:
            totals = map(sum, zip(*rows, strict=True))
            print(root.name, *totals, round(1000 * statistics.median(durations)), sep=", ")


if __name__ == "__main__":
    main()
