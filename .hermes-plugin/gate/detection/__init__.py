"""Predicts the source writes of a tool call without running it. An uncertain write is not reported."""

import json
import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from .change_set import AnalysisLimitExceeded, ChangeSet
from .notes import is_exempt_write
from .patches import record_v4a_patch
from .programs.agents import AGENT_EDIT_DESCRIPTION
from .python.evaluator import evaluate_python
from .shell.evaluator import evaluate_shell
from .source_paths import WorkspaceContext as WorkspaceContext

__all__ = ["WorkspaceContext", "count_added_source_lines", "is_exempt_write", "predict_source_writes"]

logger = logging.getLogger(__name__)


def predict_source_writes(tool_name: str, args: Mapping[str, Any], context: WorkspaceContext) -> list[str]:
    """Return the source paths that calling `tool_name` with `args` would change. Never raises.

    Paths under `context.root` are relative to it. A description replaces a path that is unknown.
    """
    changes, paths = _analyse_tool_call(tool_name, args, context)
    return [path.removeprefix(f"{changes.paths.root}/") for path in paths] if changes else []


def count_added_source_lines(tool_name: str, args: Mapping[str, Any], context: WorkspaceContext) -> int:
    """Return the number of new or modified non-blank source lines in the tool call. Never raises.

    Text that is not in `args`, such as the output of a program, counts as 0 lines.
    """
    changes, paths = _analyse_tool_call(tool_name, args, context)
    return changes.count_added_lines(paths) if changes else 0


def _analyse_tool_call(
    tool_name: str, args: Mapping[str, Any], context: WorkspaceContext
) -> tuple[ChangeSet | None, list[str]]:
    if tool_name not in TOOL_EVALUATORS and not tool_name.endswith("acp_send"):
        return None, []
    try:
        changes = ChangeSet(context)
    except (OSError, TypeError):
        logger.debug("No working directory in %s", context, exc_info=True)
        return None, []
    try:
        _evaluate_tool_call(changes, tool_name, args)
    except AnalysisLimitExceeded:
        pass
    except Exception:
        logger.debug("Analysis of a %s call is incomplete", tool_name, exc_info=True)
    paths = [
        path
        for path in changes.source_writes
        if tool_name != "terminal" or not changes.is_document_change(path)
    ]
    return changes, [] if is_exempt_write(paths, context) else paths


def _evaluate_tool_call(changes: ChangeSet, tool_name: str, args: Mapping[str, Any]) -> None:
    if tool_name.endswith("acp_send"):
        if _get_string(args, "access").strip().lower() != "read":
            changes.record_directory_write(AGENT_EDIT_DESCRIPTION, _resolve_argument(changes, args, "cwd"))
    elif tool_name in TOOL_EVALUATORS:
        TOOL_EVALUATORS[tool_name](changes, args)


def _get_string(args: Mapping[str, Any], key: str) -> str:
    value = args.get(key)
    return value if isinstance(value, str) else ""


def _resolve_argument(changes: ChangeSet, args: Mapping[str, Any], key: str) -> str:
    return changes.paths.resolve(_get_string(args, key) or ".", changes.paths.cwd)


def _evaluate_write_file(changes: ChangeSet, args: Mapping[str, Any]) -> None:
    if _get_string(args, "path"):
        changes.record_write(_resolve_argument(changes, args, "path"), _get_string(args, "content"))


def _evaluate_patch(changes: ChangeSet, args: Mapping[str, Any]) -> None:
    if args.get("mode") != "patch" and _get_string(args, "path"):
        old_text, new_text = _get_string(args, "old_string"), _get_string(args, "new_string")
        changes.record_replacement(_resolve_argument(changes, args, "path"), old_text, new_text)
    record_v4a_patch(changes, _get_string(args, "patch"), changes.paths.cwd)


def _evaluate_terminal(changes: ChangeSet, args: Mapping[str, Any]) -> None:
    evaluate_shell(changes, _get_string(args, "command"), _resolve_argument(changes, args, "workdir"), [])


def _evaluate_execute_code(changes: ChangeSet, args: Mapping[str, Any]) -> None:
    evaluate_python(
        changes, _get_string(args, "code"), changes.paths.cwd, [], partial(evaluate_shell, changes)
    )


def _evaluate_deferred_calls(changes: ChangeSet, args: Mapping[str, Any]) -> None:
    """Hermes's wrapper for deferred tools: one `name` and `arguments`, or a list of them in `calls`."""
    for call in _decode_json(args.get("calls")) or [args]:
        changes.consume_steps()
        _evaluate_tool_call(changes, _get_string(call, "name"), _decode_json(call.get("arguments")) or {})


def _decode_json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


TOOL_EVALUATORS = {
    "write_file": _evaluate_write_file,
    "patch": _evaluate_patch,
    "terminal": _evaluate_terminal,
    "execute_code": _evaluate_execute_code,
    "tool_call": _evaluate_deferred_calls,
}
