"""What verification remembers of a conversation across turns, within fixed bounds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from .model import KnownCommand, RunOutcome, SuiteRun, TurnRecord

VERSION = 1
MAX_TURNS = 100
MAX_RUNS = 20
MAX_LIST_ITEMS = 200
MAX_FAILING_TESTS = 50
MAX_COMMANDS = 30
MAX_PROJECTS = 10
MAX_KNOWN_FAILURES = 1000
MAX_COMMAND_CHARACTERS = 1000


@dataclass
class ConversationHistory:
    """The turn records of a conversation, and what later turns need from them."""

    session_id: str
    turns: list[TurnRecord] = field(default_factory=list)
    known_commands: list[KnownCommand] = field(default_factory=list)
    """Oldest first."""
    known_failures: dict[str, list[str]] = field(default_factory=dict)
    """For each project, the tests that failed when they last ran."""
    is_running_forbidden: bool = False

    def add_turn(self, record: TurnRecord, redact: Callable[[str], str]) -> TurnRecord:
        """Append and return a bounded copy of `record`, whose commands have passed through `redact`."""
        deciding_run = record.deciding_run
        runs = [run for run in record.test_runs[:-MAX_RUNS] if run is deciding_run] + record.test_runs[
            -MAX_RUNS:
        ]
        stored = replace(
            record,
            changed_files=record.changed_files[:MAX_LIST_ITEMS],
            test_runs=[
                replace(
                    run,
                    command=redact(run.command)[:MAX_COMMAND_CHARACTERS],
                    failing_tests=run.failing_tests[:MAX_FAILING_TESTS],
                )
                for run in runs
            ],
            deciding_run_index=next((index for index, run in enumerate(runs) if run is deciding_run), None),
            preexisting_failures=record.preexisting_failures[:MAX_FAILING_TESTS],
            weakened_tests=record.weakened_tests[:MAX_LIST_ITEMS],
            blocked_files=record.blocked_files[:MAX_LIST_ITEMS],
        )
        self.turns = [*self.turns[1 - MAX_TURNS :], stored]
        return stored

    def list_commands(self, project: str) -> list[KnownCommand]:
        """Return the test commands that have run in `project`, oldest first."""
        return [command for command in self.known_commands if command.project == project]

    def has_run_tests(self, project: str, command: str) -> bool:
        """Return whether `command` has reported test results in `project`."""
        return any(known.command == command and known.test_count for known in self.list_commands(project))

    def remember_command(self, command: KnownCommand, *, is_rerun: bool = False) -> None:
        """Add or update `command`. At the limit, the oldest command for part of a suite is dropped."""
        if len(command.command) + len(command.rerun_command) > 2 * MAX_COMMAND_CHARACTERS:
            return
        for known in self.list_commands(command.project):
            if (known.directory, known.command) == (command.directory, command.command):
                self.known_commands.remove(known)
                if is_rerun:
                    command = replace(command, rerun_command=known.rerun_command)
                test_count = max(known.test_count, command.test_count)
                command = replace(
                    command, test_count=test_count, ecosystem=command.ecosystem or known.ecosystem
                )
        if len(self.known_commands) >= MAX_COMMANDS:
            self.known_commands.remove(max(self.known_commands, key=lambda known: known.is_partial))
        self.known_commands.append(command)

    def get_known_failures(self, project: str) -> list[str]:
        """Return the tests of `project` that failed in an earlier turn and have not passed since."""
        return self.known_failures.get(project, [])

    def record_failures(self, project: str, runs: Iterable[SuiteRun]) -> None:
        """Update the known failures of `project` with `runs`, which ran on a turn's final state."""
        failures = self.known_failures.pop(project, [])
        for run in runs:
            failures = update_failures(failures, run)
        if failures:
            self.known_failures[project] = failures[-MAX_KNOWN_FAILURES:]
            self.known_failures = dict(list(self.known_failures.items())[-MAX_PROJECTS:])

    def to_json(self, redact: Callable[[str], str]) -> dict[str, Any]:
        """Return the stored form. A command in which `redact` finds a secret is left out."""
        commands = [
            item
            for item in self.known_commands
            if all(redact(text) == text for text in (item.command, item.rerun_command))
        ]
        turns = [turn.to_json() for turn in self.turns]
        return {"version": VERSION, **vars(self), "turns": turns, "known_commands": list(map(vars, commands))}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "ConversationHistory":
        """Build a history from the result of `to_json`. Raises TypeError, KeyError or ValueError."""
        if data["version"] != VERSION:
            raise ValueError(f"version must be {VERSION}, got {data['version']!r}")
        return cls(
            data["session_id"],
            [TurnRecord.from_json(turn) for turn in data["turns"]],
            [KnownCommand(**command) for command in data["known_commands"]],
            dict(data["known_failures"]),
            bool(data["is_running_forbidden"]),
        )


def identify_failures(run: SuiteRun) -> list[str]:
    """Return an identifier for each failure of `run`. Unnamed failures share one, with their count."""
    if run.outcome is not RunOutcome.FAILED:
        return []
    return run.failing_tests or [f"<{run.failed or 0} unnamed failures>"]


def update_failures(failures: list[str], run: SuiteRun) -> list[str]:
    """Return the known `failures` after `run`. Only a run of the whole suite clears any."""
    if run.outcome is RunOutcome.INDETERMINATE:
        return failures
    return list(dict.fromkeys([*(failures if run.is_partial else ()), *identify_failures(run)]))
