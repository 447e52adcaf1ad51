"""Steps with a prompt, on real Hermes."""

import itertools
import json
import shutil
import subprocess
import threading
from datetime import UTC, datetime

import pytest

from hermes_superpowers.connections.routing import ProfileRouter, Routing
from hermes_superpowers.core import processes
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.gateway.apis import APIS
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.scripted import Reply
from support.control import invoke_cli, invoke_cli_json, is_subagent_prompt, use_hermes, write_gateway_config
from support.delegation import list_processes_in
from support.scripts import call_tool, reply_in_order
from support.tools import ROOT, SUPERPOWERS, wait_until

NO_DEFERRED_TOOLS = {"tools": {"tool_search": {"enabled": "off"}}}
WRITE_STEP = {"name": "write", "prompt": "Write a.txt", "gate": "test -f a.txt"}


@pytest.fixture
def workdir(tmp_path):
    directory = tmp_path / "my project"
    directory.mkdir()
    return directory


@pytest.fixture
def start_model(serve_model, monkeypatch, home):
    def start_server(script, config=None, **gateway):
        model = serve_model(script)
        # Under pytest, current Hermes requires a HERMES_HOME other than ~/.hermes.
        use_hermes(monkeypatch, home / "assistant", model.url, config)
        monkeypatch.setenv("HOME", str(home))
        write_gateway_config(model.url, **gateway)
        return model

    return start_server


@pytest.fixture
def run_steps(hermes, workdir):
    def invoke(*steps, **keys):
        (workdir / "job.yaml").write_text(json.dumps({"steps": steps, **keys}))
        invocation = invoke_cli("pipeline", "run", workdir / "job.yaml", "--hermes", hermes, "--json")
        return invocation, json.loads(invocation.stdout)

    return invoke


def test_example_passes_in_own_profile_with_ledger_cost(start_model, hermes, workdir, home):
    shutil.copytree(
        ROOT / "examples/pipeline", workdir, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out")
    )
    model = start_model(
        reply_in_order(
            call_tool("write_file", path="out/notes.md", content="# Release notes\n- Export to CSV\n"),
            Reply("Drafted."),
            call_tool("write_file", path="out/announcement.txt", content="Now with CSV."),
        )
    )

    invocation = invoke_cli("pipeline", "run", workdir / "release-notes.yaml", "--hermes", hermes)

    assert invocation.exit_code == 0, invocation.output
    [status] = invoke_cli_json("pipeline", "status", "release-notes")
    assert [(step["status"], step["attempts"]) for step in status["steps"]] == [("passed", 1)] * 2
    assert all(step["usd"] > 0 for step in status["steps"])
    report = invoke_cli_json("spend", "report")
    assert report["calls"] == len(model.received) == 4
    assert report["total_usd"] == report["by_bucket"]["pipeline:release-notes"]["usd"] == status["total_usd"]
    assert sum(row["usd"] for row in report["by_session"].values()) == pytest.approx(report["total_usd"])
    assert (home / "assistant/.hermes/profiles/pipeline-release-notes/state.db").exists()
    assert not (home / "assistant/.hermes/state.db").exists()


def test_retry_receives_gate_output_and_waits_for_subagent(start_model, run_steps):
    def build_reply(prompt):
        if prompt.results:
            return Reply("Finished.")
        if is_subagent_prompt(prompt):
            return call_tool("write_file", path="a.txt", content="by the child")
        return (
            call_tool("delegate_task", goal="Write a.txt")
            if "no file 42" in prompt.text
            else Reply("All done!")
        )

    start_model(build_reply)

    invocation, result = run_steps(
        WRITE_STEP | {"gate": 'cat "$SUPERPOWERS_ANSWER"; echo no file $((6*7)); test -f a.txt'}
    )

    assert (invocation.exit_code, result["steps"][0]["attempts"]) == (0, 2)
    assert (
        result["steps"][0]["unpriced_calls"] == 5
    )  # with no gateway: Hermes's record, the child's calls too


@pytest.mark.parametrize(
    ("approvals", "expected_notice"), [(None, "are refused"), ("Allow", "EVERY command runs")]
)
def test_dangerous_command_requires_approvals_allow(
    start_model, run_steps, workdir, approvals, expected_notice
):
    (workdir / "data").mkdir()
    start_model(
        reply_in_order(
            call_tool("terminal", command="rm -rf ./data"), call_tool("terminal", command="touch a.txt")
        )
    )

    invocation, result = run_steps(WRITE_STEP | {"prompt": "--tidy up"}, approvals=approvals)

    assert invocation.exit_code == 0
    assert expected_notice in invocation.stderr
    assert (workdir / "data").exists() == (approvals is None)
    assert result["steps"][0]["refused"] == ([] if approvals else ["terminal: recursive delete"])


