"""Reads the sessions, usage and messages in Hermes's `state.db`, which is opened read-only."""

import json
import sqlite3
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from hermes_superpowers.core.errors import UserError


class SessionUsage(NamedTuple):
    """One session's calls to one model for one kind of task. Hermes keeps no row for a single call."""

    session: str
    """For a subagent, its parent's."""
    own_session: str
    title: str
    model: str
    base_url: str
    at: float
    """The time of the last of these calls."""
    calls: int
    prompt_tokens: int
    """Cache reads and writes included."""
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    usd: float | None
    """None if Hermes knew no price."""
    started_at: float = 0
    """A time before the first of these calls started."""
    source: str = "cli"
    """The platform of the session, such as `cli` or `telegram`."""
    is_main_loop: bool = True
    """False for a subagent, and for an auxiliary task such as compaction."""


class MessageSummary(NamedTuple):
    """The size and tool calls of one stored message."""

    session: str
    role: str
    tool_name: str | None
    """For a tool result, the tool that returned it."""
    characters: int
    tool_calls: list[tuple[str, str]]
    """The name and JSON arguments of each call."""
    is_compaction: bool


MAX_CALL_SECONDS = 1800
# Newer Hermes lets a subagent inherit its parent's source, so only this key is reliable.
_IS_CHILD = "instr(ifnull(s.model_config, ''), '\"_delegate_from\"')"
_USAGE = f"""
    SELECT ifnull(parent.id, s.id), s.id, ifnull(iif(parent.id IS NULL, s.title, parent.title), ''), u.model,
        coalesce(nullif(u.billing_base_url, ''), s.billing_base_url, ''),
        ifnull(u.last_seen, s.started_at) AS at, u.api_call_count,
        u.input_tokens + u.cache_read_tokens + u.cache_write_tokens,
        u.output_tokens, u.cache_read_tokens, u.cache_write_tokens,
        coalesce(nullif(u.actual_cost_usd, 0), nullif(u.estimated_cost_usd, 0),
            CASE WHEN u.cost_status != 'unknown' THEN 0 END),
        max(s.started_at, ifnull(u.first_seen, 0) - {MAX_CALL_SECONDS}),
        coalesce(parent.source, s.source), u.task = '' AND NOT {_IS_CHILD}
    FROM session_model_usage u JOIN sessions s ON s.id = u.session_id
    LEFT JOIN sessions parent ON parent.id = s.parent_session_id AND {_IS_CHILD}
    WHERE at >= :since AND at < :until
"""
# Hermes counts neither compactions nor capped children, but leaves a message of its own for each.
_CHILDREN = f"""
    SELECT count(*), count(*) FILTER (WHERE EXISTS (
        SELECT 1 FROM messages WHERE session_id = s.id AND role = 'user'
        AND content GLOB 'You''ve reached the maximum number of tool-calling iterations*'))
    FROM sessions s WHERE {_IS_CHILD} AND started_at >= :since AND started_at < :until
"""
_IS_COMPACTION = (
    "role != 'tool' AND (content GLOB '[[]CONTEXT COMPACTION*' OR content GLOB '[[]PRIOR CONTEXT*')"
)
_MESSAGES = f"""
    SELECT session_id, role, tool_name, ifnull(length(content), 0) + ifnull(length(tool_calls), 0),
        tool_calls, {_IS_COMPACTION}
    FROM messages WHERE timestamp >= :since ORDER BY session_id, id
"""
_COMPACTIONS = f"""
    SELECT count(*) FROM (
        SELECT min(timestamp) AS at FROM messages
        WHERE {_IS_COMPACTION}
        GROUP BY session_id, content)
    WHERE at >= :since AND at < :until
"""


def read_usage(home: Path, since: float, until: float) -> list[SessionUsage]:
    """Return the usage rows of `home` whose last call is in [`since`, `until`).

    Raise UserError if the database cannot be read.
    """
    with open_database(home) as database:
        return (
            [SessionUsage(*row) for row in database.execute(_USAGE, {"since": since, "until": until})]
            if database
            else []
        )


def count_events(home: Path, since: float, until: float) -> Counter[str]:
    """Count `compactions`, `children` and `capped_children` (subagents at their iteration limit)."""
    period = {"since": since, "until": until}
    with open_database(home) as database:
        if database is None:
            return Counter()
        children, capped = database.execute(_CHILDREN, period).fetchone()
        (compactions,) = database.execute(_COMPACTIONS, period).fetchone()
    return Counter(compactions=compactions, children=children, capped_children=capped)


def iter_messages(home: Path, since: float) -> Iterator[MessageSummary]:
    """Yield the messages of `home` from the timestamp `since`, grouped by session and in order."""
    with open_database(home) as database:
        for *columns, tool_calls, is_compaction in (
            database.execute(_MESSAGES, {"since": since}) if database else ()
        ):
            yield MessageSummary._make([*columns, _parse_tool_calls(tool_calls), bool(is_compaction)])


def iter_tool_calls(home: Path, since: float, until: float) -> Iterator[tuple[str, str]]:
    """Yield the name and JSON arguments of each tool call of `home` in [`since`, `until`)."""
    query = (
        "SELECT tool_calls FROM messages WHERE tool_calls IS NOT NULL AND timestamp >= ? AND timestamp < ?"
    )
    with open_database(home) as database:
        for (text,) in database.execute(query, (since, until)) if database else ():
            yield from _parse_tool_calls(text)


def _parse_tool_calls(text: str | None) -> list[tuple[str, str]]:
    try:
        functions = [call.get("function", call) for call in json.loads(text or "[]")]
        return [(function["name"], str(function.get("arguments"))) for function in functions]
    except ValueError, TypeError, AttributeError, KeyError:
        return []


@contextmanager
def open_database(home: Path) -> Generator[sqlite3.Connection | None]:
    """Yield a read-only connection to the `state.db` of `home`, or None if there is no such file.

    Raise UserError for any SQLite error.
    """
    path = home / "state.db"
    if not path.is_file():
        yield None
        return
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as database:
            yield database
    except sqlite3.Error as error:
        raise UserError(
            f"Cannot read {path}: {error}. Start Hermes 0.19.0 or newer on it once, or run `hermes doctor`."
        ) from error
