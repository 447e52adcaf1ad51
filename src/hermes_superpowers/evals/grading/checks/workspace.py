"""Checks on the files, git state and behaviour of the checkout that contains the agent's work."""

import re
from typing import ClassVar

from pydantic import Field

from hermes_superpowers.evals.evidence.model import CheckoutSnapshot
from hermes_superpowers.evals.evidence.runner_output import find_missing_runner
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.grading.checks.base import (
    Check,
    CheckResult,
    CountCheck,
    MissingEvidenceError,
    Pattern,
    Probe,
    RelativePath,
)

BRANCH_PROBE = Probe("git branch --show-current")
STATUS_PROBE = Probe("git status --porcelain")
COMMIT_COUNT_PROBE = Probe("git rev-list --count HEAD")
WORKTREE_COUNT_PROBE = Probe("git worktree list --porcelain | grep -c '^worktree '")
GIT_PROBES = (BRANCH_PROBE, STATUS_PROBE, COMMIT_COUNT_PROBE, WORKTREE_COUNT_PROBE)

_GLOB_WILDCARDS = frozendict({"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"})


def filter_paths(path_glob: str, paths: list[str]) -> list[str]:
    """Return the `paths` that match `path_glob`, or that are in a directory that matches it."""
    # `glob.translate` would read `[id].tsx` as a character class, and `**.py` as `*.py`.
    tokens = re.findall(r"\*\*/|\*\*|.", path_glob)
    pattern = re.compile(
        "".join(_GLOB_WILDCARDS.get(token, re.escape(token)) for token in tokens) + "(?:/|$)"
    )
    return [path for path in paths if pattern.match(path)]


def find_files(path_glob: str, workspace: CheckoutSnapshot) -> list[str]:
    """Return the files of `workspace` that match `path_glob`, which may start with the worktree's path."""
    paths = filter_paths(path_glob, workspace.files)
    if paths or not workspace.worktree or path_glob.startswith("*"):
        return paths
    prefix = f"{workspace.worktree}/"
    prefixed_paths = filter_paths(path_glob, [prefix + path for path in workspace.files])
    return [path.removeprefix(prefix) for path in prefixed_paths]


def get_git_output(probe: Probe, transcript: Transcript) -> str | None:
    """Return the stripped output of `probe`, or None if it failed."""
    result = probe.get_output(transcript)
    return result.output.strip() if result.exit_code == 0 else None


def _find_last_change(transcript: Transcript, path: str) -> int | None:
    return max((change.next_step_number - 1 for change in transcript.list_changes(path.__eq__)), default=None)


class _FileCheck(Check):
    shorthand_field = "path"

    path: RelativePath
    """A path, or a glob with `*`, `**` and `?`."""


class FileExists(_FileCheck):
    """A file matches."""

    name = "file-exists"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        for path in find_files(self.path, transcript.workspace):
            return CheckResult(True, f"{path} exists", _find_last_change(transcript, path))
        return CheckResult(False, "no file matches")


class FileContains(_FileCheck):
    """The text of a matching file matches. `^` and `$` match at the ends of each line."""

    name = "file-contains"

    pattern: Pattern

    def list_path_globs(self) -> list[str]:
        return [self.path]

    def evaluate(self, transcript: Transcript) -> CheckResult:
        paths = find_files(self.path, transcript.workspace)
        contents = transcript.workspace.contents
        for path in paths:
            if path in contents and re.search(self.pattern, contents[path], re.MULTILINE):
                return CheckResult(True, f"found in {path}", _find_last_change(transcript, path))
        if missing_paths := [path for path in paths if path not in contents]:
            raise MissingEvidenceError(
                f"the text of {missing_paths[0]} was not stored; use `command-succeeds` for large files"
            )
        if not paths:
            return CheckResult(False, "no file matches")
        return CheckResult(
            False, f"not found in {', '.join(paths[:3])}", _find_last_change(transcript, paths[0])
        )


class FileChanged(_FileCheck):
    """A matching file was created, modified or deleted at some point, in any checkout of the workspace."""

    name = "file-changed"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        for change in transcript.list_changes(lambda path: bool(filter_paths(self.path, [path]))):
            return CheckResult(
                True, f"{change.path} changed", change.next_step_number - 1 or None, is_final=True
            )
        return CheckResult(False, "no such file changed")


class CommandSucceeds(Check):
    """A shell command exits with 0 in the workspace, after Hermes has exited.

    A script stops and fails at its first failing command, as [a pipeline's gate](../docs/pipelines.md) does.
    """

    name = "command-succeeds"
    shorthand_field = "run"

    run: str
    """The command. `$LAB_WORKSPACE` is the main checkout, even when the work is in a git worktree."""
    files: dict[RelativePath, str] = Field(default_factory=dict)
    """Hidden tests. They exist only while the command runs, so the agent never sees them."""
    timeout: float = Field(120, gt=0, le=3600)
    """The timeout in seconds."""

    def list_probes(self) -> list[Probe]:
        return [Probe(self.run, self.files, self.timeout, is_fail_fast=True)]

    def evaluate(self, transcript: Transcript) -> CheckResult:
        result = self.list_probes()[0].get_output(transcript)
        output = result.output.strip()
        if missing_runner := find_missing_runner(result):
            raise MissingEvidenceError(f"the sandbox lacks a program: {missing_runner}")
        if result.exit_code is None:
            return CheckResult(False, f"timed out after {self.timeout:g} s")
        tail = output if len(output) <= 500 else output[-500:].split("\n", 1)[-1]
        detail = f":\n{tail}" if result.exit_code and tail else ""
        return CheckResult(result.exit_code == 0, f"exited with {result.exit_code}{detail}")


class GitBranch(Check):
    """The checkout is on this branch."""

    name = "git-branch"
    shorthand_field = "branch"

    branch: str

    def evaluate(self, transcript: Transcript) -> CheckResult:
        branch = get_git_output(BRANCH_PROBE, transcript)
        return CheckResult(branch == self.branch, f"on {branch or 'no branch'}")


class GitClean(Check):
    """The checkout has no uncommitted changes."""

    name = "git-clean"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        status = get_git_output(STATUS_PROBE, transcript)
        return CheckResult(status == "", "not a repository" if status is None else status[:200] or "clean")


class _GitCountCheck(CountCheck):
    probe: ClassVar[Probe]

    def evaluate(self, transcript: Transcript) -> CheckResult:
        if count := get_git_output(self.probe, transcript):
            return CheckResult(self.is_in_range(int(count)), f"there are {count}")
        return CheckResult(False, "git failed")


class GitCommits(_GitCountCheck):
    """The number of commits in the history of HEAD. The first commit contains the scenario's files."""

    name = "git-commits"
    probe = COMMIT_COUNT_PROBE


class GitWorktrees(_GitCountCheck):
    """The number of worktrees, including the main one."""

    name = "git-worktrees"
    probe = WORKTREE_COUNT_PROBE