def test_402_postpones_step_whose_gate_would_pass(start_model, run_steps):
    def build_reply(prompt):
        raise GatewayError(402, "Out of credit")

    start_model(build_reply)

    invocation, result = run_steps(WRITE_STEP | {"gate": "true"})

    assert (invocation.exit_code, result["status"], result["steps"][0]["attempts"]) == (75, "later", 0)
    assert "Out of credit" in result["steps"][0]["reason"]


def test_session_at_iteration_cap_does_not_pass(start_model, run_steps):
    count = itertools.count()

    def call_todo(prompt):
        name = next(name for name in prompt.tools if name.startswith("todo"))
        return call_tool(name, todos=[{"id": "1", "content": str(next(count)), "status": "pending"}])

    start_model(
        lambda prompt: call_todo(prompt) if prompt.tools else Reply("All done!"),
        {"platform_toolsets": {"cli": ["todo"]}, "agent": {"max_turns": 3}, **NO_DEFERRED_TOOLS},
    )

    invocation, result = run_steps(WRITE_STEP | {"gate": "true", "retries": 0})

    assert invocation.exit_code == 1
    assert "iteration cap" in result["steps"][0]["reason"]


def test_runs_do_not_overlap_and_killed_run_resumes(start_model, run_steps, hermes, workdir):
    requested, killed = threading.Event(), threading.Event()

    def build_reply(prompt):
        requested.set()
        killed.wait(240)
        return Reply("Done.") if prompt.results else call_tool("write_file", path="a.txt", content="a")

    start_model(build_reply)
    steps = [{"name": "first", "gate": "echo ran >> first.log"}, WRITE_STEP]
    (workdir / "job.yaml").write_text(json.dumps({"steps": steps, "budget_usd": 1}))
    command = [SUPERPOWERS, "pipeline", "run", workdir / "job.yaml", "--hermes", hermes]
    with processes.start_process(command, stderr=subprocess.DEVNULL) as runner:
        assert requested.wait(240)
        second, busy = run_steps(*steps, budget_usd=1)
        assert (second.exit_code, busy) == (75, {"status": "busy"})
        assert invoke_cli_json("pipeline", "status")[0]["status"] == "running"
        assert any(str(hermes) in process.cmdline() for process in list_processes_in(workdir))
        runner.kill()
        wait_until(lambda: invoke_cli_json("pipeline", "status")[0]["status"] != "running")
        wait_until(lambda: not list_processes_in(workdir))
    killed.set()
    [status] = invoke_cli_json("pipeline", "status")
    assert [step["status"] for step in status["steps"]] == ["passed", "interrupted"]

    invocation, result = run_steps(*steps, budget_usd=1)

    assert (invocation.exit_code, result["id"]) == (0, status["id"])
    assert (workdir / "first.log").read_text() == "ran\n"
    report = invoke_cli_json("spend", "report")
    assert (report["calls"], report["total_usd"]) == (
        3,
        result["total_usd"],
    )  # the killed call is charged too


def test_session_waits_for_slow_mcp_server(start_model, run_steps):
    server = {"command": "/bin/sh", "args": ["-c", 'sleep 2; exec "$0" mcp', str(SUPERPOWERS)]}
    model = start_model(
        reply_in_order(), {"mcp_servers": {"slow": server}, "mcp_discovery_timeout": 200, **NO_DEFERRED_TOOLS}
    )

    assert run_steps(WRITE_STEP | {"gate": "true"})[0].exit_code == 0
    assert "mcp__slow__acp_send" in model.received[0].prompt.tools


def test_postponed_gate_reruns_without_new_session(start_model, run_steps, workdir):
    model = start_model(reply_in_order())
    step = WRITE_STEP | {"gate": "test -f ready || exit 75"}
    assert run_steps(step)[0].exit_code == 75
    (workdir / "ready").touch()

    assert run_steps(step)[0].exit_code == 0
    assert len(model.received) == 1


