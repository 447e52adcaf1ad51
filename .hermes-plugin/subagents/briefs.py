"""Adds a deliverable contract to the briefs of subagents that write code."""

import json
from collections.abc import Mapping
from typing import Any

from ..files import JsonObject

DELEGATE_TOOL = "delegate_task"
CONTRACT = (
    "Deliverable contract: your steps are limited. If the task produces a file, write it early and improve "
    "it in place, so that stopping loses nothing. Unless told another form, finish with: done, partial or "
    "blocked; files changed; the check you ran and its result; what is left."
)


def starts_subagents(args: Mapping[str, Any]) -> bool:
    """Return False if the `delegate_task` `args` only list, steer or stop subagents, as on newer Hermes."""
    return (args.get("action") or "spawn") == "spawn"


def add_contract(args: JsonObject) -> JsonObject:
    """Return the `delegate_task` `args` with CONTRACT once in the context of each task."""
    if not starts_subagents(args):
        return args
    tasks = _parse_tasks(args.get("tasks"))
    return {**args, "tasks": list(map(_add_task_contract, tasks))} if tasks else _add_task_contract(args)


def _parse_tasks(tasks: Any) -> list[Any]:
    if isinstance(tasks, str):  # Hermes accepts the list as JSON text, which small models often send
        try:
            tasks = json.loads(tasks)
        except ValueError:
            return []
    return tasks if isinstance(tasks, list) else []


def _add_task_contract(task: JsonObject) -> JsonObject:
    if not isinstance(task, Mapping) or not task.get("goal") or CONTRACT in str(task.get("context")):
        return task
    return {**task, "context": f"{task.get('context') or ''}\n\n{CONTRACT}".lstrip()}
