"""`connect claude`, and then real Hermes, the gateway and the real Claude Code against a scripted server."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import threading

import pytest
import yaml

from hermes_superpowers.core import paths, processes
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.claude.thinking import get_thinking_directory
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.guest.offline_home import write_offline_home
from support.claude import (
    MODEL,
    THINKING_BLOCK,
    assert_stable_prefix,
    build_events,
    build_text,
    build_tool_use,
    find_claude_program,
    list_home_processes,
    log_in,
)
from support.lab import write_scenario
from support.model_server import encode_named_events
from support.tools import run_superpowers, wait_until


@pytest.fixture
def server(serve_model, home):
    """A logged-in Claude Code that talks to this server, and a Hermes that is not connected yet."""
    server = serve_model(lambda prompt: Reply("Hi."))
    log_in(home)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    upstream = {
        "kind": "claude-cli",
        "command": find_claude_program(),
        "env": {"ANTHROPIC_BASE_URL": server.origin},
    }
    paths.get_config_path().parent.mkdir()
    paths.get_config_path().write_text(
        yaml.dump({"upstreams": {"claude": upstream}, "gateway": {"port": port}})
    )
    server.hermes_env = {"PATH": os.environ["PATH"]} | write_offline_home(home, server.url, {})
    # Under pytest, newer Hermes refuses a HERMES_HOME of ~/.hermes.
    (home / "service").mkdir()
    server.hermes_env["HOME"] = str(home / "service")
    return server


def connect_claude(*arguments, code=0):
    completed = run_superpowers("connect", "claude", *arguments)
    assert completed.returncode == code, completed.stderr
    return completed.stderr if code else completed.stdout


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def list_claude_processes(home):
    return [
        process for process in list_home_processes(home) if find_claude_program() in process.info["cmdline"]
    ]


def test_connect_lists_models_installs_the_provider_and_can_be_undone(server, home):
    before = {path: path.read_bytes() for path in (home / ".hermes/config.yaml", paths.get_config_path())}
    output = connect_claude()
    assert (
        "Login: subscription (Claude Pro)" in output and "terms" in output and "me@example.com" not in output
    )
    assert [line.split()[0] for line in output.splitlines() if "usage credits" in line] == ["fable"]
    model = read_yaml(home / ".hermes/config.yaml")["model"]
    assert (model["provider"], model["default"], model["context_length"]) == (
        "superpowers-claude",
        "sonnet",
        10**6,
    )
    assert read_yaml(paths.get_config_path())["models"]["haiku"] == {
        "upstream": "claude",
        "id": "claude-haiku-5-5",
    }
    assert (home / ".hermes/plugins/model-providers/superpowers-claude/__init__.py").is_file()
    assert not json.loads(connect_claude("--json"))["applied"]
    write_atomic(get_thinking_directory() / "v1-stored.json", "[]")
    connect_claude("--undo")
    assert not get_thinking_directory().exists()
    assert {path: path.read_bytes() for path in before} == before
    assert not (home / ".hermes/plugins").exists()
    assert not server.received


def test_connect_finds_the_cli_uses_a_named_key_and_keeps_other_models(serve_model, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", serve_model(lambda prompt: Reply()).origin)
    pass_options = "--pass-env", "ANTHROPIC_API_KEY", "--pass-env", "ANTHROPIC_BASE_URL"
    link = home / ".local/bin/claude"
    link.parent.mkdir(parents=True)
    link.symlink_to(find_claude_program())
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2")
    other = {
        "upstreams": {"claude": {"base_url": "http://127.0.0.1:9"}},
        "models": {"opus": {"upstream": "claude"}},
    }
    paths.get_config_path().parent.mkdir()
    paths.get_config_path().write_text(yaml.dump(other))
    (home / ".hermes").mkdir()
    listing = json.loads(connect_claude(*pass_options, "--list", "--json"))
    assert (listing["command"], listing["login"]) == ([str(link)], "API key (ANTHROPIC_API_KEY)")
    assert not any(model["usage_credits"] for model in listing["models"])
    assert "hunter2" not in connect_claude(*pass_options, "--model", "Opus")
    config = read_yaml(paths.get_config_path())
    assert [config["models"][name]["upstream"] for name in ("opus", "opus-cli")] == ["claude", "claude-cli"]
    assert config["upstreams"]["claude-cli"]["pass_env"] == ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"]
    assert read_yaml(home / ".hermes/config.yaml")["model"]["default"] == "opus-cli"
    assert not [path for path in home.rglob("*.*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_failed_connect_prints_one_error_and_changes_nothing(server, home, monkeypatch):
    before = (home / ".hermes/config.yaml").read_bytes()
    assert "npm install" in connect_claude("--command", home / "missing", code=2)
    assert "did you mean 'sonnet'" in connect_claude("--model", "sonet", code=2)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2")
    error_output = connect_claude(code=2)
    assert (
        "ANTHROPIC_API_KEY" in error_output
        and "hunter2" not in error_output
        and len(error_output.splitlines()) == 1
    )
    (home / ".claude/.credentials.json").unlink()
    assert "claude auth login" in connect_claude("--ignore-inherited", code=2)
    assert (home / ".hermes/config.yaml").read_bytes() == before


def build_chat_command(hermes, *arguments):
    return [hermes, "chat", "-Q", "--toolsets", "file", *arguments]


def test_hermes_runs_three_rounds_of_tools_and_resumes(server, hermes, home, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text(f"Contents of {name}")
    rounds = [
        [
            THINKING_BLOCK,
            build_text("Reading. "),
            build_tool_use("t1", path="a.txt", limit=5),
            build_tool_use("t2", path="b.txt"),
        ],
        [THINKING_BLOCK, build_tool_use("t3", path="c.txt")],
        [build_tool_use("t4", "write_file", path="out.txt", content="abc")],
        [THINKING_BLOCK, build_text("All read.")],
        [build_text("Still here.")],
    ]
    remaining = iter(rounds)
    server.script = lambda prompt: encode_named_events(build_events(*next(remaining)))
    connect_claude()
    # A key that Hermes holds for a fallback must not take over the billing.
    options = {"env": dict(server.hermes_env, ANTHROPIC_API_KEY="other"), "cwd": tmp_path, "timeout": 240}

    assert "All read." in processes.check_output(
        build_chat_command(hermes, "-q", "Read the three files"), **options
    )
    assert (tmp_path / "out.txt").read_text() == "abc"
    wait_until(lambda: not list_home_processes(home))  # the gateway ends with Hermes
    assert "Still here." in processes.check_output(
        build_chat_command(hermes, "--continue", "-q", "And now?"), **options
    )

    bodies = [received.body for received in server.received]
    assert len(bodies) == len(rounds)
    assert_stable_prefix(bodies)
    assert [turn["content"] for turn in bodies[-1]["messages"][1::2]] == rounds[:-1]
    assert ["Contents of b" in result for result in server.received[1].prompt.results] == [False, True]
    assert {received.headers.get("x-api-key") for received in server.received} == {None}
    report = json.loads(run_superpowers("spend", "report", "--json").stdout)
    assert report["total_usd"] == 0
    assert report["subscription_usd"] == pytest.approx(5 * 0.0003)
    wait_until(lambda: not list_home_processes(home))


def test_a_cancel_in_hermes_ends_claude_code_and_leaves_a_shared_gateway(server, hermes, home, tmp_path):
    release = threading.Event()

    def stream_without_end(prompt):
        yield encode_named_events(build_events(build_text("Half"))[:3])
        release.wait(240)

    server.script = stream_without_end
    connect_claude()
    options = {"env": server.hermes_env, "cwd": tmp_path, "stdin": subprocess.DEVNULL}
    with (
        processes.start_process(build_chat_command(hermes, "-q", "Go on"), **options) as running,
        acquire_gateway_lock(),
    ):
        wait_until(lambda: server.received)
        assert list_claude_processes(home)
        os.killpg(running.pid, signal.SIGINT)
        wait_until(lambda: running.poll() is not None and not list_claude_processes(home))
        assert run_superpowers("gateway", "status").returncode == 0
    wait_until(lambda: not list_home_processes(home))
    release.set()
    assert len(server.received) == 1


def acquire_gateway_lock():
    """Acquire the shared lock that the provider of another running Hermes would have."""
    path = paths.get_state_directory() / "claude/gateway.lock"
    lock = path.open("a")
    fcntl.flock(lock, fcntl.LOCK_SH)
    return lock


def test_fallback_provider_does_not_answer_after_a_402(server, serve_model, hermes, home, tmp_path):
    def report_empty_balance(prompt):
        raise GatewayError(400, "Your credit balance is too low to access the Anthropic API.")

    server.script = report_empty_balance
    fallback_server = serve_model(lambda prompt: Reply("From the fallback."))
    fallback = {"provider": "custom", "model": "spare", "base_url": fallback_server.url, "api_key": "dummy"}
    write_offline_home(home, server.url, {"fallback_providers": [fallback], "delegation": fallback})
    connect_claude("--hermes", hermes)
    completed = processes.run_process(
        build_chat_command(hermes, "-q", "Hello"), env=server.hermes_env, cwd=tmp_path, timeout=240
    )
    assert "credit balance" in (completed.stdout + completed.stderr).lower()
    assert (len(server.received), fallback_server.received) == (1, [])
    assert not read_yaml(home / ".hermes/config.yaml")["delegation"]


def test_model_alias_selects_the_claude_provider(server, hermes, home, tmp_path):
    user_alias = {"model": "mine", "provider": "custom"}
    write_offline_home(home, server.url, {"model_aliases": {"opus": user_alias}})
    connect_claude()
    assert read_yaml(home / ".hermes/config.yaml")["model_aliases"]["opus"] == user_alias
    processes.check_output(
        [hermes, "-z", "Hello", "-m", "haiku"], env=server.hermes_env, cwd=tmp_path, timeout=240
    )
    assert [received.body["model"] for received in server.received] == ["claude-haiku-5-5"]


def test_auxiliary_call_starts_the_gateway_and_retries_without_temperature(server, hermes, home, tmp_path):
    tasks = {"title_generation": {"enabled": True}, "vision": {"provider": "own"}}
    write_offline_home(home, server.url, {"auxiliary": tasks})
    connect_claude()
    routes = read_yaml(home / ".hermes/config.yaml")["auxiliary"]
    assert [routes[task]["provider"] for task in tasks] == ["main", "main"]
    code = "import run_agent, agent.title_generator as t; print(t.generate_title('Hello', 'Hi'))"
    python = hermes.resolve().with_name("python")
    assert "Hi" in processes.check_output(
        [python, "-c", code], env=server.hermes_env, cwd=tmp_path, timeout=240
    )
    assert ["temperature" in received.body for received in server.received] == [False]


def test_gateway_start_error_is_shown_without_retries(server, hermes, home, tmp_path):
    connect_claude()
    paths.get_config_path().write_text("modles: {}")
    completed = processes.run_process(
        build_chat_command(hermes, "-q", "Hello"), env=server.hermes_env, cwd=tmp_path, timeout=240
    )
    assert "did you mean 'models'" in completed.stdout + completed.stderr
    assert "Retrying" not in (home / ".hermes/logs/agent.log").read_text()


def test_an_eval_runs_on_an_api_key_under_a_cap(server, hermes, tmp_path):
    config = read_yaml(paths.get_config_path()) | {"models": {"sonnet": {"upstream": "claude", "id": MODEL}}}
    config["upstreams"]["claude"]["env"]["ANTHROPIC_API_KEY"] = "dummy"
    paths.get_config_path().write_text(yaml.dump(config))
    rounds = iter([build_tool_use("t1", "write_file", path="out.txt", content="abc"), build_text("Written.")])
    server.script = lambda prompt: encode_named_events(build_events(THINKING_BLOCK, next(rounds)))
    scenario = write_scenario(tmp_path, checks=[{"file-exists": "out.txt"}])
    live_options = "--model", "sonnet", "--max-usd", 1, "--sandbox", "local", "--hermes", hermes
    completed = run_superpowers(
        "eval", "run", scenario, "--arm", "none", "--json", "--out", tmp_path / "out", *live_options
    )

    assert completed.returncode == 0, completed.stdout + completed.stderr
    (trial,) = json.loads(completed.stdout)["trials"]
    assert (trial["steps"], trial["cost_usd"]) == (2, pytest.approx(2 * 0.0003))
    assert_stable_prefix([received.body for received in server.received])
