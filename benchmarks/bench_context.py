"""The time to build the project overview and the related-tests note, beside one `git status`."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from figures import Figure, measure_median_ms

import support.plugin  # noqa: F401
from superpowers_plugin.context.overview import build_project_overview
from superpowers_plugin.context.related_tests import build_related_tests_note
from support.repository import run_git

FILES_PER_PACKAGE = 50


def create_repository(root, file_count):
    for index in range(file_count):
        package = f"package{index // FILES_PER_PACKAGE}"
        is_test = index % 5 == 0
        path = root / (
            f"tests/{package}/test_module{index + 1}.py" if is_test else f"{package}/module{index}.py"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"from {package} import module{index + 1}\n\ndef compute_{index}(): ...\n" * 20)
    run_git(root, "init")
    run_git(root, "add", "-A")


def measure_figures(peers):
    for file_count in (500, 10_000):
        with tempfile.TemporaryDirectory() as directory:
            root = Path(directory)
            create_repository(root, file_count)
            status = partial(subprocess.check_output, ["git", "status", "--porcelain"], cwd=root)
            baseline = ("git status", measure_median_ms(status))
            for name, action in (
                ("Project overview", partial(build_project_overview, root)),
                ("Related tests", partial(build_related_tests_note, root, Path("package0/module1.py"))),
            ):
                yield Figure(
                    f"{name}, {file_count:,} files", measure_median_ms(action), "ms", baseline=baseline
                )
