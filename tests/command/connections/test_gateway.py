"""`connect gateway` with real Hermes and a gateway that starts on demand."""

import base64
import json
import os
import subprocess

import pytest
import yaml

from hermes_superpowers.core import paths, processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.core.service_units import get_keys_path
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.accounting.ledger import Ledger, get_ledger_path
from hermes_superpowers.hermes.config.yaml_text import read_config
from support.control import (
    invoke_cli,
    is_subagent_prompt,
    run_one_shot,
    use_hermes_outside_home,
    write_gateway_config,
)
from support.provider_network import ProviderNetwork
from support.scripts import call_tool, reply_in_order
from support.tools import ROOT, wait_until

AUXILIARY_CALLS = """
from hermes_cli.env_loader import load_hermes_dotenv
load_hermes_dotenv()
from agent.auxiliary_client import call_llm
from hermes_cli.config import load_config
for task, route in load_config()["auxiliary"].items():
    if isinstance(route, dict) and task not in ("background_review", "moa_reference", "moa_aggregator"):
        try:
            call_llm(task=task, messages=[{"role": "user", "content": "hi"}])
            print("answered")
        except Exception as error:
            print("refused")
"""


@pytest.fixture
def connect_gateway(hermes, gateway_port):
    return lambda *arguments: invoke_cli("connect", "gateway", "--hermes", hermes, *arguments).stdout


@pytest.fixture
def network(tmp_path, monkeypatch):
    with ProviderNetwork(reply_in_order(), tmp_path) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server


