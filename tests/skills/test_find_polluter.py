import os
import shlex
import subprocess
import sys

import psutil
import pytest

from support.skill_library import (
    build_script_command,
    get_script_error,
    parse_script_output,
    run_skill_script,
)

# Runs its arguments in one shell, so that they share state as the tests of one process do.
RUN = """sh -ec 'for test; do . "./$test"; done' runner"""
TESTS = {
    "clean": "true",
    "failing": "false",
    "leaves a file": "touch stray",
    "sets_state": "DIRTY=1",
    "victim": '[ -z "$DIRTY" ] || exit 1; [ ! -e stray ]',
    "hangs": "sleep 600 & echo $! > pid; wait",
}


@pytest.fixture
def find_polluter(tmp_path):
    for name, text in TESTS.items():
        (tmp_path / name).write_text(text + "\n")
    return lambda *arguments, run=RUN: run_skill_script(
        "find_polluter", "--run", run, *arguments, cwd=tmp_path
    )


def test_leaves_option_finds_the_creator_and_deletes_nothing(find_polluter, tmp_path):
    arguments = ("--leaves", "stray", "clean", "failing", "leaves a file", "sets_state")
    assert parse_script_output(find_polluter(*arguments)) == {"Polluter": "leaves a file"}
    assert "exists already" in get_script_error(find_polluter(*arguments))
    assert (tmp_path / "stray").exists()


@pytest.mark.parametrize("polluter", ["sets_state", "leaves a file"])
def test_breaks_option_skips_a_test_that_only_fails_itself(find_polluter, polluter):
    assert parse_script_output(
        find_polluter("--breaks", "victim", "clean", "failing", "victim", polluter)
    ) == {"Polluter": polluter}


@pytest.mark.parametrize("symptom", [("--leaves", "stray"), ("--breaks", "victim")])
def test_finding_nothing_names_the_tests_that_are_not_ruled_out(find_polluter, symptom):
    assert get_script_error(find_polluter(*symptom, "clean", "failing")).endswith("not ruled out: failing\n")


def test_polluter_is_found_with_a_real_test_runner(find_polluter, tmp_path):
    (tmp_path / "test_b.py").write_text(
        "import string, unittest\n"
        "class Digits(unittest.TestCase):\n"
        "    def test(self): self.assertTrue(string.digits)\n"
    )
    (tmp_path / "test_a.py").write_text(
        "import string, unittest\nclass Spoils(unittest.TestCase):\n    def test(self): string.digits = ''\n"
    )
    run = shlex.join([sys.executable, "-S", "-m", "unittest"])
    assert parse_script_output(find_polluter("--breaks", "test_b.py", "test_a.py", run=run)) == {
        "Polluter": "test_a.py"
    }


def test_errors_name_the_cause(find_polluter):
    assert "failing fails alone" in get_script_error(find_polluter("--breaks", "failing", "clean"))
    assert "no-such-runner" in get_script_error(
        find_polluter("--leaves", "stray", "clean", run="no-such-runner")
    )
    assert "hangs ran past 0.2 s" in get_script_error(
        find_polluter("--leaves", "stray", "--timeout", "0.2", "hangs")
    )


def test_signal_kills_the_running_test_and_its_children(find_polluter, tmp_path):
    os.mkfifo(tmp_path / "pid")
    command = build_script_command("find_polluter", "--run", RUN, "--leaves", "stray", "hangs")
    with subprocess.Popen(command, cwd=tmp_path) as finder:
        sleeper = psutil.Process(int((tmp_path / "pid").read_text()))
        finder.terminate()
    sleeper.wait(60)
    assert not sleeper.is_running()
