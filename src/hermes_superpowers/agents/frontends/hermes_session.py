"""Finds the working directory of the Hermes session that made an MCP call.

Hermes's daemon shares one MCP server among all sessions, starts it in the user's home, and sends no session
with a call. But Hermes stores a model's tool calls, and each session's directory, before it runs them.
"""

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from hermes_superpowers.agents.policy import resolve_path

# The tool calls that no later message of the assistant or the user has followed, newest first.
_PENDING_CALLS_QUERY = """
    SELECT coalesce(session.cwd, parent.cwd), message.tool_calls
    FROM messages message JOIN sessions session ON session.id = message.session_id
    LEFT JOIN sessions parent ON parent.id = session.parent_session_id
    WHERE message.id > (SELECT max(id) - 1000 FROM messages) AND instr(message.tool_calls, :tool_name)
    AND session.ended_at IS NULL AND NOT EXISTS (
        SELECT 1 FROM messages later
        WHERE later.session_id = session.id AND later.id > message.id AND later.role != 'tool')
    ORDER BY message.id DESC
"""


def find_caller_directory(tool_name: str, prompt: str = "") -> Path:
    """Return the directory of the session with a pending call of `tool_name` whose arguments have `prompt`.

    Without such a session, as under another MCP client, return this process's working directory.
    """
    database = resolve_path(os.environ.get("HERMES_HOME") or "~/.hermes") / "state.db"
    with (
        suppress(sqlite3.Error, ValueError),
        closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=5)) as connection,
    ):
        for directory, tool_calls in connection.execute(_PENDING_CALLS_QUERY, {"tool_name": tool_name}):
            if not prompt or _contains_string(tool_calls, prompt):
                return resolve_path(directory or ".")
    return resolve_path(".")


def _contains_string(value: object, text: str) -> bool:
    """Return True if `text` is a string in `value`, in which JSON may be nested as text at any depth."""
    if isinstance(value, str) and value != text and value.startswith(("{", "[")):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict | list):
        return any(
            _contains_string(item, text) for item in (value.values() if isinstance(value, dict) else value)
        )
    return value == text
