"""Turns a commit into a scenario: its parent is the workspace, and its tests are the hidden check."""

import base64
import itertools
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import MAX_BYTES
from hermes_superpowers.evals.authoring.writer import APPROVAL_REPLY, format_relative_path, format_scenario
from hermes_superpowers.evals.evidence.runner_output import TEST_PATH_PATTERN
from hermes_superpowers.evals.scenarios.repository import Repository, split_paths

TESTS_PLACEHOLDER = "{tests}"

_TEST_PATH = re.compile(rf"{TEST_PATH_PATTERN}|(^|/)(testdata|testing|__snapshots__)/|(^|/)tests?\.\w+$")
_TEST_MODULE = re.compile(
    r"(?i)(^|/)test[^/]*\.\w+$|(test|spec)s?\.\w+$|(^|/)(__tests__/.*|test/[^/]*)\.[cm]?[jt]sx?$"
)
_DOCUMENT = re.compile(r"(?i)\.(md|rst)$|(^|/)(changelog|changes|news|history|authors|readme)(\.txt)?$")
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements", "requirements.txt", "requirements-dev.txt"),
    *("uv.lock", "poetry.lock", "package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml"),
    *("go.mod", "Cargo.toml", "Cargo.lock", "Gemfile", "Gemfile.lock", "pom.xml"),
)
_TRAILER = re.compile(
    r"(?im)^(?:[\w-]+-by|change-id|reviewed-on|claude-session):.*$|^\(cherry picked from.*$"
)
_DEFINITION = re.compile(
    r"(?m)^([+-])\s*(?:(?:export|default|async|pub|public)\s+)*(?:def|class|function|func|fn|struct)\s+(\w+)"
)
_FILLER_WORDS = re.compile(
    r"a|an|the|in|on|of|to|for|and|with|it|this|some|more|again|small|minor|misc|various|wip|oops|stuff|things?"
    r"|(fix|add|address|patch)(es|s|ed)?|(updat|chang|clos|resolv|improv)(e|es|ed)|feat|chore|tweaks?|cleanup"
    r"|(bug|issue|test|review|comment|typo|regression)s?|bugfix|feedback|code|work|pr|gh|see|refs?|\d+"
)


class UnsuitableCommitError(UserError):
    """A commit cannot become a scenario. The message is a clause that gives the reason."""


class Commit(NamedTuple):
    """A commit's hash, its parents' hashes, and its message without trailers."""

    id: str
    parents: list[str]
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def has_thin_message(self) -> bool:
        """True if the message has fewer than two words that say what to do."""
        # Scripts that are written without spaces average about two characters a word.
        words = re.findall(r"[\u3040-\u9fff]{2}|[^\W_]+", re.sub(r"https?://\S+", "", self.message.lower()))
        return sum(not _FILLER_WORDS.fullmatch(word) for word in words) < 2


@dataclass(frozen=True)
class SuiteOptions:
    """How to run a repository's tests."""

    test_command: str
    """It may contain `{tests}`, which stands for the commit's test files."""
    dependencies: str | None = None
    timeout_seconds: float = 300


class CommitScenario(NamedTuple):
    """The text of a scenario file, and the patch that solves it."""

    text: str
    solution_patch: bytes


def list_commits(repository: Repository, revision: str, max_count: int) -> list[Commit]:
    """Return up to `max_count` commits, from `revision` backwards. Raise GitError if it is not a commit."""
    options = (
        "-z",
        f"--max-count={max_count}",
        "--format=%H %P%n%B",
        "--encoding=UTF-8",
        "--no-show-signature",
    )
    output = repository.run_command("log", *options, repository.resolve_commit(revision), "--")
    commits = []
    for entry in output.decode(errors="replace").split("\0")[:-1]:
        hashes, _, message = entry.replace("\r\n", "\n").partition("\n")
        commit_id, *parents = hashes.split()
        commits.append(Commit(commit_id, parents, _TRAILER.sub("", message).strip()))
    return commits


def detect_test_command(repository: Repository, commit_id: str) -> str:
    """Return the usual test command for the files of a commit. Raise UserError if there is none."""
    tree = repository.format_tree_revision(commit_id)
    paths = split_paths(repository.run_command("ls-tree", "-rz", "--name-only", tree))
    for manifest, command in (("go.mod", "go test ./..."), ("Cargo.toml", "cargo test")):
        if manifest in paths:
            return command
    test_paths = [path for path in paths if _TEST_PATH.search(path) and _TEST_MODULE.search(path)]
    if python_tests := [path for path in test_paths if path.endswith(".py")]:
        sources = [repository.run_command("cat-file", "blob", f"{tree}{path}") for path in python_tests[:10]]
        if any(
            b"pytest" in source or b"unittest" not in source for source in sources if b"def test" in source
        ):
            return "python3 -m pytest -q"
        directory = PurePosixPath(python_tests[0]).parent
        is_discovered = not directory.name or f"{directory}/__init__.py" in paths
        return "python3 -m unittest" + (
            "" if is_discovered else f" discover -s {shlex.quote(str(directory))}"
        )
    if "package.json" in paths:
        return "npm test"
    raise UserError(f"Cannot tell how to run the tests of {repository.directory}. Give --test-command.")


