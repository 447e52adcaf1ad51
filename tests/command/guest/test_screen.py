"""The REPL's states, on the bottom lines of screens that were captured from three Hermes versions."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.guest.sandbox.screen import parse_input_text, parse_state

SCREENS = {
    (path.stem, state): "\n".join(lines)
    for path in sorted(Path(__file__).with_name("screens").glob("*.json"))
    for state, lines in json.loads(path.read_bytes()).items()
}
VERSIONS = ["0.19.0", "0.21.5", "current"]
LINES = sorted({line for screen in SCREENS.values() for line in screen.splitlines()})


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("state", ["idle", "busy", "approval", "choice", "question"])
def test_state_is_read_from_captured_screen(version, state):
    assert parse_state(SCREENS[version, state]) == state


@pytest.mark.parametrize("version", VERSIONS)
def test_approval_is_recognized_when_its_box_is_off_screen(version):
    assert parse_state(SCREENS[version, "approval"].rpartition("╯")[2]) == "approval"


@pytest.mark.parametrize("version", VERSIONS)
def test_unrecognized_prompt_is_unknown(version):
    assert parse_state(SCREENS[version, "approval"].replace("⚠ ❯", "⚙ ❯")) == "unknown"
    assert parse_state(SCREENS[version, "approval"].replace("⚠ ❯", "")) == "unknown"


def test_echo_of_message_is_not_a_prompt():
    echo = f"{'─' * 40}\n❯ Go\n{'─' * 40}\n"
    assert echo in SCREENS["current", "busy"]
    assert (parse_state(echo), parse_input_text(echo)) == ("unknown", None)


def test_line_break_after_input_does_not_change_input_text():
    rule = "─" * 160
    assert [parse_input_text(f"{rule}\n❯ Go on{end}\n{rule}") for end in ("", "\n")] == ["Go on"] * 2


@given(st.lists(st.sampled_from(LINES) | st.text(), max_size=12), st.sampled_from(VERSIONS))
def test_earlier_output_never_hides_approval_prompt(lines, version):
    assert parse_state("\n".join([*lines, SCREENS[version, "approval"]])) == "approval"
