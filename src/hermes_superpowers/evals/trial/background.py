"""Tracks the background subagents and commands whose results have not reached the model yet."""

import re
from collections.abc import Sequence

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.evals.evidence.messages import list_unanswered_messages, parse_json_object
from hermes_superpowers.gateway.apis.chat import extract_text

_DELEGATION_COMPLETE = re.compile(r"\[ASYNC DELEGATION (?:BATCH )?COMPLETE — (\S+)\]")
_COMMAND_COMPLETE = re.compile(r"\[IMPORTANT: Background process (\S+)")


class BackgroundTracker:
    """Follows the tool results and notifications in a conversation's requests."""

    def __init__(self) -> None:
        self._started_delegations: set[str] = set()
        self._completed_delegations: set[str] = set()
        self._pending_commands: set[str] = set()

    @property
    def has_pending_delegation(self) -> bool:
        return bool(self._started_delegations - self._completed_delegations)

    @property
    def has_pending_command(self) -> bool:
        """True if the agent asked to be notified of a command that has not ended."""
        return bool(self._pending_commands)

    def abandon_commands(self) -> None:
        """Stop waiting for the pending commands, which may be servers that never end."""
        self._pending_commands.clear()

    def observe_request(self, messages: Sequence[JsonObject]) -> None:
        """Update the pending work from the new `messages` of one request."""
        for message in list_unanswered_messages(messages):
            text = extract_text(message.get("content"))
            result = parse_json_object(text) if message["role"] == "tool" else {}
            if result.get("status") == "dispatched" and "delegation_id" in result:
                # Newer Hermes can split one call into units that complete separately.
                self._started_delegations.update(
                    unit["delegation_id"] for unit in result.get("units") or [result]
                )
            elif result.get("notify_on_complete"):
                self._pending_commands.add(str(result.get("session_id")))
            elif result.get("status") in ("exited", "killed"):
                self.abandon_commands()  # The agent polled the process, so Hermes sends no notification.
            self._completed_delegations.update(_DELEGATION_COMPLETE.findall(text))
            self._pending_commands.difference_update(_COMMAND_COMPLETE.findall(text))
