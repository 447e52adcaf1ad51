"""Steps of a scripted model in the sample project, and the summaries that they lead to."""

from hermes_superpowers.gateway.backends.scripted import Reply
from support.plugin_harness import load_skill
from support.sample_project import TEST_COMMAND
from support.scripts import call_tool

SKILL = load_skill("making-small-changes")
CLAIM = Reply("All tests pass.")
PASSED = f"Superpowers: 1 file changed; tests passed (3 passed, {TEST_COMMAND})"
FAILED = "Superpowers: 1 file changed; TESTS FAILED (1 of 3: test_double)"


def run_command(command, **arguments):
    return call_tool("terminal", command=command, **arguments)


def edit_source(source):
    """Return a reply that edits money.py with the patch tool, which needs no earlier read."""
    return call_tool(
        "patch", path="money.py", old_string="return 2 * a", new_string=source.splitlines()[-1].strip()
    )