def use_provider(monkeypatch, home, model, variables, **config):
    """Give the test a Hermes home with the section `model`, and `variables` in its `.env`."""
    hermes_home = use_hermes_outside_home(monkeypatch, home, "", config)
    path = hermes_home / "config.yaml"
    path.write_text(yaml.safe_dump(json.loads(path.read_text()) | {"model": model}))
    (hermes_home / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    return hermes_home


def read_files(*directories):
    files = (path for directory in directories for path in directory.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.name not in ("changes.lock", "gateway-token")}


def get_authorization(received):
    return next(value for name, value in received.headers.items() if name.lower() == "authorization")


def run_chat(hermes, directory, *arguments):
    command = [hermes, "chat", "-Q", "-q", "Hello", *arguments]
    completed = processes.run_process(command, cwd=directory, env=os.environ, timeout=240)
    return " ".join((completed.stdout + completed.stderr).split())


def test_one_command_caps_the_provider_of_hermes_and_undo_restores_everything(
    hermes, connect_gateway, network, monkeypatch, home, tmp_path
):
    model = {"provider": "openrouter", "default": "z-ai/glm-5.3-flash"}
    variables = {"OPENROUTER_API_KEY": "first-dummy-key"}
    hermes_home = use_provider(
        monkeypatch, home, model, variables, provider_routing={"data_collection": "deny"}
    )
    original_files = read_files(hermes_home, paths.get_config_path().parent)

    output = connect_gateway("--daily-usd", "0")
    assert "Caps: $0.00 a day." in output and "first-dummy-key" not in output
    assert (hermes_home / "config.yaml").read_bytes() == original_files[hermes_home / "config.yaml"]
    refusal = run_chat(hermes, tmp_path)
    assert "daily cap" in refusal and "superpowers connect gateway --daily-usd" in refusal
    assert "credits" not in refusal and not network.received
    assert not any('"exhausted"' in path.read_text() for path in hermes_home.glob("auth.json"))

    connect_gateway("--daily-usd", "$2.50")
    assert yaml.safe_load(paths.get_config_path().read_text())["caps"] == {"daily_usd": 2.5}
    (hermes_home / ".env").write_text("OPENROUTER_API_KEY=second-dummy-key\n")
    assert "Done." in run_chat(hermes, tmp_path, "-m", "anthropic/claude-sonnet-4.6")
    (received,) = network.received
    assert (received.headers["Host"], received.body["model"]) == (
        "openrouter.ai",
        "anthropic/claude-sonnet-4.6",
    )
    assert get_authorization(received) == "Bearer second-dummy-key"
    assert received.body["provider"] == {"data_collection": "deny"}
    with Ledger(get_ledger_path()) as ledger:
        assert ledger.get_total().usd > 0

    (hermes_home / ".env").write_bytes(original_files[hermes_home / ".env"])
    connect_gateway("--undo")
    assert {path: path.read_bytes() for path in original_files} == original_files
    assert not list(hermes_home.glob("plugins/model-providers/*"))


def test_no_call_bypasses_the_gateway_even_at_a_cap(
    hermes, connect_gateway, gateway_port, serve_model, monkeypatch, home, tmp_path
):
    parent_script = reply_in_order(call_tool("delegate_task", goal="Look"))
    upstream = serve_model(
        lambda prompt: reply_in_order()(prompt) if is_subagent_prompt(prompt) else parent_script(prompt)
    )
    other = serve_model(reply_in_order())
    other_route = {"provider": "custom", "base_url": other.url, "api_key": "private-1", "model": "other"}
    config = {
        "delegation": other_route,
        "auxiliary": {"compression": other_route | {"model": "cheap"}, "vision": other_route},
        "fallback_providers": [other_route],
        "providers": {"custom": {"base_url": other.url, "api_key": "private-3"}},
    }
    hermes_home = use_hermes_outside_home(monkeypatch, home, other.url, config)
    # Hermes finds this key by itself once its own provider has refused.
    (hermes_home / ".env").write_text(f"DEEPSEEK_API_KEY=private-2\nDEEPSEEK_BASE_URL={other.url}\n")
    monkeypatch.setenv("CUSTOM_BASE_URL", other.url)
    original_files = {name: (hermes_home / name).read_bytes() for name in ("config.yaml", ".env")}
    auxiliary_command = [hermes.with_name("python"), "-c", AUXILIARY_CALLS]

    write_gateway_config(upstream.url, gateway={"port": gateway_port})
    output = connect_gateway()
    assert run_one_shot(hermes, "Delegate", tmp_path) == "Done."
    answers = processes.check_output(auxiliary_command, env=os.environ, timeout=240).split()
    daemon.stop_gateway()
    write_gateway_config(upstream.url, gateway={"port": gateway_port}, caps={"daily_usd": 0})
    assert "daily cap" in run_chat(hermes, tmp_path)
    refusals = processes.check_output(auxiliary_command, env=os.environ, timeout=240).split()
    assert "Superpowers blocked a model call" in run_chat(
        hermes, tmp_path, "--provider", "deepseek", "-m", "x"
    )

    assert (set(answers), set(refusals), other.received) == ({"answered"}, {"refused"}, [])
    assert len(upstream.received) == 3 + len(answers)
    connected_config = read_config(hermes_home)
    assert connected_config["auxiliary"]["compression"] == {"model": "lab/cheap-1"}
    assert "context_length" not in connected_config["model"]
    assert "private" not in output
    assert daemon.load_token() not in output + (hermes_home / "config.yaml").read_text()
    connect_gateway("--undo")
    assert {name: (hermes_home / name).read_bytes() for name in original_files} == original_files


def test_key_outside_the_env_file_is_copied_and_side_routes_are_kept(
    hermes, connect_gateway, network, monkeypatch, home, tmp_path
):
    model = {"provider": "custom", "default": "own-1.5", "base_url": "https://llm.example.com/v1"}
    delegation = {"provider": "deepseek", "model": "deepseek-v4-pro"}
    variables = {"DEEPSEEK_API_KEY": "deepseek-dummy"}
    hermes_home = use_provider(
        monkeypatch, home, model | {"api_key": "dummy$key"}, variables, delegation=delegation
    )
    original_files = read_files(hermes_home, paths.get_config_path().parent)
    with pytest.raises(UserError, match=r"price of 'own-1\.5' is not known.*--price"):
        connect_gateway("--monthly-usd", "20")
    assert read_files(hermes_home, paths.get_config_path().parent) == original_files

    assert "dummy$key" not in connect_gateway("--monthly-usd", "20", "--price", "1,2")
    parent_script = reply_in_order(call_tool("delegate_task", goal="Look"))
    network.script = lambda prompt: (
        reply_in_order()(prompt) if is_subagent_prompt(prompt) else parent_script(prompt)
    )
    assert run_one_shot(hermes, "Delegate", tmp_path) == "Done."

    keys = {(received.headers["Host"], get_authorization(received)) for received in network.received}
    assert keys == {("llm.example.com", "Bearer dummy$key"), ("api.deepseek.com", "Bearer deepseek-dummy")}
    with Ledger(get_ledger_path()) as ledger:
        assert wait_until(lambda: ledger.get_total().calls == len(network.received))
    assert get_keys_path().stat().st_mode & 0o077 == 0
    connect_gateway("--undo")
    assert not get_keys_path().exists()


def test_nous_portal_login_is_served_with_a_key_command_and_keeps_its_tags(
    hermes, connect_gateway, network, monkeypatch, home, tmp_path
):
    hermes_home = use_provider(monkeypatch, home, {"provider": "nous", "default": "z-ai/glm-5.3-flash"}, {})
    claims = json.dumps({"scope": "inference:invoke", "exp": 4_000_000_000}).encode()
    token = f"dummy.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.dummy"
    login = {"access_token": token, "refresh_token": "dummy", "scope": "inference:invoke"}
    (hermes_home / "auth.json").write_text(json.dumps({"version": 1, "providers": {"nous": login}}))
    upstream = {"base_url": "https://inference-api.nousresearch.com/v1", "api_key_command": ["echo", token]}
    with paths.get_config_path().open("a") as file:
        yaml.safe_dump({"upstreams": {"nous": upstream | {"allow_unlisted_models": True}}}, file)

    connect_gateway("--daily-usd", "2", "--price", "1,2")

    assert "Done." in run_chat(hermes, tmp_path)
    assert "product=hermes-agent" in network.received[0].body["tags"]
    with Ledger(get_ledger_path()) as ledger:
        assert wait_until(lambda: ledger.get_total().usd > 0)


def test_messaging_platform_shows_the_refusal_at_a_cap(
    hermes, connect_gateway, serve_model, monkeypatch, home
):
    config = {"plugins": {"enabled": ["testchat"]}, "platforms": {"testchat": {"enabled": True}}}
    hermes_home = use_hermes_outside_home(monkeypatch, home, serve_model(reply_in_order()).url, config)
    write_atomic(hermes_home / "plugins/testchat/plugin.yaml", "name: testchat\nkind: platform\n")
    (ROOT / "tests/support/chat_platform.py").copy(hermes_home / "plugins/testchat/__init__.py")
    connect_gateway("--daily-usd", "0", "--price", "1,2")
    reader, writer = os.pipe()
    variables = {**os.environ, "TESTCHAT_USERS": "ann", "TESTCHAT_RESPONSES": str(writer)}
    options = {"cwd": home, "env": variables, "stdin": subprocess.PIPE, "text": True, "pass_fds": [writer]}

    with (
        processes.start_process([hermes, "gateway", "run"], **options) as process,
        os.fdopen(reader) as replies,
    ):
        os.close(writer)
        print(json.dumps(["ann", "Hello"]), file=process.stdin, flush=True)
        messages = json.loads(replies.readline())

    assert all(part in messages[-1] for part in ("daily cap", "resets at midnight", "--daily-usd"))


def test_start_failure_is_one_message_and_the_other_listener_gets_no_conversation(
    hermes, connect_gateway, serve_model, monkeypatch, home, tmp_path
):
    provider, other_listener = serve_model(reply_in_order()), serve_model(reply_in_order())
    hermes_home = use_hermes_outside_home(monkeypatch, home, provider.url)
    paths.get_config_path().write_text(f"gateway: {{port: {other_listener.server_port}}}")
    assert "is free, so no cap applies" in connect_gateway("--daily-usd", "2")

    output = run_chat(hermes, tmp_path)

    assert "gateway did not start" in output and f"port {other_listener.server_port}" in output
    assert "Retrying" not in (hermes_home / "logs/agent.log").read_text()
    assert (provider.received, other_listener.received) == ([], [])


@pytest.mark.parametrize(
    ("model", "variables", "message"),
    [
        ({"provider": "openai-codex", "default": "gpt-5.6"}, {}, "'openai-codex' .* only Hermes can refresh"),
        (
            {"provider": "anthropic", "default": "claude-sonnet-4-6"},
            {"ANTHROPIC_TOKEN": "sk-ant-oat01-dummy"},
            "'anthropic' .*superpowers connect claude",
        ),
        ({"provider": "deepseek", "default": "deepseek-chat"}, {}, "cannot call its provider 'deepseek'"),
        ({"provider": "xai", "default": "grok-4"}, {"XAI_API_KEY": "dummy-key"}, "web_search .* disable web"),
    ],
    ids=["login", "subscription-token", "no-key", "provider-tool"],
)
def test_unsupported_provider_is_refused_with_nothing_changed(
    connect_gateway, monkeypatch, home, model, variables, message
):
    hermes_home = use_provider(monkeypatch, home, model, variables)
    original_files = read_files(hermes_home, paths.get_config_path().parent)

    with pytest.raises(UserError, match=message):
        connect_gateway("--daily-usd", "2", "--price", "1,2")

    assert read_files(hermes_home, paths.get_config_path().parent) == original_files


@pytest.mark.parametrize(
    ("arguments", "config", "variables", "message"),
    [
        (["--daily-usd", "-1"], {}, {}, "--daily-usd takes amounts"),
        (["--monthly-usd", "nan"], {}, {}, "--monthly-usd takes amounts"),
        (["--price", "1"], {}, {}, "--price takes INPUT,OUTPUT"),
        ([], {"plugins": {"isolation": "host"}}, {}, "plugins.isolation"),
        ([], {}, {"HERMES_SAFE_MODE": "1"}, "HERMES_SAFE_MODE"),
    ],
)
def test_invalid_option_or_setting_is_named(
    connect_gateway, monkeypatch, home, arguments, config, variables, message
):
    use_provider(monkeypatch, home, {"provider": "openrouter"}, variables, **config)
    with pytest.raises(UserError, match=message):
        connect_gateway(*arguments)


def test_change_that_hermes_cannot_use_is_rejected_by_the_verification(
    connect_gateway, serve_model, monkeypatch, home
):
    provider = serve_model(reply_in_order())
    hermes_home = use_hermes_outside_home(monkeypatch, home, provider.url)
    write_gateway_config(provider.url, models={"small": {"upstream": "main", "context_length": 8000}})
    original_files = read_files(hermes_home)

    with pytest.raises(UserError, match=r"Hermes would fail .*context"):
        connect_gateway()

    assert read_files(hermes_home) == original_files
