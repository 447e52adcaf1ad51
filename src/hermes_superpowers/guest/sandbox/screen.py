"""Reads the state of the Hermes REPL from the text of its terminal."""

import re
from typing import Literal

ReplState = Literal["idle", "busy", "choice", "question", "approval", "secret", "unknown", "exited"]
"""`unknown` is an unrecognized dialog, the startup, or the moment in a redraw when the prompt is erased."""

# The prompt and the input are between two rules. Current Hermes writes its activity in the upper one.
_INPUT_AREA = re.compile(
    r"(?m)^(?P<rule>──.*)\n(?:(?P<symbol>\S)\ufe0f? +)?❯(?P<input>(?: .*)?\n(?:(?!──).*\n)*)─{100,} *$"
)
_SPINNER = re.compile("[\u2800-\u28ff]")
_STATES_BY_SYMBOL: dict[str | None, ReplState] = {
    None: "idle",
    "⚕": "busy",
    "☤": "busy",
    "?": "choice",
    "✎": "question",
    "⚠": "approval",
    "🔐": "secret",
    "🔑": "secret",
}
# A box with a selection cursor that only blank lines and the status bar separate from the input area.
_OPEN_MENU = re.compile(r"(?m)^│ +❯ .*\n(?:│.*\n)*╰.*\n(?: *\n)*(?:.+\n){0,2}\Z")


def parse_state(screen: str) -> ReplState:
    """Return the state that the prompt on `screen` shows."""
    area = _find_input_area(screen)
    if area is None:
        return "unknown"
    state = _STATES_BY_SYMBOL.get(area["symbol"], "unknown")
    if _SPINNER.match(area["symbol"] or "") or (state == "idle" and _SPINNER.search(area["rule"])):
        return "busy"
    return "unknown" if state == "idle" and _OPEN_MENU.search(screen[: area.start()]) else state


def parse_input_text(screen: str) -> str | None:
    """Return the input or its placeholder with whitespace collapsed, or None if `screen` has no prompt."""
    area = _find_input_area(screen)
    return " ".join(area["input"].split()) if area else None


def parse_dialog_text(screen: str) -> str:
    """Return the text of the boxes on `screen`, without timers, spinners and the selection cursor."""
    return "\n".join(line for line in screen.splitlines() if line.startswith("│")).replace("❯", " ")


def _find_input_area(screen: str) -> re.Match[str] | None:
    return [None, *_INPUT_AREA.finditer(screen)][-1]