@pytest.mark.parametrize("approvals", ["deny", "allow"])
def test_session_without_plugin_makes_no_model_call(start_model, run_steps, workdir, approvals):
    model = start_model(reply_in_order(call_tool("write_file", path="a.txt", content="a")))
    hermes_settings = {"plugins": {"disabled": ["superpowers-pipeline"]}}
    hermes_settings["fallback_providers"] = [{"provider": "custom", "model": "other", "base_url": model.url}]

    invocation, result = run_steps(WRITE_STEP | {"gate": "true"}, hermes=hermes_settings, approvals=approvals)

    assert invocation.exit_code == 1
    assert "did not load" in result["steps"][0]["reason"]
    assert not model.received and [path.name for path in workdir.iterdir()] == ["job.yaml"]


@pytest.mark.parametrize("budget_usd", [None, 1])
def test_variables_cannot_redirect_step(
    start_model, serve_model, run_steps, workdir, home, monkeypatch, budget_usd
):
    calls = call_tool("write_file", path="a.txt", content="a"), call_tool("terminal", command="touch b.txt")
    model = start_model(reply_in_order(*calls), {"model": {"api_key": "${PROVIDER_KEY}"}})
    other_model = serve_model(reply_in_order())
    variables = {
        "HERMES_INFERENCE_MODEL": "anthropic/claude-opus-4",
        "HERMES_INFERENCE_PROVIDER": "openrouter",
        "HERMES_SAFE_MODE": "1",
        "TERMINAL_CWD": str(home),
        **dict.fromkeys(("CUSTOM_BASE_URL", "OPENROUTER_BASE_URL"), other_model.url),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    variables |= {"HERMES_HOME": str(home / "assistant/.hermes"), "PROVIDER_KEY": "dummy-from-file"}
    (home / "assistant/.hermes/.env").write_text(
        "".join(f"export {name}={value}\n" for name, value in variables.items())
    )

    invocation, result = run_steps(
        WRITE_STEP | {"gate": "test -f a.txt\ntest -f b.txt"}, budget_usd=budget_usd
    )

    assert (invocation.exit_code, result["steps"][0]["attempts"]) == (0, 1)
    assert not other_model.received
    assert {request.body["model"] for request in model.received} == {
        "lab/cheap-1" if budget_usd else "scripted"
    }
    assert budget_usd or model.received[0].headers["Authorization"] == "Bearer dummy-from-file"


def test_unmetered_calls_fail_step(start_model, run_steps, home, monkeypatch):
    model = start_model(reply_in_order())
    # With no route, the profile keeps the user's provider, as if something had overridden the gateway.
    unrouted = Routing(settings={}, upstream_names={}, variables={})
    monkeypatch.setattr(ProfileRouter, "route_profile", lambda *_: unrouted)

    invocation, result = run_steps(WRITE_STEP | {"gate": "true"}, budget_usd=1)

    [step] = result["steps"]
    assert (invocation.exit_code, step["attempts"], step["unpriced_calls"]) == (1, 1, len(model.received))
    assert "bypassed the gateway" in step["reason"]


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
def test_budget_stops_tool_loop_on_each_api(start_model, run_steps, workdir, api):
    count = itertools.count()
    model = start_model(lambda prompt: call_tool("write_file", path=f"{next(count)}.txt", content="a"))
    write_gateway_config(model.url, upstreams={"main": {"base_url": model.url, "api": api}})

    invocation, result = run_steps(WRITE_STEP | {"budget_usd": 5}, budget_usd=0.1)

    assert (invocation.exit_code, result["steps"][0]["attempts"]) == (1, 1)
    assert "raise budget_usd" in result["steps"][0]["reason"]
    assert 0 < result["total_usd"] <= 0.1
    assert len(model.received) > 1 and (workdir / "0.txt").exists()
    assert {request.path for request in model.received} == {f"/v1{APIS[api].PATH}"}


def test_step_leaves_due_cron_job_to_user_daemon(start_model, run_steps, hermes, home):
    start_model(reply_in_order())
    base_home = home / "assistant/.hermes"
    write_atomic(base_home / "scripts/job.sh", f"touch {home}/cron-ran\n")
    processes.check_output(
        [hermes, "cron", "create", "every 1h", "--script", "job.sh", "--no-agent"], timeout=240
    )
    jobs_path = base_home / "cron/jobs.json"
    jobs = json.loads(jobs_path.read_text())
    jobs["jobs"][0]["next_run_at"] = datetime.now(UTC).isoformat()
    jobs_path.write_text(json.dumps(jobs))

    assert run_steps(WRITE_STEP | {"gate": "true"})[0].exit_code == 0

    assert not (home / "cron-ran").exists()
    processes.check_output([hermes, "cron", "tick"], timeout=240)
    wait_until((home / "cron-ran").exists)
