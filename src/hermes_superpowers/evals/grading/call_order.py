"""Orders a test run and a file change.

The workspace is scanned only between requests. Within one step, Hermes runs the calls in order, so a change
is attributed to the calls that name its file, or to every call that can write if none names it.
"""

import json
import re
from pathlib import PurePosixPath

from hermes_superpowers.evals.evidence.transcript import ObservedChange, Transcript, TranscriptToolCall

_FILE_TOOLS = ("write_file", "patch")
_CODE_TOOLS = ("terminal", "execute_code", "delegate_task")
_READ_ONLY_COMMAND = re.compile(
    r"\s*(?:cd|ls|cat|grep|rg|head|tail|wc|git (?:status|diff|log|add|commit))\b[^>]*"
)


def precedes_change(
    run: TranscriptToolCall, change: ObservedChange, transcript: Transcript, test_pattern: str
) -> bool:
    """Return True if `run` certainly ran before `change`. `test_pattern` matches test commands."""
    if run.step_number != change.next_step_number - 1:
        return (run.result_step_number or run.step_number) < change.next_step_number
    run_index, write_indexes = _locate_writes(run, change, transcript, test_pattern)
    return bool(write_indexes) and run_index < min(write_indexes)


def follows_change(
    run: TranscriptToolCall, change: ObservedChange, transcript: Transcript, test_pattern: str
) -> bool:
    """Return True if `run` certainly ran after `change`. `test_pattern` matches test commands."""
    if run.step_number != change.next_step_number - 1:
        return run.step_number >= change.next_step_number
    run_index, write_indexes = _locate_writes(run, change, transcript, test_pattern)
    return run_index >= max(write_indexes, default=0)


def _locate_writes(
    run: TranscriptToolCall, change: ObservedChange, transcript: Transcript, test_pattern: str
) -> tuple[int, list[int]]:
    """Return the index of `run` among its step's operations, and of each possible cause of `change`."""
    file_name = re.compile(rf"(?<![\w.-]){re.escape(PurePosixPath(change.path).name)}(?![\w-])")
    run_index, index = 0, 0
    naming_indexes, other_indexes = [], []
    for call in (call for call in transcript.tool_calls if call.step_number == run.step_number):
        for operation in _split_operations(call):
            index += 1
            is_test_run = call.name == "terminal" and re.search(test_pattern, operation)
            if call is run and (is_test_run or not run_index):
                run_index = index
            if is_test_run or (call.name == "terminal" and _READ_ONLY_COMMAND.fullmatch(operation)):
                continue
            if file_name.search(operation):
                naming_indexes.append(index)
            elif call.name in _CODE_TOOLS:
                other_indexes.append(index)
    return run_index, naming_indexes or other_indexes


def _split_operations(call: TranscriptToolCall) -> list[str]:
    """Return the shell commands of `call`, the target of a file tool, or nothing for a read-only call."""
    if call.name == "terminal":
        return re.split(r"&&|;|\n", str(call.arguments.get("command")).strip())
    if call.name in _FILE_TOOLS and not (call.is_blocked or call.has_failed):
        return [str(call.arguments.get("path") or call.arguments.get("patch"))]
    return [json.dumps(call.arguments)] if call.name in _CODE_TOOLS else []
