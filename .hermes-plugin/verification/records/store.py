"""Stores one history file for each conversation."""

import json
import logging
from collections.abc import Callable
from pathlib import Path

from ...files import get_record_path, prune_records, write_record
from .history import ConversationHistory

MAX_FILES = 5_000
MAX_AGE_SECONDS = 90 * 86_400

logger = logging.getLogger("superpowers")


class HistoryStore:
    """The history files in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def load(self, session_id: str) -> ConversationHistory | None:
        """Return the history of `session_id`, or None if it is missing, damaged or of another version."""
        return _read_history(get_record_path(self.directory, session_id))

    def load_latest(self) -> ConversationHistory | None:
        """Return the readable history that was saved last."""
        paths = sorted(self.directory.glob("*.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
        return next(filter(None, map(_read_history, paths)), None)

    def save(self, history: ConversationHistory, redact: Callable[[str], str]) -> None:
        """Write `history` atomically. A failure is logged."""
        try:
            write_record(get_record_path(self.directory, history.session_id), history.to_json(redact))
            prune_records(self.directory, MAX_FILES, MAX_AGE_SECONDS)
        except OSError as error:
            logger.warning("Cannot save the turn record in %s: %s", self.directory, error)


def _read_history(path: Path) -> ConversationHistory | None:
    try:
        return ConversationHistory.from_json(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        logger.warning("Ignoring the unreadable turn record %s: %s", path, error)
        return None
