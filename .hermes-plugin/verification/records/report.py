"""The report of a conversation's turns, as text or JSON."""

import json
import time

from .history import VERSION, ConversationHistory
from .model import RunOutcome, SuiteRun, TurnRecord, TurnStatus
from .summary import format_gate_notes, format_names, format_result, strip_control_characters

MAX_NAMES = 10


def format_json_report(history: ConversationHistory) -> str:
    """Return the turns of `history` as a JSON object."""
    turns = [turn.to_json() for turn in history.turns]
    return json.dumps(
        {"version": VERSION, "session_id": history.session_id or None, "turns": turns}, indent=2
    )


def format_text_report(history: ConversationHistory) -> str:
    """Return a few lines for each turn of `history`."""
    if not history.turns:
        return "No turns are recorded yet."
    lines = [f"Session {history.session_id}"]
    for number, turn in enumerate(history.turns, 1):
        started_at = time.strftime("%Y-%m-%d %H:%M", time.localtime(turn.started_at))
        result = "" if turn.status is TurnStatus.UNCHANGED else f": {format_result(turn)}"
        lines.append(f"Turn {number} ({started_at}) {turn.status}{result}")
        lines += [f"  {detail}" for detail in _list_details(turn)]
    return "\n".join(map(strip_control_characters, lines))


def _list_details(turn: TurnRecord) -> list[str]:
    details = []
    if turn.changed_files:
        details.append(f"changed: {format_names(turn.changed_files, MAX_NAMES, turn.changed_file_count)}")
    details += map(_format_run, turn.test_runs)
    details += [
        f"{test.kind.replace('_', ' ')}: {test.file} {test.name}".rstrip()
        for test in turn.weakened_tests[:MAX_NAMES]
    ]
    details += [
        format_gate_notes(turn),
        f"follow-ups: {turn.follow_up_count}" if turn.follow_up_count else "",
    ]
    return list(filter(None, details))


def _format_run(run: SuiteRun) -> str:
    counts = {"passed": run.passed, "failed": run.failed, "skipped": run.skipped}
    result = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    if run.outcome is RunOutcome.INDETERMINATE:
        result = run.reason
    elif run.outcome is RunOutcome.FAILED and not run.failed:
        result = "failed"
    names = f" ({format_names(run.failing_tests, MAX_NAMES)})" if run.failing_tests else ""
    action = f"{run.started_by} ran `{run.command}` on the {run.tree} tree in {run.duration_seconds:.1f} s"
    return f"{action}: {result or run.outcome}{names}"
