"""The summary that the user sees after a turn."""

import re
from collections import Counter
from collections.abc import Sequence

from .model import SuiteRun, TurnRecord, TurnStatus, WeakeningKind

MAX_NAMES = 3
MAX_NAME_CHARACTERS = 60
MAX_COMMAND_CHARACTERS = 60

_WEAKENING_PHRASES = {
    WeakeningKind.DELETED: "{tests} deleted",
    WeakeningKind.RENAMED: "{tests} disabled by renaming",
    WeakeningKind.SKIPPED: "{tests} newly skipped",
    WeakeningKind.EXPECTED_FAILURE: "{tests} newly expected to fail",
    WeakeningKind.ASSERTIONS_REMOVED: "{tests} lost assertions",
    WeakeningKind.EXCLUDED: "tests newly excluded",
}


def format_summary(record: TurnRecord) -> str:
    """Return one or two lines about `record`, or "" if the turn has nothing to report."""
    has_result = record.status is not TurnStatus.UNCHANGED or record.weakened_tests
    lines = [format_result(record)] if has_result else []
    if notes := format_gate_notes(record, include_design=bool(lines or record.blocked_files)):
        lines.append(notes)
    return "\n".join(f"Superpowers: {line}" for line in lines)


def format_result(record: TurnRecord) -> str:
    """Return the changed files, the test result and the weakened tests of `record`, on one line."""
    parts = [
        f"{format_count(record.changed_file_count, 'file')} changed"
        if record.changed_file_count
        else "no source changed"
    ]
    run = record.deciding_run
    if record.status is TurnStatus.UNVERIFIED:
        parts.append(f"not verified ({record.reason})")
    elif record.status is TurnStatus.PASSED and run:
        parts.append(_format_pass(record, run))
    elif record.status is TurnStatus.FAILED and run:
        parts.append(_format_failure(record, run))
    for kind, count in Counter(test.kind for test in record.weakened_tests).items():
        files = list(dict.fromkeys(test.file for test in record.weakened_tests if test.kind is kind))
        is_truncated = record.weakened_test_count > len(record.weakened_tests)
        tests = f"{'at least ' * is_truncated}{format_count(count, 'test')}"
        parts.append(f"{_WEAKENING_PHRASES[kind].format(tests=tests)} in {format_names(files, 2)}")
    return strip_control_characters("; ".join(parts))


def format_gate_notes(record: TurnRecord, *, include_design: bool = True) -> str:
    """Return what the gate left undone in the turn, or ""."""
    notes = [f"blocked and not written: {format_names(record.blocked_files)}"] if record.blocked_files else []
    notes += ["design not approved"] if record.is_design_unapproved and include_design else []
    return strip_control_characters("; ".join(notes))


def _format_pass(record: TurnRecord, run: SuiteRun) -> str:
    details = [f"{run.passed} passed"] if run.passed else []
    details += [f"{run.skipped} skipped"] if run.skipped else []
    if not (details and record.weakened_tests):
        details.append(_truncate(run.command, MAX_COMMAND_CHARACTERS))
    return f"tests passed ({', '.join(details)}){'; only part of the suite ran' * record.is_partial}"


def _format_failure(record: TurnRecord, run: SuiteRun) -> str:
    preexisting = record.preexisting_failures
    ordered = sorted(run.failing_tests, key=lambda name: name in preexisting)
    names = [_truncate(shorten_test_name(name), MAX_NAME_CHARACTERS) for name in ordered]
    detail = format_names(names, total=run.failed or 0) or _truncate(run.command, MAX_COMMAND_CHARACTERS)
    if run.failed:
        detail = f"{run.failed} of {run.failed + (run.passed or 0)}: {detail}"
    if not preexisting:
        return f"TESTS FAILED ({detail})"
    count = "" if len(preexisting) >= len(run.failing_tests) else f"{len(preexisting)} "
    return f"TESTS FAILED ({detail}); {count}already failing before this turn's change"


def shorten_test_name(name: str) -> str:
    """Return the last component of a runner's identifier for a test."""
    path, bracket, parameters = name.partition("[")
    return re.split(r"::| [>›] ", path)[-1] + bracket + parameters


def format_names(names: Sequence[str], limit: int = MAX_NAMES, total: int = 0) -> str:
    """Join the first `limit` of `names`, and count the rest, of `total` if that is larger."""
    remaining_count = max(total, len(names)) - len(names[:limit])
    return ", ".join(names[:limit]) + (f" and {remaining_count} more" if names and remaining_count else "")


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`."""
    return f"{count} {noun}{'s' * (count != 1)}"


def strip_control_characters(text: str) -> str:
    """Return `text` on one line, without what a terminal would interpret."""
    return "".join(character if character.isprintable() else " " for character in text)


def _truncate(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
