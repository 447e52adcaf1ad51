"""Keeps Hermes's own verify-on-stop from spending requests on a conversation that the plugin verifies.

Its only switch is a process-wide variable. Hermes reads that just after a final response, so it is set from
that response to the end of the turn: other conversations and child processes keep Hermes's behavior.
"""

import os
from threading import Lock

from . import hermes_api

VARIABLE = "HERMES_VERIFY_ON_STOP"
_TRUE_VALUES = ("1", "true", "yes", "on")


class VerifyOnStopSwitch:
    """Tracks the sessions for which verify-on-stop is suppressed."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._session_ids: set[str] = set()

    def is_requested(self) -> bool:
        """Return whether the user has explicitly turned verify-on-stop on."""
        value = None if self._session_ids else os.environ.get(VARIABLE)
        if value is None:
            value = hermes_api.get_config_section("agent").get("verify_on_stop")
        return str(value).strip().lower() in _TRUE_VALUES

    def suppress(self, session_id: str) -> None:
        """Turn verify-on-stop off until `restore(session_id)`, unless the user has chosen its value."""
        with self._lock:
            if self._session_ids or not (VARIABLE in os.environ or self.is_requested()):
                self._session_ids.add(session_id)
                os.environ[VARIABLE] = "0"

    def restore(self, session_id: str) -> None:
        """Undo `suppress(session_id)`."""
        with self._lock:
            if session_id in self._session_ids:
                self._session_ids.remove(session_id)
                if not self._session_ids:
                    os.environ.pop(VARIABLE, None)
