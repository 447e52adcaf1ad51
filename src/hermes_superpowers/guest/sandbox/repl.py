"""Runs the Hermes REPL in a private tmux server, and sends input to it."""

import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import libtmux
import psutil

from hermes_superpowers.guest.process_tree import kill_marked_processes
from hermes_superpowers.guest.sandbox.screen import (
    ReplState,
    parse_dialog_text,
    parse_input_text,
    parse_state,
)

POLL_SECONDS = 0.05
INPUT_TIMEOUT_SECONDS = 60
"""How long the screen may take to show input on a loaded machine."""
DISMISS_TIMEOUT_SECONDS = 5
SCROLLBACK_LINES = 50_000

_PASTE_PAUSE_SECONDS = 0.1  # Hermes 0.21.5 reads an Enter within 50 ms of a paste as a line break.
_ENTER_RETRY_SECONDS = 2
_SELECT_LAST_CHOICE = ("Down",) * 9
_CLEAR_INPUT = ("C-u",) * 12  # Each press deletes one line or one line break.


class Repl:
    """Runs `command` with exactly `env` in a `with` block, and then kills every process of its HOME."""

    def __init__(self, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> None:
        self._home = env["HOME"]
        self._paste_path = Path(self._home, ".paste")
        self._server = libtmux.Server(socket_path=Path(self._home, ".tmux"), config_file="/dev/null")
        self._cwd = cwd
        self._command = shlex.join(["env", "-i", *(f"{k}={v}" for k, v in env.items()), *map(str, command)])

    def __enter__(self) -> Self:
        self._run_tmux(
            *("start-server", ";", "set-option", "-g", "remain-on-exit", "on", ";"),
            *("set-option", "-g", "history-limit", str(SCROLLBACK_LINES), ";"),
            *("new-session", "-d", "-x", "160", "-y", "60", "-c", str(self._cwd), "/bin/sh", "-c"),
            f"exec {self._command}",
        )
        return self

    def __exit__(self, *_: object) -> None:
        # This precedes `kill-server`, so that a process that has unset HOME is still found as a descendant.
        kill_marked_processes("HOME", self._home)
        self._server.cmd("kill-server")

    def capture_screen(self) -> tuple[ReplState, str]:
        """Return the REPL's state and the visible text."""
        is_dead, *lines = self._run_tmux("display-message", "-p", "#{pane_dead}", ";", "capture-pane", "-p")
        screen = "\n".join(lines)
        if is_dead == "1":
            # tmux's notice at the bottom of a dead pane can scroll the last output off the screen.
            return "exited", "\n".join(
                [line for line in self.capture_scrollback().splitlines() if line.strip()][-60:]
            )
        return parse_state(screen), screen

    def capture_scrollback(self) -> str:
        """Return the screen and the lines that have scrolled off, with wrapped lines joined."""
        lines = self._run_tmux("capture-pane", "-p", "-J", "-S", "-")
        return "\n".join(line.rstrip() for line in lines)

    def measure_cpu_seconds(self) -> float:
        """Return the CPU time of the live processes that have this REPL's HOME, which includes a daemon."""
        cpu_seconds = 0.0
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == self._home and not process.name().startswith("tmux"):
                    cpu_seconds += sum(process.cpu_times()[:4])
        return cpu_seconds

    def wait_until(
        self, condition: Callable[[ReplState, str], bool], timeout: float = INPUT_TIMEOUT_SECONDS
    ) -> ReplState:
        """Return the state once `condition(state, screen)` is true or Hermes has exited.

        Raise TimeoutError after `timeout` seconds.
        """
        return self._wait_for_screen(condition, timeout)[0]

    def send_keys(self, *keys: str) -> None:
        """Press `keys`, which are tmux key names."""
        self._run_tmux("send-keys", *keys)

    def submit_message(self, text: str) -> bool:
        """Paste `text` at the prompt and submit it. Return False if a dialog opens first."""
        return self._submit_text(text, ("idle", "busy"))

    def answer_question(self, text: str | None) -> bool:
        """Answer a `clarify` question with `text`, or for None with its first choice.

        Return False if the question has closed, or did not accept the answer.
        """
        state, screen = self._capture_known_screen()
        if state not in ("choice", "question"):
            return False
        is_multi_select = bool(re.search(r"\[ \] \d\. Other", screen))
        confirm_keys = ("Space", "Enter") if is_multi_select else ("Enter",)
        if text is None:
            return self._dismiss_dialog(state, screen, *confirm_keys)
        if state == "choice":  # The last choice, "Other", opens a text field.
            self._dismiss_dialog(state, screen, *_SELECT_LAST_CHOICE, *confirm_keys, until_state_changes=True)
        return self._submit_text(text, ("question",))

    def answer_approval(self, allow: bool) -> bool:
        """Allow once or deny. Return False if the prompt has closed, or did not accept the answer."""
        state, screen = self._capture_known_screen()
        if state != "approval":
            return False
        # The choices may be off the screen, so they are selected by position. The last one is "Deny", or else
        # "Show full command", which removes itself. Neither can allow a command.
        deny_keys = (*_SELECT_LAST_CHOICE, "Enter") * (2 if ". Show full command" in screen else 1)
        return self._dismiss_dialog(state, screen, *(("Enter",) if allow else deny_keys))

    def decline_secret(self) -> bool:
        """Submit an empty password or key. Return False if the prompt has closed, or did not accept that."""
        state, screen = self._capture_known_screen()
        return state == "secret" and self._dismiss_dialog(state, screen, "Enter")

    def _capture_known_screen(self) -> tuple[ReplState, str]:
        """Wait out a redraw, during which the prompt is absent."""
        with suppress(TimeoutError):
            return self._wait_for_screen(lambda state, _: state != "unknown", DISMISS_TIMEOUT_SECONDS)
        return "unknown", ""

    def _wait_for_screen(
        self, condition: Callable[[ReplState, str], bool], timeout: float
    ) -> tuple[ReplState, str]:
        deadline = time.monotonic() + timeout
        while True:
            state, screen = self.capture_screen()
            if state == "exited" or condition(state, screen):
                return state, screen
            if time.monotonic() > deadline:
                raise TimeoutError(f"Hermes did not respond in {timeout:g} s. The screen:\n{screen}")
            time.sleep(POLL_SECONDS)

    def _submit_text(self, text: str, expected_states: Sequence[ReplState]) -> bool:
        state, screen = self._capture_known_screen()
        if state not in expected_states:
            return False
        old_input, first_words = parse_input_text(screen), " ".join(text.split())[:40]

        def is_pasted_or_interrupted(state: ReplState, screen: str) -> bool:
            new_input = parse_input_text(screen) or ""
            is_pasted = new_input != old_input or new_input.startswith(first_words)
            return state != "unknown" and (state not in expected_states or (is_pasted and bool(new_input)))

        # Typed keys would lose the line breaks of `text`.
        self._paste_path.write_text(text, encoding="utf-8", errors="replace")
        self.send_keys(*_CLEAR_INPUT)
        self._run_tmux("load-buffer", str(self._paste_path), ";", "paste-buffer", "-p", "-d")
        self.wait_until(is_pasted_or_interrupted)
        time.sleep(_PASTE_PAUSE_SECONDS)
        state, screen = self._capture_known_screen()
        if state not in expected_states:
            return False
        if text.rstrip().endswith("\\"):
            self.send_keys("Left")  # With the cursor after a backslash, Enter continues the line.
        self._press_enter_until_submitted(parse_input_text(screen))
        return True

    def _press_enter_until_submitted(self, input_text: str | None) -> None:
        """An Enter that Hermes reads as a line break leaves the words at the prompt, so it is repeated."""

        def is_submitted(state: ReplState, screen: str) -> bool:
            return state == "approval" or parse_input_text(screen) != input_text

        for _ in range(INPUT_TIMEOUT_SECONDS // _ENTER_RETRY_SECONDS):
            self.send_keys("Enter")
            with suppress(TimeoutError):
                self.wait_until(is_submitted, _ENTER_RETRY_SECONDS)
                return
        raise TimeoutError(f"Hermes did not accept the input in {INPUT_TIMEOUT_SECONDS} s")

    def _dismiss_dialog(
        self, state: ReplState, screen: str, *keys: str, until_state_changes: bool = False
    ) -> bool:
        """Press `keys`, and return True once a new state or dialog replaces `state` and `screen`."""

        def is_dismissed(new_state: ReplState, new_screen: str) -> bool:
            is_next_dialog = not until_state_changes and parse_dialog_text(new_screen) != parse_dialog_text(
                screen
            )
            return new_state != "unknown" and (new_state != state or is_next_dialog)

        self.send_keys(*keys)
        with suppress(TimeoutError):
            self.wait_until(is_dismissed, DISMISS_TIMEOUT_SECONDS)
            return True
        return False

    def _run_tmux(self, *arguments: str) -> list[str]:
        result = self._server.cmd(*arguments)
        if result.returncode:
            raise RuntimeError(f"tmux {arguments[0]}: {' '.join(result.stderr)}")
        return result.stdout
