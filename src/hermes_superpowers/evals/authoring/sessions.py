"""`eval new --from-session`: a scenario to edit, from a conversation in Hermes's `state.db`."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dotenv import dotenv_values

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.redaction import find_secret_values, redact_probable_secrets, redact_secrets
from hermes_superpowers.evals.authoring.writer import format_relative_path, format_scenario
from hermes_superpowers.evals.evidence.messages import parse_json_object
from hermes_superpowers.evals.scenarios.repository import GitError, Repository
from hermes_superpowers.gateway.apis.chat import extract_text
from hermes_superpowers.hermes.history import open_database
from hermes_superpowers.hermes.profiles import list_homes

MAX_SUMMARY_LINES = 60
_JSON_CONTENT_PREFIX = "\0json:"
_GENERATED_MESSAGE = re.compile(
    r"\[(System|SYSTEM|CONTEXT COMPACTION|PRIOR CONTEXT|ASYNC DELEGATION|IMPORTANT: Background)"
    r"|\[Your active task|You've reached the maximum number of tool-calling"
)
_BOOTSTRAP = re.compile(r"(?s)<superpowers>.*?</superpowers>")
_SKILL_COMMAND = re.compile(r'(?s)\[IMPORTANT: The user has invoked the "([^"]+)" skill')
_SKILL_INSTRUCTION = re.compile(r"(?s).*alongside the skill invocation: (.*?)(?:\n\n\[Runtime note:.*)?")
# /undo deactivates messages. Compaction archives them, and inserts copies of some with its summary.
_MESSAGES_QUERY = """
    WITH summaries AS MATERIALIZED (
        SELECT timestamp FROM messages WHERE session_id = :id AND content GLOB '*[[]CONTEXT COMPACTION*')
    SELECT role, content, tool_calls FROM messages AS message
    WHERE session_id = :id AND (active OR compacted) AND role IN ('user', 'assistant') AND NOT EXISTS (
        SELECT 1 FROM messages WHERE session_id = :id AND compacted AND id < message.id
        AND content IS message.content AND tool_calls IS message.tool_calls
        AND (timestamp = message.timestamp
            OR EXISTS (SELECT 1 FROM summaries WHERE abs(timestamp - message.timestamp) < 0.1)))
    ORDER BY id
"""
_EDITING_ADVICE = """\
From Hermes session {session_id}. Values that look like secrets were redacted; read it before you share it.
Replace the check with one that fails for what went wrong, such as `command-succeeds` with hidden tests.
{fixture_advice}

What happened in the session:
"""


class StoredSession(NamedTuple):
    """The parts of a Hermes session that a scenario needs."""

    id: str
    title: str | None
    directory: str | None
    started_at: float
    messages: list[tuple[str, str | None, str | None]]
    """The role, the content and the JSON of the tool calls of each message."""
    home: Path


def format_session_scenario(
    session_id: str, directory: Path, repository: Repository | None, dependencies: str | None
) -> str:
    """Return a scenario for `directory` with the user's messages from a session of any Hermes profile.

    The workspace is `repository`, or else the session's own, at its last commit before the session began.
    Raise UserError if `session_id` is not a unique prefix of a session's id, or if the user wrote nothing.
    """
    session = _find_session(session_id)
    secrets = find_secret_values({k: v for k, v in dotenv_values(session.home / ".env").items() if v})

    def redact_text(text: str) -> str:
        return redact_probable_secrets(redact_secrets(text, secrets))

    typed_texts = (_extract_typed_text(content) for role, content, _ in session.messages if role == "user")
    if not (turns := [redact_text(text) for text in typed_texts if text]):
        raise UserError(f"Session {session.id} has no message from the user. Choose another session.")
    with suppress(GitError):
        repository = repository or (Repository.open(Path(session.directory)) if session.directory else None)
    commit = repository and _find_commit_before(repository, session.started_at)
    keys = {
        "title": redact_text(session.title or "").strip() or "Say what a pass shows",
        "fixture": format_relative_path(repository.directory, directory) if repository and commit else None,
        "commit": commit,
        "dependencies": dependencies,
        "user": turns,
        "checks": ["tests-after-last-change"],
    }
    fixture_advice = (
        "`commit` is the last one before the session. Add any uncommitted changes under `files`."
        if commit
        else "Its project is not a git repository on this machine. Add the project as `fixture` or `files`."
    )
    lines = list(_summarize_messages(session, redact_text))
    if len(lines) > MAX_SUMMARY_LINES:
        lines[MAX_SUMMARY_LINES // 2 : -MAX_SUMMARY_LINES // 2] = ["  ..."]
    advice = _EDITING_ADVICE.format(session_id=session.id, fixture_advice=fixture_advice)
    return format_scenario(keys, advice + "\n".join(lines))


def _find_session(prefix: str) -> StoredSession:
    matches = []
    for home in list_homes():
        with open_database(home) as database:
            query = "SELECT id FROM sessions WHERE substr(id, 1, length(:prefix)) = :prefix LIMIT 100"
            matches += (
                [(home, row[0]) for row in database.execute(query, {"prefix": prefix})] if database else []
            )
    matches = [match for match in matches if match[1] == prefix][:1] or matches
    if len(matches) != 1:
        problem = "Several Hermes sessions have" if matches else "No Hermes session has"
        raise UserError(
            f"{problem} an id that starts with {prefix!r}. List them with `hermes sessions list`."
        )
    [(home, session_id)] = matches
    with open_database(home) as database:
        assert database
        return _read_session(database, session_id, home)


def _read_session(database: sqlite3.Connection, session_id: str, home: Path) -> StoredSession:
    query = "SELECT title, cwd, started_at FROM sessions WHERE id = ?"
    title, directory, started_at = database.execute(query, [session_id]).fetchone()
    messages = database.execute(_MESSAGES_QUERY, {"id": session_id}).fetchall()
    return StoredSession(session_id, title, directory, started_at, messages, home)


def _decode_content(content: str | None) -> str:
    if content and content.startswith(_JSON_CONTENT_PREFIX):
        return extract_text(json.loads(content.removeprefix(_JSON_CONTENT_PREFIX)))
    return content or ""


def _extract_typed_text(content: str | None) -> str:
    """Return what the user typed, or "" for a message that Hermes generated."""
    text = _BOOTSTRAP.sub("", _decode_content(content)).strip()
    if command := _SKILL_COMMAND.match(text):
        instruction = _SKILL_INSTRUCTION.fullmatch(text)
        return f"/{command[1]} {instruction[1] if instruction else ''}".strip()
    return "" if _GENERATED_MESSAGE.match(text) else text


def _summarize_messages(session: StoredSession, redact_text: Callable[[str], str]) -> Iterator[str]:
    for role, content, tool_calls in session.messages:
        texts = [_extract_typed_text(content) if role == "user" else _decode_content(content)]
        for call in json.loads(tool_calls or "[]"):
            function = call.get("function", call)
            arguments = parse_json_object(str(function.get("arguments")))
            texts.append(
                f"calls {function.get('name')} {arguments.get('command') or arguments.get('path') or ''}"
            )
        # A secret must be redacted before the text is shortened, or its remainder would not be recognized.
        yield from (
            f"  {role}: {' '.join(redact_text(text).split())[:200]}" for text in texts if text.strip()
        )


def _find_commit_before(repository: Repository, timestamp: float) -> str | None:
    with suppress(GitError):
        output = repository.run_command(
            "rev-list", "--max-count=1", f"--before=@{timestamp:.0f}", "HEAD", "--"
        )
        return output.decode().strip() or repository.resolve_commit("HEAD")
    return None
