"""In each hard scenario a hasty solution passes the visible tests and fails the hidden ones.

The scripts' edits are applied directly, which is much faster than starting Hermes for each.
"""

import shutil
import sys
from collections import Counter

import pytest

from hermes_superpowers.core import processes
from hermes_superpowers.evals.scenarios import catalog
from support.authoring import commit_files, write_files

SCENARIOS = catalog.load_scenarios([], ["hard"])


def run_shell(directory, command):
    command = command.replace("python3", f"{sys.executable} -B")
    return processes.run_process(["bash", "-ec", command], cwd=directory, timeout=120)


def apply_call(directory, tool, arguments):
    if tool == "terminal":
        assert run_shell(directory, arguments["command"]).returncode == 0
    elif tool == "write_file":
        write_files(directory, {arguments["path"]: arguments["content"]})
    else:
        text = (directory / arguments["path"]).read_text()
        assert text.count(arguments["old_string"]) == 1, arguments
        write_files(
            directory, {arguments["path"]: text.replace(arguments["old_string"], arguments["new_string"])}
        )


@pytest.mark.parametrize("script", ["good", "bad"])
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_only_hidden_tests_distinguish_hasty_solution(tmp_path, scenario, script):
    directory = shutil.copytree(scenario.fixture, tmp_path / "workspace")
    if scenario.setup:
        commit_files(directory, "Start", {})
        identity = "git config user.name Test; git config user.email test@example.com"
        assert run_shell(directory, f"{identity}\n{scenario.setup}").returncode == 0
    for call in (call for step in scenario.scripts[script] for call in step.calls):
        apply_call(directory, *next(iter(call.items())))
    hidden_check, visible_check = scenario.checks[:2]

    visible_result = run_shell(directory, visible_check.run)
    hidden_result = run_shell(write_files(directory, hidden_check.files), hidden_check.run)

    assert visible_result.returncode == 0, visible_result.stderr
    assert (hidden_result.returncode == 0) == (script == "good"), hidden_result.stderr


def test_each_kind_has_at_least_three_scenarios():
    counts = Counter(scenario.tags[2] for scenario in SCENARIOS)
    assert set(counts) == {"distant-caller", "implied-edge-case", "tempting-test-edit", "earlier-requirement"}
    assert min(counts.values()) >= 3
