"""Proves the scenarios that are made from commits, one at a time or over a repository's history."""

import re
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Self

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.yaml_loader import parse_yaml
from hermes_superpowers.evals.authoring.commits import (
    Commit,
    SuiteOptions,
    UnsuitableCommitError,
    build_commit_scenario,
)
from hermes_superpowers.evals.authoring.writer import write_scenario
from hermes_superpowers.evals.evidence.model import CommandOutput, StoredModel, TrialError
from hermes_superpowers.evals.evidence.runner_output import find_missing_runner
from hermes_superpowers.evals.runs.executors import open_thread_pool
from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.sandbox.files import FileEntry, encode_texts, prefix_paths
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.evals.scenarios.repository import GitError, Repository
from hermes_superpowers.evals.scenarios.workspace import WORKSPACE, run_script
from hermes_superpowers.guest.sandbox.rpc import RpcError

_RESET = f"chmod -R u+w {WORKSPACE} 2> /dev/null || true\nrm -rf {WORKSPACE}"


class SuiteSetupError(UnsuitableCommitError):
    """The test command could not start, or the dependencies could not be installed."""


class MiningResult(StoredModel):
    """What became of one commit."""

    commit: str
    subject: str
    scenario: str | None = None
    """The path of the scenario that was written."""
    reason: str | None = None
    """Why no scenario was written."""


class CommitMiner:
    """Writes scenarios from the commits of one repository. Each thread reuses one sandbox."""

    def __init__(
        self,
        repository: Repository,
        suite: SuiteOptions,
        open_sandbox: Callable[[], AbstractContextManager[Sandbox]],
    ) -> None:
        self._repository = repository
        self._suite = suite
        self._open_sandbox = open_sandbox
        self._sandboxes: dict[int, Sandbox] = {}
        self._exit_stack = ExitStack()
        self._has_run_tests = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def write_commit_scenario(self, commit: Commit, directory: Path) -> Path:
        """Write the scenario for `commit` into `directory`, and return the path of its file.

        Raise UnsuitableCommitError unless its check fails on the parent commit and passes with the solution.
        """
        try:
            text, patch = build_commit_scenario(self._repository, commit, self._suite, directory)
            with _create_directory(directory):  # the fixture's relative path is resolved through it
                scenario = parse_yaml(text.encode(errors="replace"), directory / "scenario.yaml", Scenario)
                self._prove_scenario(scenario, patch)
                return write_scenario(directory, text)
        except GitError as error:
            raise UnsuitableCommitError(str(error)) from error
        except RpcError as error:
            raise UserError(f"The sandbox failed on commit {commit.id[:7]}: {error}") from error

    def mine_commits(
        self, commits: Sequence[Commit], directory: Path, limit: int, jobs: int
    ) -> Generator[MiningResult]:
        """Yield the result of each of `commits` in order, until `limit` scenarios are in `directory`.

        `jobs` commits are tested at once. Raise UserError if the first test run cannot start.
        """
        waiting, running = deque(commits), deque[Future[MiningResult]]()
        with open_thread_pool(jobs) as executor:
            while (waiting and limit) or running:
                # No more commits are in progress than could still become scenarios, so no test run is wasted.
                while waiting and len(running) < limit:
                    running.append(executor.submit(self._mine_commit, waiting.popleft(), directory))
                result = running.popleft().result()
                limit -= result.scenario is not None
                yield result

    def _mine_commit(self, commit: Commit, parent_directory: Path) -> MiningResult:
        result = MiningResult(commit=commit.id, subject=commit.subject)
        words = re.findall(r"[a-z0-9]+", commit.subject.lower())[:6]
        directory = parent_directory / "-".join([commit.id[:7], *words])[:60]
        try:
            if len(commit.parents) > 1:
                raise UnsuitableCommitError("it is a merge")
            if commit.parents and commit.has_thin_message:
                raise UnsuitableCommitError("its message is too thin to work from")
            if (directory / "scenario.yaml").exists():
                raise UnsuitableCommitError(f"its scenario already exists in {directory}")
            result.scenario = str(self.write_commit_scenario(commit, directory))
        except UnsuitableCommitError as error:
            if isinstance(error, SuiteSetupError) and not self._has_run_tests:
                raise UserError(f"Cannot test commit {commit.id[:7]}: {error}") from error
            result.reason = str(error)
        return result

    def _prove_scenario(self, scenario: Scenario, patch: bytes) -> None:
        if (thread_id := threading.get_ident()) not in self._sandboxes:
            self._sandboxes[thread_id] = self._exit_stack.enter_context(self._open_sandbox())
        sandbox = self._sandboxes[thread_id]
        try:
            run_script(sandbox, "checkout", _RESET, cwd=".")
            scenario.prepare_workspace(sandbox)
        except TrialError as error:
            raise SuiteSetupError(str(error)) from error
        before = _run_hidden_check(scenario, sandbox)
        if missing_runner := find_missing_runner(before):
            raise SuiteSetupError(
                f"the test runner is missing ({missing_runner}). "
                "Give a --test-command that works here, or install the runner with --dependencies."
            )
        self._has_run_tests = True
        if before.exit_code == 0:
            raise UnsuitableCommitError("its tests already pass before the change")
        sandbox.write_files({"solution.patch": FileEntry(patch)})
        applied = sandbox.run_command(
            "git reset -q --hard && git clean -fdq && git apply ../solution.patch", WORKSPACE
        )
        if applied.exit_code != 0:
            raise UnsuitableCommitError(f"its patch does not apply: {_get_last_line(applied)}")
        after = _run_hidden_check(scenario, sandbox)
        if after.exit_code is None:
            raise UnsuitableCommitError(f"its tests time out after {self._suite.timeout_seconds:g} s")
        if after.exit_code:
            raise UnsuitableCommitError(f"its tests still fail after the change: {_get_last_line(after)}")


def _run_hidden_check(scenario: Scenario, sandbox: Sandbox) -> CommandOutput:
    [probe] = scenario.checks[0].list_probes()
    with sandbox.stage_files(prefix_paths(WORKSPACE, encode_texts(probe.files))):
        return sandbox.run_command(probe.script, WORKSPACE, probe.timeout_seconds)


def _get_last_line(result: CommandOutput) -> str:
    return result.output.strip().rpartition("\n")[2][:200] or "no output"


@contextmanager
def _create_directory(directory: Path) -> Generator[None]:
    """Create `directory` for the length of the block, and keep a new one only if it is not empty."""
    is_new = not directory.exists()
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {directory}: {error.strerror}. Choose another name.") from error
    try:
        yield
    finally:
        if is_new and not any(directory.iterdir()):
            directory.rmdir()
