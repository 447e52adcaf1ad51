import json
import sys
import time
from contextlib import suppress

import psutil
import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.pipelines import records
from support.control import invoke_cli, invoke_cli_json, write_gateway_config

UNUSED_URL = "http://127.0.0.1:1/v1"


@pytest.fixture
def run_steps(pipeline_file, hermes):
    def invoke(gates, *options, **keys):
        steps = [{"name": name, "gate": gate, **keys} for name, gate in gates.items()]
        pipeline_file.write_text(json.dumps({"steps": steps}))
        return invoke_cli("pipeline", "run", pipeline_file, "--hermes", hermes, *options)

    return invoke


def read_log(pipeline_file):
    return pipeline_file.with_name("log").read_text().split()


def test_failed_gate_stops_run_and_next_run_restarts_or_uses_from(run_steps, pipeline_file):
    gates = {"a": "echo a >> log", "b": "echo b >> log; echo broken; test -f fixed", "c": "echo c >> log"}
    failed = run_steps(gates)
    assert failed.exit_code == 1
    assert "the gate exited with 1\nbroken" in failed.stdout
    assert run_steps(gates).exit_code == 1
    pipeline_file.with_name("fixed").touch()

    assert run_steps(gates, "--from", "B").exit_code == 0
    assert read_log(pipeline_file) == ["a", "b", "a", "b", "b", "c"]
    with pytest.raises(UserError, match="unknown step 'z'"):
        run_steps(gates, "--from", "z")


def test_postponed_run_resumes_at_first_edited_step(run_steps, pipeline_file):
    assert run_steps({"a": "echo a >> log", "b": "echo b >> log", "c": "exit 75"}).exit_code == 75

    assert run_steps({"a": "echo a >> log", "b": "echo B >> log", "c": "true"}).exit_code == 0
    assert read_log(pipeline_file) == ["a", "b", "B"]


def test_gate_fails_after_timeout(run_steps):
    invocation = run_steps({"a": "sleep 600"}, gate_timeout_seconds=0.3)

    assert invocation.exit_code == 1
    assert "gate_timeout_seconds" in invocation.stdout


def test_detached_process_is_killed_with_step(run_steps, pipeline_file):
    detach = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True).pid)"

    assert run_steps({"a": f'"{sys.executable}" -c "{detach}" > log'}).exit_code == 0

    with suppress(psutil.NoSuchProcess):
        process, deadline = psutil.Process(int(*read_log(pipeline_file))), time.monotonic() + 60
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_old_runs_are_pruned(run_steps, pipeline_file, monkeypatch):
    monkeypatch.setattr(records, "MAX_KEPT_RUNS", 1)
    run_steps({"a": "true"})
    run_steps({"a": "true"})

    last = records.load_last_run("nightly-job")
    assert list(last.directory.parent.glob("*/run.json")) == [last.directory / "run.json"]
    assert invoke_cli_json("pipeline", "status", pipeline_file)[0]["id"] == last.id
    with pytest.raises(UserError, match="did you mean 'nightly-job'"):
        invoke_cli("pipeline", "status", "nightly")


def test_unknown_model_is_rejected_before_first_step(run_steps):
    write_gateway_config(UNUSED_URL)

    with pytest.raises(UserError, match="did you mean 'cheap'"):
        run_steps({"a": "true"}, prompt="hi", model="chaep", budget_usd=1)


def test_missing_key_is_reported_before_first_step(pipeline_file, hermes):
    write_gateway_config(UNUSED_URL, upstreams={"main": {"base_url": UNUSED_URL, "api_key_env": "MY_KEY"}})
    pipeline_file.write_text(
        "budget_usd: 1\nsteps: [{name: a, gate: touch ran}, {name: b, prompt: hi, gate: x}]"
    )

    with pytest.raises(UserError, match="MY_KEY"):
        invoke_cli("pipeline", "run", pipeline_file, "--hermes", hermes)

    assert not pipeline_file.with_name("ran").exists()
    assert records.list_state_names() == []


def test_files_with_same_name_have_separate_state(tmp_path, hermes):
    files = [tmp_path / project / "nightly.yaml" for project in ("shop", "blog")]
    steps = "steps: [{name: a, gate: echo a >> log}, {name: b, gate: test -f ready || exit 75}]"
    for path in files:
        write_atomic(path, steps)
        assert invoke_cli("pipeline", "run", path, "--hermes", hermes).exit_code == 75

    files[0].with_name("ready").touch()
    assert [invoke_cli("pipeline", "run", path, "--hermes", hermes).exit_code for path in files] == [0, 75]

    assert list(map(read_log, files)) == [["a"], ["a"]]
    assert [invoke_cli_json("pipeline", "status", path)[0]["status"] for path in files] == ["passed", "later"]
    assert [run["file"] for run in invoke_cli_json("pipeline", "status", "nightly")] == list(map(str, files))


def test_failed_first_line_stops_run_and_keys_are_redacted(run_steps, pipeline_file, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "dummy-deploy")

    invocation = run_steps({"check": 'echo "sent $DEPLOY_TOKEN"; false\necho ok', "publish": "touch log"})

    assert invocation.exit_code == 1 and "sent [redacted]" in invocation.stdout
    assert not pipeline_file.with_name("log").exists()
