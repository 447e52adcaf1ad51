"""Follows the tool calls of one turn: the workspaces that they write and the tests that they run."""

import json
import posixpath
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...gate.detection import WorkspaceContext, predict_source_writes
from ...gate.detection.source_paths import UNKNOWN
from ..changes.git import GitCommandError
from ..changes.observer import WorkspaceObserver
from ..changes.snapshot import FileVersion
from ..changes.workspaces import Workspace
from ..project.file_types import is_source_file
from ..records.history import ConversationHistory
from ..records.model import IndeterminateReason, KnownCommand, RunOutcome, SuiteRun
from ..runs.command_line import CommandLine, SuiteInvocation, analyze_command_line
from ..runs.outcome import RunResult, determine_outcome
from ..runs.output import RunnerReport, clean_output
from ..runs.selection import is_outside_project, selects_all_tests

MAX_RUNS = 100
MAX_EXCERPT_CHARACTERS = 1500
_PATCH_PATH = re.compile(r"^\*\*\* *(?:\w+ File|Move to): *(.+)$", re.MULTILINE)
_INVALID_COMMAND_REASONS = (
    IndeterminateReason.NO_TESTS,
    IndeterminateReason.NOT_STARTED,
    IndeterminateReason.DENIED,
)


@dataclass(eq=False)
class ObservedRun:
    """A test run, with what only its own turn needs."""

    run: SuiteRun
    workspace: Workspace
    state: Any
    """The state of `workspace` that it ran on, or None if unknown."""
    directory: str
    """The directory whose tests it ran, relative to the workspace."""
    selectors: frozenset[str]
    filters: frozenset[str]
    ecosystems: set[str]
    is_outside_project: bool
    output_excerpt: str


@dataclass(eq=False)
class PendingCall:
    """A tool call that has started."""

    tool_name: str
    arguments: Mapping[str, Any]
    started_by: str
    directory: str
    line: CommandLine = field(default_factory=CommandLine)
    paths: list[str] = field(default_factory=list)
    predicted_versions: dict[str, FileVersion] = field(default_factory=dict)
    state_before: Any = None
    write_count: int = 0
    started_at: float = field(default_factory=time.monotonic)

    @property
    def command(self) -> str:
        """The command line, for a terminal call."""
        return str(self.arguments.get("command") or "")


