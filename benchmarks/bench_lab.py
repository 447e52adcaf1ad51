"""The speed and memory use of the eval lab, measured through its commands."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from figures import HERMES, Figure, measure_median_ms

from hermes_superpowers.core import processes
from hermes_superpowers.evals.runs.store import RunStore
from hermes_superpowers.evals.sandbox.image import is_engine_available
from hermes_superpowers.guest.offline_home import write_offline_home
from hermes_superpowers.guest.sandbox.repl import Repl
from hermes_superpowers.guest.sandbox.watcher import WorkspaceWatcher
from support.lab import run_single_trial, write_scenario
from support.model_server import ModelServer
from support.scripts import call_tool, reply_in_order
from support.tools import SUPERPOWERS, run_superpowers

LOCAL_OPTIONS = ("--sandbox", "local", "--hermes", HERMES)
WRITE_ARGUMENTS = {"path": "notes.md", "content": "Hello"}


def time_command(*arguments, run_count=3):
    """Return the median duration of `superpowers ARGUMENTS` in seconds."""

    def run_command():
        result = run_superpowers(*arguments, timeout=900)
        assert result.returncode == 0, result.stderr

    return measure_median_ms(run_command, run_count) / 1000


def run_bare_hermes(directory):
    """Start Hermes and run one turn with one write, without recording or checking anything."""
    home = Path(tempfile.mkdtemp(dir=directory))
    processes.check_output(["git", "init", "-q", home / "project"], timeout=60)
    with ModelServer(reply_in_order(call_tool("write_file", **WRITE_ARGUMENTS))) as model:
        env = {**write_offline_home(home, model.url, {}), "PATH": os.environ["PATH"]}
        with Repl([HERMES], home / "project", env) as repl:
            repl.wait_until(lambda state, _: state == "idle")
            repl.submit_message("Go")
            repl.wait_until(lambda state, screen: state == "idle" and "Done." in screen)


def measure_single_trial(directory, round_count=5):
    scenario = write_scenario(directory, "one", scripts={"write": [{"write_file": WRITE_ARGUMENTS}]})
    variants = {
        "bare": lambda: run_bare_hermes(directory),
        "local": lambda: run_single_trial(scenario, HERMES),
    }
    if is_engine_available():
        variants["docker"] = lambda: run_single_trial(scenario)
    rounds = [
        {name: measure_median_ms(run, 1) / 1000 for name, run in variants.items()} for _ in range(round_count)
    ]
    seconds = {name: statistics.median(durations[name] for durations in rounds) for name in variants}
    bare, local = seconds["bare"], seconds["local"]
    yield Figure("A local trial", local, "s", at_most=1.2 * bare, baseline=("bare Hermes", bare))
    if "docker" in seconds:
        yield Figure(
            "A trial in Docker", seconds["docker"], "s", at_most=local + 1.5, baseline=("local", local)
        )


def measure_large_run(directory, trial_count=100):
    skill = "superpowers:brainstorming"
    checks = [{"skill-loaded": skill}, {"skill-before-write": skill}, {"file-exists": "notes.md"}]
    scripts = {"good": [{"load": skill}, {"write_file": WRITE_ARGUMENTS}]}
    scenario = write_scenario(directory, "many", checks=checks, scripts=scripts)
    options = ("--repeat", str(trial_count), "--jobs", "3", "--out", directory / "run")
    command = [SUPERPOWERS, "eval", "run", scenario, *LOCAL_OPTIONS, *options]
    memory_samples, started_at = [], time.monotonic()
    with processes.start_process(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            memory_samples.append(psutil.Process(process.pid).memory_info().rss / 1e6)
            time.sleep(1)
    yield Figure(
        f"{trial_count} one-turn trials, three at once", time.monotonic() - started_at, "s", at_most=240
    )
    pass_count = sum(verdict.outcome == "pass" for verdict in RunStore(directory / "run").load_verdicts())
    yield Figure("Of those, verdicts as expected", pass_count, "trials", at_least=trial_count)
    baseline = ("after a fifth of them", memory_samples[len(memory_samples) // 5])
    yield Figure("The runner's memory at their end", memory_samples[-3], "MB", baseline=baseline)


def measure_stored_runs(directory, copy_count=1000):
    """Time the commands that read the run of `measure_large_run`, and a run of `copy_count` copied trials."""
    original = RunStore(directory / "run")
    enlarged = RunStore.create(
        original.plan.model_copy(update={"repeat": copy_count}), directory / "enlarged"
    )
    evidence = original.load_evidence("many--ours--1")
    for trial in enlarged.plan.iter_trials():
        enlarged.save_evidence(trial.id, evidence)
    for run in (original, enlarged):
        trial_count = run.plan.repeat
        seconds = time_command("eval", "regrade", run.directory)
        yield Figure(
            f"`eval regrade`, {trial_count:,} trials", seconds, "s", at_most=10 if run is enlarged else None
        )
        for words in (["show"], ["report"], ["report", "--format", "junit"], ["report", "--format", "atif"]):
            seconds = time_command("eval", *words, run.directory, run_count=1)
            yield Figure(f"`eval {' '.join(words)}`, {trial_count:,} trials", seconds, "s")


def measure_watcher(directory, file_count):
    project = directory / f"project-{file_count}"
    for index in range(file_count):
        path = project / f"p{index // 1000}/m{index // 20}/f{index}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"x = {index}\n")
    time.sleep(1)  # git rereads the files that are as new as its index.
    processes.check_output(["sh", "-c", "git init -q && git add -A"], cwd=project, timeout=300)
    watcher = WorkspaceWatcher(project, directory / f"store-{file_count}")

    def write_and_scan():
        path.write_text(str(time.time()))
        assert len(watcher.scan_changes()) == 1

    status_ms = measure_median_ms(
        lambda: processes.check_output(["git", "status", "-s"], cwd=project, timeout=60)
    )
    limit_ms = 200 if file_count == 50_000 else None
    for label, scan in (("no change", watcher.scan_changes), ("a write", write_and_scan)):
        name = f"Workspace scan, {file_count:,} files, {label}"
        yield Figure(
            name, measure_median_ms(scan, 9), "ms", at_most=limit_ms, baseline=("git status", status_ms)
        )


def validate_with_harbor(directory, python):
    """Validate an exported trajectory with the interpreter `python`, which has Harbor installed."""
    delegation = {"delegate_task": {"goal": "Write"}, "subagents": {".": [{"write_file": WRITE_ARGUMENTS}]}}
    scripts = {"delegate": [{"terminal": {"command": "ls"}}, delegation]}
    run_single_trial(write_scenario(directory, "atif", scripts=scripts), HERMES, "ours")
    [path] = Path(run_superpowers("eval", "report", "--format", "atif").stdout.strip()).iterdir()
    code = (
        "import sys; from harbor.models.trajectories import Trajectory\n"
        "print(1 + len(Trajectory.model_validate_json(sys.stdin.read()).subagent_trajectories))"
    )
    valid_count = int(processes.check_output([python, "-c", code], stdin=path.read_text(), timeout=120))
    yield Figure("A trajectory and its subagent's, accepted by Harbor", valid_count, "of 2", at_least=2)


def measure_figures(peers):
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        os.environ["SUPERPOWERS_HOME"] = str(directory / "home")
        yield Figure("`superpowers --help`", time_command("--help", run_count=9) * 1000, "ms", at_most=200)
        yield Figure("`eval demo`", time_command("eval", "demo", *LOCAL_OPTIONS), "s", at_most=15)
        scenario_count = len(json.loads(run_superpowers("eval", "list", "--json").stdout))
        yield Figure(f"`eval list`, {scenario_count} scenarios", time_command("eval", "list"), "s")
        seconds = time_command("eval", "check", "--sandbox", "local", run_count=1)
        yield Figure(f"`eval check`, {scenario_count} scenarios", seconds, "s")
        if "harbor" in peers:
            yield from validate_with_harbor(directory, peers["harbor"] / "bin/python")
        yield from measure_single_trial(directory)
        for file_count in (5_000, 50_000):
            yield from measure_watcher(directory, file_count)
        yield from measure_large_run(directory)
        yield from measure_stored_runs(directory)
