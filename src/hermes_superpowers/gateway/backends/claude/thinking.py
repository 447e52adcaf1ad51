"""Stores signed thinking between calls, because Hermes 0.19.0 drops `reasoning_details` from a stream.

A response is stored under a digest of the preceding request and of the part that Hermes keeps. It is
restored only for the same model in the same unedited conversation, where its signature is valid.
"""

import hashlib
import json
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hermes_superpowers.core import paths
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.backends.claude.request import ClaudeRequest

RETENTION_SECONDS = 30 * 86_400


def get_thinking_directory() -> Path:
    """Return the directory of the stored responses."""
    return paths.get_state_directory() / "claude/thinking"


def delete_expired_thinking() -> None:
    """Delete the stored responses that are older than RETENTION_SECONDS."""
    cutoff = time.time() - RETENTION_SECONDS
    for path in get_thinking_directory().glob("*"):
        with suppress(OSError):  # another gateway may be deleting it too
            if path.stat().st_mtime < cutoff:
                path.unlink()


def delete_all_thinking() -> None:
    """Delete every stored response."""
    shutil.rmtree(get_thinking_directory(), ignore_errors=True)


class ThinkingCache:
    """The stored responses of one conversation. `request` is the given one with its thinking restored."""

    def __init__(self, request: ClaudeRequest) -> None:
        self._digest = hashlib.sha256(_encode([request.model, request.system, request.body.get("tools")]))
        self._directory = get_thinking_directory()
        self._restored_paths: list[Path] = []
        turns = []
        for turn in request.turns:
            if turn["role"] == "assistant":
                turn = turn | {"content": self._restore_blocks(turn["content"])}
            self._digest.update(_encode(turn))
            turns.append(turn)
        self.request = replace(request, turns=turns)

    def save_response(self, blocks: list[JsonObject]) -> None:
        """Store the content `blocks` of the response, if they include thinking."""
        if any(block["type"] in ("thinking", "redacted_thinking") for block in blocks):
            write_atomic(self._get_path(blocks), json.dumps(blocks))

    def delete_restored_responses(self) -> None:
        """Delete the responses that were restored, so that a retry omits a signature that was rejected."""
        for path in self._restored_paths:
            path.unlink(missing_ok=True)

    def _restore_blocks(self, blocks: list[JsonObject]) -> list[JsonObject]:
        path = self._get_path(blocks)
        with suppress(OSError, ValueError):
            blocks = json.loads(path.read_bytes())
            self._restored_paths.append(path)
        return blocks

    def _get_path(self, blocks: list[JsonObject]) -> Path:
        text = "".join(block["text"] for block in blocks if block["type"] == "text").strip()
        calls = [[block["id"], block["input"]] for block in blocks if block["type"] == "tool_use"]
        digest = self._digest.copy()
        digest.update(_encode([text, calls]))
        return self._directory / f"v1-{digest.hexdigest()}.json"


def _encode(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()
