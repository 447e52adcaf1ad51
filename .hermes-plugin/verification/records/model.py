"""The turn record. Field names are the keys of stored records and of `report --json`."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class TurnStatus(StrEnum):
    """What the tests showed about the final state of a turn."""

    UNCHANGED = "unchanged"
    PASSED = "passed"
    FAILED = "failed"
    UNVERIFIED = "unverified"


class RunOutcome(StrEnum):
    """What one test run showed."""

    PASSED = "passed"
    FAILED = "failed"
    INDETERMINATE = "indeterminate"


class IndeterminateReason(StrEnum):
    """Why a test run proves nothing. The values are shown to the user."""

    TIMED_OUT = "the test run timed out"
    INTERRUPTED = "the test run was interrupted"
    STILL_RUNNING = "the tests are still running"
    ALL_SKIPPED = "every test was skipped"
    NO_TESTS = "no tests ran"
    NOT_STARTED = "the test command failed before it reported a result"
    DENIED = "the test command was not allowed to run"
    NO_RESULT = "the test output shows no result"


class WeakeningKind(StrEnum):
    """How a test was weakened."""

    DELETED = "deleted"
    RENAMED = "renamed"
    SKIPPED = "skipped"
    EXPECTED_FAILURE = "expected_failure"
    ASSERTIONS_REMOVED = "assertions_removed"
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class WeakenedTest:
    """A test that checks less than before the turn. For EXCLUDED, `name` is the runner option."""

    file: str
    name: str
    kind: WeakeningKind


@dataclass
class SuiteRun:
    """One run of a test command. The counts are None if the runner printed none."""

    command: str
    outcome: RunOutcome
    exit_code: int | None = None
    passed: int | None = None
    failed: int | None = None
    skipped: int | None = None
    failing_tests: list[str] = field(default_factory=list)
    duration_seconds: float = 0
    reason: str = ""
    """An IndeterminateReason, if the outcome is INDETERMINATE."""
    tree: str = "unknown"
    """The state of the files that it ran on: "initial", "intermediate", "final" or "unknown"."""
    is_partial: bool = False
    started_by: str = "model"
    """One of "model", "subagent" and "plugin"."""


@dataclass
class TurnRecord:
    """What one turn changed, and what its tests showed."""

    status: TurnStatus = TurnStatus.UNCHANGED
    reason: str = ""
    """Why the status is UNVERIFIED."""
    started_at: float = 0
    changed_files: list[str] = field(default_factory=list)
    changed_file_count: int = 0
    """The stored `changed_files` can be truncated."""
    test_runs: list[SuiteRun] = field(default_factory=list)
    deciding_run_index: int | None = None
    """The index in `test_runs` of the run that gave the status."""
    is_partial: bool = False
    """The status is PASSED, and the runs covered only part of the suite."""
    preexisting_failures: list[str] = field(default_factory=list)
    """The failing tests of the deciding run that also failed before the turn's first change."""
    weakened_tests: list[WeakenedTest] = field(default_factory=list)
    weakened_test_count: int = 0
    blocked_files: list[str] = field(default_factory=list)
    is_design_unapproved: bool = False
    follow_up_count: int = 0

    @property
    def deciding_run(self) -> SuiteRun | None:
        """The run that gave the status."""
        return None if self.deciding_run_index is None else self.test_runs[self.deciding_run_index]

    def to_json(self) -> dict[str, Any]:
        """Return the record as JSON values."""
        runs, weakened = list(map(vars, self.test_runs)), list(map(vars, self.weakened_tests))
        return {**vars(self), "test_runs": runs, "weakened_tests": weakened}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "TurnRecord":
        """Build a record from the result of `to_json`. Raises TypeError, KeyError or ValueError."""
        runs = [SuiteRun(**{**run, "outcome": RunOutcome(run["outcome"])}) for run in data["test_runs"]]
        weakened = [
            WeakenedTest(**{**test, "kind": WeakeningKind(test["kind"])}) for test in data["weakened_tests"]
        ]
        return cls(
            **{**data, "status": TurnStatus(data["status"]), "test_runs": runs, "weakened_tests": weakened}
        )


@dataclass(frozen=True)
class KnownCommand:
    """A test command that has run in a conversation."""

    project: str
    """The path of the project's main work tree."""
    directory: str
    """Where it starts, relative to the work tree."""
    command: str
    rerun_command: str
    is_partial: bool
    test_count: int
    duration_seconds: float
    target_directory: str = "."
    """The directory whose tests it runs, relative to the work tree."""
    ecosystem: str = ""
    is_configured: bool = False
    """It is the `test_command` setting."""
