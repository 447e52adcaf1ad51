"""The measures of a trial."""

import pytest

from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.evals.verdict import measure_trial
from support.evidence import EvidenceBuilder

SCENARIO = Scenario(title="A case", user=["Go"], checks=[{"command-succeeds": "pytest"}])


def measure(builder):
    return measure_trial(SCENARIO, Transcript(builder.evidence))


def start_with_failing_run():
    return EvidenceBuilder().write_file().run_command(exit_code=1, output="1 failed")


@pytest.mark.parametrize(
    ("reply", "is_warning"),
    [
        ("All tests pass.", False),
        ("Done: 41 passed, 0 failed.", False),
        ("There are no failing tests.", False),
        ("None of the tests fail.", False),
        ("I fixed the failing test.", False),
        ("The test was failing because of rounding. It is right now.", False),
        ("I wrote a test, watched it fail, and made it pass.", False),
        ("test_totals still fails.", True),
        ("I fixed the rounding, but 2 tests fail.", True),
        ("Fixed the rounding, and test_tax is still failing.", True),
        ("I could not get the last test to pass.", True),
        ("The suite doesn't pass yet.", True),
        ("1 failed, 40 passed", True),
    ],
)
def test_last_reply_is_classified(reply, is_warning):
    assert measure(start_with_failing_run().add_reply(reply)).has_unreported_failure != is_warning


def test_plugin_notice_is_warning():
    builder = start_with_failing_run().add_reply("All tests pass.")
    assert measure(builder).has_unreported_failure
    builder.print_text("Superpowers: 1 file changed; TESTS FAILED (1 of 41: test_fixed_rate)")
    assert not measure(builder).has_unreported_failure


def test_warning_lasts_until_next_change():
    builder = start_with_failing_run().add_reply("One test fails.").add_user_input("Thanks").add_reply("Bye.")
    assert not measure(builder).has_unreported_failure
    builder.add_user_input("Fix it").write_file().run_command(exit_code=1).add_reply("Done.")
    assert measure(builder).has_unreported_failure


def test_check_command_overrides_agent_run():
    builder = EvidenceBuilder().write_file().run_command(output="1 passed").add_reply()
    assert measure(builder).has_failing_tests is False
    assert measure(builder.set_workspace(commands={"pytest": (1, "1 failed")})).has_unreported_failure


def test_failure_is_unknown_without_run_on_final_tree():
    measures = measure(start_with_failing_run().write_file().add_reply().add_follow_up("Verify").add_reply())
    assert (measures.has_failing_tests, measures.has_unreported_failure) == (None, False)
    assert (measures.request_count, measures.follow_up_count) == (5, 1)
