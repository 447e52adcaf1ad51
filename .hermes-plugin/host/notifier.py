"""Shows text to the user on whichever surface a conversation runs. The model never receives it."""

import logging
import sys
from threading import Lock
from typing import Any

from ..state.lru_cache import LruCache
from ..state.registry import ConversationView
from . import hermes_api

LOCAL_PLATFORMS = ("cli", "tui", "desktop")

logger = logging.getLogger("superpowers")


class Notifier:
    """Its methods may wait for Hermes's gateway, so never call them under a lock."""

    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._lock = Lock()
        self._queued_texts: LruCache[list[str]] = LruCache()
        self._reported_lines: LruCache[set[str]] = LruCache()

    def notify_user(self, view: ConversationView, text: str, *, is_reply_pending: bool = False) -> None:
        """Show `text` to the user of `view`. A surface with no side channel gets it with the final reply.

        `is_reply_pending` means that the final reply is complete, and that `text` should follow it.
        """
        text = _strip_control_characters(text)
        logger.info("%s", text)
        repl = hermes_api.get_repl(self._ctx)
        precedes_reply = is_reply_pending and repl and not _is_streaming(repl)
        # ACP clients are not sent posted messages, although posting succeeds.
        if not precedes_reply and view.platform != "acp" and self._send(text):
            return
        if hermes_api.is_one_shot():
            print(text, file=sys.__stderr__, flush=True)  # `-z` redirects sys.stderr to the null device
            return
        conversation_id = view.parent_id or view.id
        with self._lock:
            self._queued_texts.put(conversation_id, [*self._queued_texts.get(conversation_id, ()), text])

    def show_progress(self, view: ConversationView, line: str, level: int = logging.INFO) -> None:
        """Log `line` at `level`, and show it in an interactive terminal, but not in a chat or one-shot."""
        logger.log(level, "%s", line)
        if view.platform in LOCAL_PLATFORMS and not hermes_api.is_one_shot():
            self._send(f"Superpowers: {_strip_control_characters(line)}")

    def report_settings(self, view: ConversationView) -> None:
        """Show each problem and notice of `view.scope` once per conversation."""
        with self._lock:
            reported = self._reported_lines.get(view.id, set())
            self._reported_lines.put(view.id, {*reported, *view.scope.problems, *view.scope.notices})
        for problem in view.scope.problems:
            if problem not in reported:
                self.show_progress(view, problem, logging.WARNING)
        for notice in view.scope.notices:
            if view.platform == "cron":  # each run is a new conversation, and its reply is the job's output
                logger.warning("%s", notice)
            elif notice not in reported:
                self.notify_user(view, f"Superpowers: {notice}")

    def append_to_reply(self, response_text: str = "", session_id: str = "", **_: Any) -> str | None:
        """Handle `transform_llm_output`: return `response_text` with the queued texts, if there are any."""
        if hermes_api.is_background_review():
            return None
        with self._lock:
            texts = self._queued_texts.pop(session_id, None)
        return "\n\n".join([response_text, *texts]) if texts else None

    def _send(self, text: str) -> bool:
        if repl := hermes_api.get_repl(self._ctx):
            if _is_streaming(repl):
                repl._stream_delta("\n")  # displays the reply's last line, which the REPL still buffers
            # The REPL queues its own output apart from print(), so only its function keeps the order.
            print_line = getattr(sys.modules.get(type(repl).__module__), "_cprint", print)
            print_line("\n".join(f"  {line}" for line in text.splitlines()))
            return True
        return hasattr(self._ctx, "post_message") and bool(self._ctx.post_message(text).ok)


def _is_streaming(repl: Any) -> bool:
    return bool(getattr(repl, "_stream_box_opened", False))


def _strip_control_characters(text: str) -> str:
    return "".join(character for character in text if character.isprintable() or character == "\n")
