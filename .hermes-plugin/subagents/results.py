"""Corrects the status of subagents that Hermes reports as completed although they were cut off."""

import json
import re
from collections.abc import Mapping
from typing import Any

_PARTIAL_WORK_ADVICE = "Its work may be partial: check what it wrote, then finish or delegate only the rest."
_DEFAULT_MAX_ITERATIONS = 50  # the default of `delegation.max_iterations` in Hermes 0.19.0

# The two formats in which Hermes 0.19.0 reports background subagents. Newer versions mark truncation.
_BACKGROUND_RESULT = re.compile(
    r"  \(status=completed, api_calls=(?P<batch>\d+), [\d.]+s\) ---$"
    r"|^Status: completed   API calls: (?P<single>\d+)   Duration: \S+$",
    re.MULTILINE,
)


def correct_subagent_status(result: Any, config: Mapping[str, Any]) -> Any:
    """Return the `delegate_task` `result` with status `incomplete` or `failed` for each cut-off subagent."""
    if not isinstance(result, str) or "max_iterations" not in result:
        return result
    try:
        report = json.loads(result)
    except ValueError:
        return result
    children = report.get("results", []) if isinstance(report, dict) else []
    for child in children:
        if child.get("status") == "completed" and child.get("exit_reason") == "max_iterations":
            # 0.19.0 also gives this exit reason after a provider error.
            if child.get("truncated") or child.get("api_calls", 0) >= _get_max_iterations(config):
                note = f"This subagent ran out of iterations. {_PARTIAL_WORK_ADVICE}"
                child.update(status="incomplete", note=note)
            else:
                note = f"It stopped early. {_PARTIAL_WORK_ADVICE}"
                child.update(status="failed", exit_reason="error", note=note)
    return json.dumps(report, ensure_ascii=False)


def format_background_correction(message: Any, config: Mapping[str, Any]) -> str | None:
    """Return a correction if `message` reports a background subagent that reached its iteration limit."""
    if not isinstance(message, str) or "[ASYNC DELEGATION" not in message:
        return None
    call_counts = [int(match["batch"] or match["single"]) for match in _BACKGROUND_RESULT.finditer(message)]
    max_iterations = _get_max_iterations(config)
    if not any(call_count >= max_iterations for call_count in call_counts):
        return None
    return (
        f"Correction: a subagent above that made {max_iterations} or more API calls ran out of iterations, "
        f"though its status says completed. {_PARTIAL_WORK_ADVICE}"
    )


def _get_max_iterations(config: Mapping[str, Any]) -> int:
    return int((config.get("delegation") or {}).get("max_iterations") or _DEFAULT_MAX_ITERATIONS)
