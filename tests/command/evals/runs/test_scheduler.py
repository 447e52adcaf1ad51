"""Runs of many trials: order, arms, resuming, regrading and clusters."""

import json
import os
import subprocess
from contextlib import ExitStack

import pytest

from hermes_superpowers.core import processes
from hermes_superpowers.evals.runs.arms import parse_arms
from hermes_superpowers.evals.runs.plan import RunPlan
from hermes_superpowers.gateway.accounting.ledger import Ledger, get_ledger_path
from hermes_superpowers.gateway.backends.scripted import Reply
from support.authoring import write_skill
from support.lab import write_scenario
from support.tools import SUPERPOWERS, list_processes_under, run_superpowers, wait_until


def test_arms_are_interleaved_and_rotated():
    plan = RunPlan(scenarios={"s": "s"}, arms=parse_arms(["none", "ours"]), repeat=2, sandbox="local")
    assert [spec.id for spec in plan.iter_trials()] == [
        "s--none--1",
        "s--ours--1",
        "s--ours--2",
        "s--none--2",
    ]


def read_ledger_total():
    with Ledger(get_ledger_path()) as ledger:
        return float(ledger.get_spent_usd())


def build_live_command(scenario, provider, hermes, run_directory, *options):
    live_options = ("--model", "m", "--base-url", provider.url, "--sandbox", "local", "--hermes", hermes)
    return [
        SUPERPOWERS,
        "eval",
        "run",
        scenario,
        "--arm",
        "none",
        "--json",
        "--out",
        run_directory,
        *live_options,
        *options,
    ]


def test_killed_run_resumes_and_regrades_without_repeating_requests(hermes, serve_model, tmp_path):
    provider = serve_model(lambda _: Reply("Hello.", delay=600 if len(provider.received) == 3 else 0))
    scenario, run_directory = write_scenario(tmp_path), tmp_path / "run"
    with processes.start_process(
        build_live_command(
            scenario, provider, hermes, run_directory, "--repeat", "3", "--jobs", "1", "--price", "1,1"
        )
    ) as run:
        wait_until(lambda: len(provider.received) == 3)
        stored_plan = (run_directory / "run.json").read_bytes()
        assert "Another process" in run_superpowers("eval", "resume", run_directory, "--max-usd", 999).stderr
        run.kill()
        run.wait()
    (run_directory / "trials/case--none--2/verdict.json").unlink()  # as if killed between its two files

    write_scenario(tmp_path, user=["Something else"])
    assert (
        "scenario case has changed"
        in run_superpowers("eval", "resume", run_directory, "--max-usd", 999).stderr
    )
    assert (run_directory / "run.json").read_bytes() == stored_plan
    write_scenario(tmp_path)
    result = run_superpowers("eval", "resume", run_directory, "--json")
    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)
    assert len(summary["trials"]) == 3
    assert summary["interrupted_usd"] > 0
    assert summary["total_usd"] == pytest.approx(read_ledger_total(), abs=1e-6)

    for checks, exit_code in [
        ([{"reply-matches": "Bye"}], 1),
        ([{"command-succeeds": "true"}], 2),
        (["git-clean"], 0),
    ]:
        write_scenario(tmp_path, checks=checks)
        assert run_superpowers("eval", "regrade", run_directory).returncode == exit_code
    assert len(provider.received) == 4


def test_models_and_skill_variants_form_separate_arms(hermes, serve_model, tmp_path):
    provider = serve_model(lambda _: Reply("Hello."))
    skill = write_skill(tmp_path / "changelogs")
    scenario = write_scenario(tmp_path, skills=[str(skill)])
    options = ("--model", "maker/n", "--skill", skill, "--price", "1,1", "--price", "maker/n=50,50")

    result = run_superpowers(*build_live_command(scenario, provider, hermes, tmp_path / "run", *options)[1:])

    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)
    costs = {arm["arm"]: arm["mean_usd"] for arm in summary["arms"]}
    assert list(costs) == ["none@m", "changelogs@m", "none@maker-n", "changelogs@maker-n"]
    assert costs["none@maker-n"] == pytest.approx(50 * costs["none@m"], rel=0.05)
    requests = [
        (request.body["model"], "changelogs" in json.dumps(request.body)) for request in provider.received
    ]
    assert sorted(requests) == [("m", False), ("m", True), ("maker/n", False), ("maker/n", True)]
    assert len(summary["comparisons"]) == 6


def test_killed_worker_loses_no_trial_and_stays_within_cap(hermes, serve_model, tmp_path, sandbox_directory):
    """Each worker has its own ledger, as on separate machines, so the lost attempt is charged its share."""
    provider = serve_model(lambda _: Reply("Hello.", delay=600 if len(provider.received) == 1 else 0))
    dask, address_file = SUPERPOWERS.with_name("dask"), tmp_path / "scheduler.json"
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    loopback_options = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:

        def start_dask(role, name, *options):
            (sandbox_directory / name).mkdir()
            env = {
                **os.environ,
                "TMPDIR": str(sandbox_directory / name),
                "SUPERPOWERS_HOME": str(tmp_path / name),
            }
            command = [dask, role, *loopback_options, "--scheduler-file", address_file, *options]
            return stack.enter_context(processes.start_process(command, env=env, **streams))

        start_dask("scheduler", "main", "--port", "0")
        record = wait_until(lambda: address_file.exists() and address_file.read_text())
        first_worker = start_dask("worker", "first", "--no-nanny", "--nthreads", "1")
        options = (
            "--repeat",
            "3",
            "--scheduler",
            json.loads(record)["address"],
            "--price",
            "1,1",
            "--max-usd",
            "3",
        )
        command = build_live_command(write_scenario(tmp_path), provider, hermes, tmp_path / "run", *options)
        run = stack.enter_context(
            processes.start_process(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        wait_until(lambda: provider.received)
        start_dask("worker", "second", "--no-nanny", "--nthreads", "2")
        first_worker.kill()
        output, progress = run.communicate(timeout=240)
        wait_until(lambda: not list_processes_under(sandbox_directory / "first"))

    assert run.returncode == 0, progress
    summary = json.loads(output)
    assert [trial["repeat"] for trial in summary["trials"]] == [1, 2, 3]
    assert progress.count(b"PASS") == 3
    assert len(provider.received) == 4
    assert summary["interrupted_usd"] == 1
    assert summary["total_usd"] == pytest.approx(1 + sum(trial["cost_usd"] for trial in summary["trials"]))
