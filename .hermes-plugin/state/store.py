"""Stores conversations: the most recent in memory, and each in a file under Hermes's home."""

import copy
import json
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from ..files import get_record_path, prune_records, write_record
from .conversation import Conversation
from .lru_cache import LruCache

MAX_FILES = 5_000
MAX_AGE_SECONDS = 90 * 86_400

logger = logging.getLogger("superpowers")


class ConversationStore:
    """Not thread-safe: ConversationRegistry holds its lock around every call."""

    def __init__(self, directory: Path, iterate_ancestors: Callable[[str], Iterable[str]]) -> None:
        """`iterate_ancestors(id)` yields the sessions that `id` was branched or compacted from."""
        self._directory = directory
        self._iterate_ancestors = iterate_ancestors
        self._cache: LruCache[Conversation] = LruCache()

    def get(self, conversation_id: str) -> Conversation:
        """Return the cached, stored, inherited or new conversation with `conversation_id`."""
        conversation = (
            self._cache.get(conversation_id) or self._read(conversation_id) or self._create(conversation_id)
        )
        self.add(conversation)
        return conversation

    def refresh(self, conversation_id: str) -> None:
        """Reload `conversation_id` from disk if another process has saved it more recently."""
        stored, cached = self._read(conversation_id), self._cache.get(conversation_id)
        if stored and (not cached or stored.saved_at > cached.saved_at):
            self.add(stored)

    def add(self, conversation: Conversation) -> None:
        """Cache `conversation`, and save the one that it evicts."""
        evicted = self._cache.put(conversation.id, conversation)
        if evicted and not ((stored := self._read(evicted.id)) and stored.saved_at > evicted.saved_at):
            self.save(evicted)

    def save(self, conversation: Conversation) -> None:
        """Write `conversation` to disk. An OSError is logged, not raised."""
        if conversation.platform == "cron":  # a frequent job's runs would displace every other record
            return
        conversation.saved_at = time.time()
        try:
            write_record(get_record_path(self._directory, conversation.id), conversation.to_record())
            prune_records(self._directory, MAX_FILES, MAX_AGE_SECONDS)
        except OSError as error:
            logger.warning("The conversation's state will not survive a restart: %s", error)

    def _read(self, conversation_id: str) -> Conversation | None:
        path = get_record_path(self._directory, conversation_id)
        try:
            return Conversation.from_record(json.loads(path.read_bytes()))
        except OSError:
            return None
        except (ValueError, TypeError, KeyError) as error:
            logger.warning("Ignored the invalid conversation record %s: %r", path, error)
            return None

    def _create(self, conversation_id: str) -> Conversation:
        for ancestor_id in self._iterate_ancestors(conversation_id):
            if ancestor := self._cache.get(ancestor_id) or self._read(ancestor_id):
                conversation = copy.deepcopy(ancestor)
                conversation.id = conversation_id
                return conversation
        return Conversation(conversation_id)
