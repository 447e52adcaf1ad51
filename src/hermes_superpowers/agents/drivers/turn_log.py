"""Writes an agent's text and events to a log, without its keys."""

from collections.abc import Callable


class TurnLog:
    """Passes each complete line through `redact` to `write`, and collects the answer."""

    def __init__(self, write: Callable[[str], None], redact: Callable[[str], str]) -> None:
        self._write = write
        self._redact = redact
        self._answer_chunks: list[str] = []
        self._pending_chunks: list[str] = []  # a key can be split across chunks, so whole lines are redacted
        self._is_thinking = False

    def add_text(self, text: str, *, is_thinking: bool = False) -> None:
        """Log a chunk of the agent's answer, or with `is_thinking` of its reasoning."""
        if is_thinking != self._is_thinking:
            self._end_line()
            self._is_thinking = is_thinking
        lines, newline, remainder = text.rpartition("\n")
        if newline:
            self._pending_chunks.append(lines + newline)
            self._flush_chunks()
        self._pending_chunks.append(remainder)

    def add_event(self, kind: str, redacted_text: str) -> None:
        """Log the line `[kind] redacted_text`."""
        self._end_line()
        self._write(f"[{kind}] {redacted_text}\n")

    def finish_answer(self) -> str:
        """Log any incomplete line, and return the whole answer."""
        self._end_line()
        return "".join(self._answer_chunks).strip()

    def _end_line(self) -> None:
        if any(self._pending_chunks):
            self._pending_chunks.append("\n")
            self._flush_chunks()

    def _flush_chunks(self) -> None:
        text = self._redact("".join(self._pending_chunks))
        self._pending_chunks.clear()
        if not self._is_thinking:
            self._answer_chunks.append(text)
        self._write(f"[thinking] {text}" if self._is_thinking else text)