class TurnTracker:
    """The observations of one turn. It is not thread-safe."""

    def __init__(self, context: WorkspaceContext, history: ConversationHistory) -> None:
        self.observer = WorkspaceObserver(context)
        self.history = history
        self.started_at = time.time()
        self.runs: list[ObservedRun] = []
        self.background_calls: dict[str, PendingCall] = {}
        """The test runs in progress, by Hermes's process id."""
        self.has_background_work = False
        self.has_delegated_job = False
        """An external agent was started in the background, and no result of it has been seen."""
        self.has_failed_run = False
        self._write_count = 0

    def begin_call(
        self,
        tool_name: str,
        arguments: Mapping[str, Any],
        context: WorkspaceContext,
        test_command: str,
        started_by: str,
    ) -> PendingCall:
        """Prepare for a tool call that can write files. Pass the result to `end_call`."""
        start = (context.cwd or context.root or ".").replace("\\", "/")
        home = Path.home().as_posix() if context.local else "~"
        call = PendingCall(
            tool_name,
            arguments,
            started_by,
            _join_path(start, arguments.get("workdir") or arguments.get("cwd"), home),
        )
        if tool_name == "terminal":
            call.line = analyze_command_line(call.command, call.directory, home, test_command)
            if not call.line.may_write and not call.line.invocations:
                return call
            call.paths = [call.directory, *call.line.directories]
        else:
            names = [arguments.get("path"), *_PATCH_PATH.findall(str(arguments.get("patch") or ""))]
            call.paths = [_join_path(start, name, home) for name in names if name] or [call.directory]
        may_write = tool_name != "terminal" or call.line.may_write
        predicted_paths = predict_source_writes(tool_name, arguments, context) if may_write else []
        fallback = self.observer.fallback
        call.paths += [posixpath.join(fallback.root, path) for path in predicted_paths if "/" in path]
        if self.has_background_work:
            self.observer.invalidate_states()
        self.observer.add_work_trees(call.paths)
        self._write_count += may_write
        call.predicted_versions = fallback.prepare_write(
            [path for path in predicted_paths if self._is_outside_git(path, call)]
        )
        call.write_count = self._write_count
        if call.line.invocations and (call.line.may_write_after_tests or arguments.get("background")):
            call.state_before = self._try_get_state(self._get_run_workspace(call))
        call.started_at = time.monotonic()
        return call

    def end_call(self, call: PendingCall, result: Any, final_directory: str = "") -> None:
        """Record the `result` of `call`. `final_directory` is the terminal's directory after it."""
        self.observer.invalidate_states()
        if not call.paths:
            return
        data = _decode_result(result)
        has_error = bool(data.get("error")) or (bool(data.get("exit_code")) and not call.line.invocations)
        self.observer.fallback.record_write(call.predicted_versions, call.arguments, has_error)
        self.observer.add_work_trees(call.paths, is_after_call=True)
        if call.arguments.get("background") or re.search(r"(?<![&>|])&(?![&>])", call.command):
            self.has_background_work = True
        if call.tool_name.endswith("acp_send") and call.arguments.get("background"):
            self.has_delegated_job = not has_error
        elif call.tool_name.endswith("acp_jobs"):
            self.has_delegated_job = bool(re.search(r"status\W+(?:running|queued)", str(result)))
        if not call.line.invocations:
            return
        call.directory = final_directory or call.directory
        exit_code = data.get("exit_code")
        if call.arguments.get("background") and data.get("session_id"):
            self.background_calls[str(data["session_id"])] = call
        elif isinstance(exit_code, int) and exit_code != -1:
            self._record_finished_run(call, str(data.get("output") or ""), exit_code)
        elif exit_code is not None or call.started_by == "plugin":  # Otherwise a hook blocked the call.
            is_denied = exit_code is None or data.get("status") in ("blocked", "pending_approval")
            reason = IndeterminateReason.DENIED if is_denied else IndeterminateReason.NOT_STARTED
            self._record_run(call, RunResult(RunOutcome.INDETERMINATE, RunnerReport(), reason), None, "")

    def end_background_run(self, process_id: str, output: str, exit_code: int) -> None:
        """Record the result of the background test run `process_id`."""
        self.observer.invalidate_states()
        self._record_finished_run(self.background_calls.pop(process_id), output, exit_code)

    def _is_outside_git(self, predicted_path: str, call: PendingCall) -> bool:
        """A prediction that is no source file's name describes a write somewhere in the call's directory."""
        fallback = self.observer.fallback
        path = (
            posixpath.join(fallback.root, predicted_path)
            if is_source_file(predicted_path)
            else call.directory
        )
        return self.observer.get_workspace(path) is fallback

    def _get_run_workspace(self, call: PendingCall) -> Workspace:
        directory = _get_target_directory(call, _get_widest_invocation(call.line))
        return self.observer.get_workspace(directory)

    def _try_get_state(self, workspace: Workspace) -> Any:
        try:
            return self.observer.get_current_state(workspace)
        except GitCommandError:
            return None

    def _get_run_state(self, call: PendingCall, workspace: Workspace) -> Any:
        """Return the state that the tests of `call` ran on, or None if it existed only during the call."""
        line = call.line
        if line.may_write_after_tests:
            return None if line.may_write_before_tests else call.state_before
        if call.arguments.get("background") and not line.may_write_before_tests:
            return call.state_before
        return self._try_get_state(workspace) if call.write_count == self._write_count else None

    def _record_finished_run(self, call: PendingCall, output: str, exit_code: int) -> None:
        invocation = _get_widest_invocation(call.line)
        has_run = self.history.has_run_tests(self._get_run_workspace(call).project, invocation.command)
        result = determine_outcome(call.line, call.command, output, exit_code, has_run_tests_before=has_run)
        self._record_run(call, result, exit_code, output)

    def _record_run(self, call: PendingCall, result: RunResult, exit_code: int | None, output: str) -> None:
        invocation, report = _get_widest_invocation(call.line), result.report
        workspace = self._get_run_workspace(call)
        target = _get_target_directory(call, invocation)
        directory = self.observer.get_relative_path(workspace, target)
        selectors = frozenset(
            self.observer.get_relative_path(workspace, posixpath.normpath(posixpath.join(target, path)))
            for path in invocation.call.paths or (".",)
        )
        has_counts = bool(report.summary_count) and not report.has_uncounted_passes
        run = SuiteRun(invocation.command, result.outcome, exit_code, failing_tests=report.failing_tests)
        if has_counts:
            run.passed, run.failed, run.skipped = (
                report.passed_count,
                report.failed_count,
                report.skipped_count,
            )
        run.duration_seconds = round(time.monotonic() - call.started_at, 3)
        run.reason, run.started_by = result.reason, call.started_by
        observed = ObservedRun(
            run,
            workspace,
            self._get_run_state(call, workspace),
            directory,
            selectors,
            frozenset(invocation.call.filters),
            report.ecosystems,
            self.observer.is_local
            and all(map(is_outside_project, selectors))
            and not invocation.is_configured,
            clean_output(output[-2 * MAX_EXCERPT_CHARACTERS :])[-MAX_EXCERPT_CHARACTERS:],
        )
        run.is_partial = not invocation.is_configured and self._is_partial(observed, invocation)
        self.runs = [*self.runs[1 - MAX_RUNS :], observed]
        self.has_failed_run |= run.outcome is RunOutcome.FAILED
        if result.reason not in _INVALID_COMMAND_REASONS and not observed.is_outside_project:
            self._remember_command(observed, invocation, report)

    def _is_partial(self, observed: ObservedRun, invocation: SuiteInvocation) -> bool:
        if observed.filters or "." in observed.selectors:
            return bool(observed.filters)
        if not self.observer.is_local:
            return bool(invocation.call.paths)
        try:
            files = observed.workspace.list_files(self.observer.get_current_state(observed.workspace))
        except GitCommandError:
            return True
        return not selects_all_tests(observed.selectors, files, observed.ecosystems)

    def _remember_command(
        self, observed: ObservedRun, invocation: SuiteInvocation, report: RunnerReport
    ) -> None:
        run = observed.run
        self.history.remember_command(
            KnownCommand(
                observed.workspace.project,
                self.observer.get_relative_path(observed.workspace, invocation.directory),
                run.command,
                invocation.rerun_command,
                run.is_partial,
                report.passed_count + report.failed_count + report.has_uncounted_passes,
                run.duration_seconds,
                observed.directory,
                min(report.ecosystems, default=""),
                invocation.is_configured,
            ),
            is_rerun=run.started_by == "plugin",
        )


def _join_path(directory: str, path: Any, home: str) -> str:
    text = re.sub(r"^~(?=/|$)", lambda _: home, str(path or ".").strip())
    is_absolute = re.match(r"[A-Za-z]:[/\\]", text)
    return posixpath.normpath(text.replace("\\", "/") if is_absolute else posixpath.join(directory, text))


def _decode_result(result: Any) -> dict[str, Any]:
    try:
        data = json.JSONDecoder().raw_decode(result)[0]  # Hermes can append a hint after the object.
    except (TypeError, ValueError):
        return {}
    return data if isinstance(data, dict) else {}


def _get_widest_invocation(line: CommandLine) -> SuiteInvocation:
    return min(reversed(line.invocations), key=lambda item: (bool(item.call.filters), bool(item.call.paths)))


def _get_target_directory(call: PendingCall, invocation: SuiteInvocation) -> str:
    """After a `cd` to a computed path, the terminal's final directory is the best estimate."""
    return call.directory if UNKNOWN in invocation.directory else invocation.target_directory
