"""Classifies the result of a Hermes session or of a gate."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from hermes_superpowers.gateway.client import CAP_ERROR_TYPE
from hermes_superpowers.pipelines.events import (
    OneShotReport,
    PluginLoadedEvent,
    ProviderErrorEvent,
    SessionEvent,
)

TRY_LATER = os.EX_TEMPFAIL
_LOG_TAIL_BYTES = 2000


class AttemptOutcome(NamedTuple):
    kind: Literal["passed", "retry", "failed", "later"]
    """`retry` is a failure that another attempt may correct, and `failed` is one that it cannot."""
    reason: str = ""
    output: str = ""


def classify_session(
    exit_code: int | None, report: OneShotReport | None, events: Sequence[SessionEvent], output: str
) -> AttemptOutcome:
    """Return the outcome of a session with `exit_code`, which is None after a timeout.

    Hermes 0.19.0 exits 0 after a provider's error and at its iteration cap, so `report` must confirm success.
    """
    if exit_code is None:
        return AttemptOutcome("retry", "Hermes did not finish within timeout_seconds")
    if PluginLoadedEvent() not in events:
        reason = "Hermes did not load the pipeline's plugin, and so had no model; check plugins.disabled"
        return AttemptOutcome("failed", reason, output)
    if report is None:
        return AttemptOutcome("retry", f"Hermes exited with {exit_code} and wrote no report", output)
    if report.completed and not report.failed and exit_code == 0:
        return AttemptOutcome("passed")
    errors = [event for event in events if isinstance(event, ProviderErrorEvent)]
    if errors and report.failed:
        return _classify_provider_error(errors[-1])
    if report.failure and not report.api_calls:  # current Hermes also reports a failure within a turn
        return AttemptOutcome("failed", "Hermes could not run", output)
    return AttemptOutcome(
        "retry", "Hermes stopped before it had finished, as it does at its iteration cap", output
    )


def _classify_provider_error(error: ProviderErrorEvent) -> AttemptOutcome:
    if (error.error_type, error.error_code) == (CAP_ERROR_TYPE, "bucket"):
        return AttemptOutcome(
            "failed", "the budget does not cover another call; raise budget_usd", error.message
        )
    if error.status is None:
        return AttemptOutcome("later", "the model did not respond", error.message)
    is_transient = error.status in (402, 408, 429) or error.status >= 500
    reason = f"the model call was refused with {error.status}"
    return AttemptOutcome("later" if is_transient else "failed", reason, error.message)


def classify_gate(exit_code: int | None, output: str) -> AttemptOutcome:
    """Return the outcome of a gate with `exit_code`, which is None after a timeout."""
    if exit_code == 0:
        return AttemptOutcome("passed")
    if exit_code == TRY_LATER:
        return AttemptOutcome("later", "the gate asked to try later", output)
    result = "did not finish within gate_timeout_seconds" if exit_code is None else f"exited with {exit_code}"
    return AttemptOutcome("retry", f"the gate {result}", output)


def read_log_tail(path: Path) -> str:
    """Return the last 2,000 bytes of `path` as text."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LOG_TAIL_BYTES, 0))
        return file.read(_LOG_TAIL_BYTES).decode(errors="replace").replace("\0", "").strip()
