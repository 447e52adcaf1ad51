"""The order and content of a trial's events."""

from hermes_superpowers.evals.evidence.timeline import build_timeline
from hermes_superpowers.evals.evidence.transcript import Transcript
from support.evidence import BLOCKED_WRITE_ERROR, SKILL, EvidenceBuilder


def test_events_are_ordered_and_include_follow_ups_failures_and_notices():
    builder = (
        EvidenceBuilder("Go").call_tool("patch", {"error": BLOCKED_WRITE_ERROR}).load_skill().write_file()
    )
    builder.add_reply().add_follow_up("[System: verify]").run_command(output='"a"\n1 failed')
    builder.add_reply("It fails.").print_text("  Superpowers: 1 file changed").add_user_input("Thanks")
    events = build_timeline(Transcript(builder.evidence))
    assert [(event.step_number, event.verb, event.text) for event in events] == [
        (0, "types", "Go"),
        (1, "is blocked", "patch"),
        (2, "calls", f"skill_view {SKILL}"),
        (3, "has read", SKILL),
        (3, "calls", "write_file app.py"),
        (3, "changed", "app.py"),
        (4, "says", "Done."),
        (5, "follows up", "[System: verify]"),
        (5, "call fails", "terminal pytest -q"),
        (6, "says", "It fails."),
        (6, "prints", "Superpowers: 1 file changed"),
        (6, "types", "Thanks"),
    ]
    assert 'output:\n"a"\n1 failed\nexit_code: 0' in events[8].detail
