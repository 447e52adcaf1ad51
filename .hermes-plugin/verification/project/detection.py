"""Guesses a project's test command. The result is shown to the model and is never run by the plugin."""

import json
import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from .file_types import has_test_file_name

MAX_MANIFEST_BYTES = 128 * 1024
MAX_SAMPLED_TEST_FILES = 3

_MANIFEST_COMMANDS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "gradlew": "./gradlew test",
    "build.gradle": "gradle test",
    "build.gradle.kts": "gradle test",
    "mix.exs": "mix test",
    "Package.swift": "swift test",
}
_LOCKFILE_COMMANDS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
_PYTEST_CONFIGURATION_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")
_MAKE_TEST_TARGET = re.compile(r"^test\s*:(?!=)", re.MULTILINE)


def detect_test_command(root: Path, files: Sequence[str]) -> str | None:
    """Return the command that seems to run the tests of the project at `root`, or None.

    `files` are the project's paths relative to `root`. The result contains no text from the project.
    """
    top_level = {path for path in files if "/" not in path}
    if "package.json" in top_level and _has_test_script(root):
        return next(
            (command for name, command in _LOCKFILE_COMMANDS.items() if name in top_level), "npm test"
        )
    if "Makefile" in top_level and _MAKE_TEST_TARGET.search(_read_prefix(root / "Makefile")):
        return "make test"
    for name, command in _MANIFEST_COMMANDS.items():
        if name in top_level:
            return command
    if python_tests := _sample_test_files(files, (".py",)):
        return _detect_python_command(root, files, top_level, python_tests)
    if _sample_test_files(files, ("_spec.rb",)):
        return "bundle exec rspec" if "Gemfile" in top_level else "rspec"
    if "Rakefile" in top_level and _sample_test_files(files, (".rb",)):
        return "rake test"
    node_tests = _sample_test_files(files, (".js", ".mjs", ".cjs", ".ts"))
    return "node --test" if any("node:test" in _read_prefix(root / path) for path in node_tests) else None


def _sample_test_files(files: Sequence[str], suffixes: tuple[str, ...]) -> list[str]:
    candidates = (path for path in files if path.endswith(suffixes) and ("test" in path or "spec" in path))
    return list(islice(filter(has_test_file_name, candidates), MAX_SAMPLED_TEST_FILES))


def _read_prefix(path: Path) -> str:
    if not path.is_file():  # Opening a FIFO would block.
        return ""
    try:
        with path.open("rb") as file:
            return file.read(MAX_MANIFEST_BYTES).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""


def _has_test_script(root: Path) -> bool:
    try:
        script = json.loads(_read_prefix(root / "package.json"))["scripts"]["test"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
    return isinstance(script, str) and "no test specified" not in script


def _detect_python_command(root: Path, files: Sequence[str], top_level: set[str], tests: list[str]) -> str:
    python = _detect_python(root, top_level)
    configuration = (_read_prefix(root / name) for name in _PYTEST_CONFIGURATION_FILES if name in top_level)
    if {"pytest.ini", "conftest.py"} & top_level or any("pytest" in text for text in configuration):
        return f"{python} -m pytest"
    if "manage.py" in top_level:
        return f"{python} manage.py test"
    texts = [_read_prefix(root / path) for path in tests]
    if any("pytest" in text for text in texts) or not any("TestCase" in text for text in texts):
        return f"{python} -m pytest"
    directory = tests[0].partition("/")[0]
    # Discovery does not enter a directory that is not a package.
    if directory in ("test", "tests") and f"{directory}/__init__.py" not in files:
        return f"{python} -m unittest discover -s {directory}"
    return f"{python} -m unittest"


def _detect_python(root: Path, top_level: set[str]) -> str:
    if "uv.lock" in top_level:
        return "uv run python"
    if "poetry.lock" in top_level:
        return "poetry run python"
    for interpreter in (".venv/bin/python", "venv/bin/python", ".venv/Scripts/python.exe"):
        if (root / interpreter).exists():
            return interpreter
    return "python" if os.name == "nt" else "python3"