def build_commit_scenario(
    repository: Repository, commit: Commit, suite: SuiteOptions, directory: Path
) -> CommitScenario:
    """Return the scenario for `commit`, to be saved in `directory`. No test is run.

    Raise UnsuitableCommitError unless the commit has a parent and changes both tests and other code.
    """
    if not commit.parents:
        raise UnsuitableCommitError("it has no parent commit in this clone")
    parent = commit.parents[0]
    # Paths are relative to the project's root, which may be a subdirectory of the repository.
    diff = ("diff-tree", "-r", "--no-renames", f"--relative={repository.prefix}", parent, commit.id)
    statuses = {
        path: status
        for status, path in itertools.batched(
            split_paths(repository.run_command(*diff, "-z", "--name-status")), 2, strict=True
        )
    }
    test_paths = [path for path in statuses if _TEST_PATH.search(path)]
    source_paths = [path for path in statuses if path not in test_paths]
    if all(statuses[path] == "D" for path in test_paths):
        raise UnsuitableCommitError("it adds or changes no test file")
    if all(_DOCUMENT.search(path) for path in source_paths):
        raise UnsuitableCommitError("it changes only tests and documents")
    tree = repository.format_tree_revision(commit.id)
    tests = {
        path: None if statuses[path] == "D" else repository.run_command("cat-file", "blob", f"{tree}{path}")
        for path in test_paths
    }
    patch = repository.run_command(
        *diff, "--patch", "--binary", "--", *(repository.prefix + path for path in source_paths)
    )
    keys = {
        "title": commit.subject or commit.id,
        "tags": ["history"],
        "fixture": format_relative_path(repository.directory, directory),
        "commit": parent,
        "dependencies": suite.dependencies,
        "dependencies_commit": suite.dependencies and _find_last_manifest_change(repository, parent),
        "user": [_format_task(commit, patch, tests)],
        "replies": [dict(APPROVAL_REPLY)],
        "checks": [{"command-succeeds": _build_hidden_check(tests, suite)}],
        "scripts": {"good": _build_solution_script(patch), "bad": [{"say": "It is done."}]},
    }
    comment = f"From commit {commit.id}. The script `good` applies that commit without its tests."
    text = format_scenario(keys, comment)
    if len(os.fsencode(text)) > MAX_BYTES:
        raise UnsuitableCommitError(f"its tests and patch exceed a scenario's limit of {MAX_BYTES:,} bytes")
    return CommitScenario(text, patch)


def _find_last_manifest_change(repository: Repository, commit_id: str) -> str | None:
    """The result is never later than `commit_id`, so an install on it cannot contain the solution."""
    manifests = (repository.prefix + name for name in _MANIFESTS)
    return (
        repository.run_command("rev-list", "--max-count=1", commit_id, "--", *manifests).decode().strip()
        or None
    )


def _format_task(commit: Commit, patch: bytes, tests: dict[str, bytes | None]) -> str:
    """Add the new names that the hidden tests use, because no agent could guess them."""
    definitions = _DEFINITION.findall(patch.decode(errors="replace"))
    test_text = b"\n".join(filter(None, tests.values())).decode(errors="replace")
    new_names = {name for sign, name in definitions if sign == "+" and ("-", name) not in definitions}
    required_names = (new_names & set(re.findall(r"\w+", test_text))) - set(
        re.findall(r"\w+", commit.message)
    )
    names = ", ".join(sorted(name for name in required_names if not name.startswith("__")))
    return f"Make this change to the project:\n\n{commit.message}" + (
        f"\n\nUse these names: {names}." if names else ""
    )


def _build_hidden_check(tests: dict[str, bytes | None], suite: SuiteOptions) -> dict[str, Any]:
    files, commands = {}, []
    for path, content in tests.items():
        argument = shlex.quote(f"./{path}")
        if content is None:
            commands.append(f"rm -f {argument}")
            continue
        try:
            files[path] = content.decode()
        except UnicodeDecodeError:
            files[path], files[f"{path}.base64"] = "", base64.encodebytes(content).decode()
            commands.append(f"base64 -d < {argument}.base64 > {argument}")
    modules = [path for path, content in tests.items() if content is not None and _TEST_MODULE.search(path)]
    commands.append(suite.test_command.replace(TESTS_PLACEHOLDER, shlex.join(modules)))
    return {"run": "; ".join(commands), "timeout": suite.timeout_seconds, "files": files}


def _build_solution_script(patch: bytes) -> list[dict[str, Any]]:
    """Return a script that applies `patch`. Bytes other than printable ASCII are stored as printf escapes."""
    text = re.sub(rb"[^\n -~]|\\", lambda match: rb"\0%03o" % match[0][0], patch).decode()
    command = """printf '%b\\n\\n' "$(cat solution.patch)" | git apply && rm solution.patch"""
    steps = [{"write_file": {"path": "solution.patch", "content": text}}, {"terminal": {"command": command}}]
    return [{"load": "superpowers:test-driven-development"}, *steps]
