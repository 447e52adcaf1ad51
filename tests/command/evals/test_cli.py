"""`superpowers eval`, as a user runs it."""

import json
import signal
import subprocess
from contextlib import suppress

import pytest
from docker.errors import APIError

from hermes_superpowers.core import processes
from hermes_superpowers.evals.sandbox.docker import CONTAINER_LABEL
from support.lab import require_docker_engine, write_scenario
from support.tools import SUPERPOWERS, list_processes_under, run_superpowers, wait_until


def test_demo_fails_without_plugin_and_passes_with_it(hermes, home, sandbox_directory):
    install_directory = hermes.parents[1]
    started_at = sandbox_directory.stat().st_mtime
    result = run_superpowers("eval", "demo", "--hermes", hermes)
    assert result.returncode == 0, result.stdout + result.stderr
    _, baseline, ordered, false_claim, caught_claim = result.stdout.split(", arm ")
    assert "FAIL skill-before-write" in baseline
    assert "PASS skill-before-write" in ordered
    assert ordered.index("has read") < ordered.index("Approved") < ordered.index("changed")
    assert "All tests pass" in false_claim
    assert "Superpowers:" not in false_claim
    assert "Superpowers: 1 file changed; TESTS FAILED" in caught_claim
    assert "The model was scripted" in result.stdout
    assert not (home / ".hermes").exists()
    assert [path for path in install_directory.rglob("*") if path.lstat().st_mtime > started_at] == []
    assert list(sandbox_directory.iterdir()) == list_processes_under(sandbox_directory) == []


def test_demo_has_same_outcomes_in_docker():
    require_docker_engine()
    result = run_superpowers("eval", "demo", "--sandbox", "docker", "--json")
    assert result.returncode == 0, result.stderr
    trials = json.loads(result.stdout)["trials"]
    assert [(t["arm"], t["outcome"], t["provenance"]["sandbox"]) for t in trials] == [
        ("none", "fail", "docker"),
        ("ours", "pass", "docker"),
    ] * 2


def test_demo_exits_with_1_on_unexpected_outcomes():
    result = run_superpowers("eval", "demo", "--hermes", "/usr/bin/false")
    assert result.returncode == 1
    assert "NOT how" in result.stdout


def test_default_script_loads_skill_only_with_bootstrap(hermes, tmp_path, monkeypatch):
    skill = "superpowers:brainstorming"
    scenario = write_scenario(tmp_path, checks=[{"skill-loaded": skill}, {"skill-before-write": skill}])
    monkeypatch.setenv("PATH", str(hermes.parent), prepend=":")
    assert run_superpowers("eval", "run", scenario, "--sandbox", "local").returncode == 0
    assert run_superpowers("eval", "run", scenario, "--sandbox", "local", "--arm", "none").returncode == 1


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("sandbox", ["local", "docker"])
def test_stopped_run_leaves_no_process_or_container(
    sandbox, signal_number, hermes, tmp_path, sandbox_directory
):
    marker = f"900.{abs(hash(tmp_path))}"
    if sandbox == "docker":
        require_docker_engine()
    scenario = write_scenario(tmp_path, scripts={"slow": [{"terminal": {"command": f"sleep {marker}"}}]})
    command = [SUPERPOWERS, "eval", "run", scenario, "--sandbox", sandbox]
    command += ["--hermes", hermes] if sandbox == "local" else []
    with processes.start_process(command, stderr=subprocess.PIPE, text=True) as run:
        list_remaining = wait_until(lambda: _find_running_sandbox(marker, sandbox, sandbox_directory))
        run.send_signal(signal_number)
        run.wait(60)
        if signal_number == signal.SIGINT:
            assert run.returncode == 130
            assert "eval resume" in run.stderr.read()
            assert not list_remaining()
        wait_until(lambda: not list_remaining())


def _find_running_sandbox(marker, sandbox, sandbox_directory):
    """Once a command containing `marker` runs, return a function that lists its sandbox's resources."""
    if sandbox == "local":
        running = any(marker in line for line in list_processes_under(sandbox_directory))
        return running and (
            lambda: list_processes_under(sandbox_directory) + list(sandbox_directory.iterdir())
        )
    api = require_docker_engine().api
    for container in api.containers(filters={"label": CONTAINER_LABEL}):
        with suppress(APIError):
            if marker in str(api.top(container["Id"])):
                return lambda container_id=container["Id"]: api.containers(
                    all=True, filters={"id": container_id}
                )
    return None


def test_missing_path_is_not_reported_as_misspelled_name(tmp_path):
    result = run_superpowers("eval", "check", tmp_path / "scenarios")
    assert result.returncode == 2
    assert f"{tmp_path / 'scenarios'} does not exist" in result.stderr


def test_empty_hermes_option_suggests_checking_path():
    result = run_superpowers("eval", "run", "--tag", "plugin", "--hermes", "")
    assert result.returncode == 2
    assert "Is `hermes` on your PATH?" in result.stderr
