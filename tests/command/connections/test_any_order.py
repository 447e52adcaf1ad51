"""Any order of `connect`, `tune`, edits by the user and `--undo` leaves Hermes working and capped.

The two steps that start a program are replaced: Hermes's route is computed for the custom endpoints that
these configs use, and Claude Code's models are given. The other tests run both programs.
"""

import json
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import yaml
from dotenv import dotenv_values
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hermes_superpowers.connections import claude
from hermes_superpowers.connections.gateway import build_gateway_change
from hermes_superpowers.connections.gateway_options import GatewayOptions
from hermes_superpowers.connections.hermes_probe import HermesRoute, ProbedRequest
from hermes_superpowers.connections.routing import SAVED_PROVIDER, is_request_served
from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.backends.claude.account import ClaudeAccount, ClaudeModel
from hermes_superpowers.gateway.claude_config import ClaudeUpstream
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.hermes.config.change_plan import (
    Change,
    get_record_path,
    plan_change,
    plan_undo,
)
from hermes_superpowers.hermes.config.edits import apply_settings
from hermes_superpowers.hermes.config.yaml_text import read_config, rewrite_config
from hermes_superpowers.hermes.env_file import read_env_file

HERMES_CONFIG = """\
model:
  provider: custom  # mine
  default: first
  base_url: https://one.example/v1
  api_key: key-one
fallback_providers:
  - {provider: custom, model: spare, base_url: 'https://spare.example/v1'}
"""
ALLOW_LIST = """\
upstreams:
  main: {base_url: 'https://listed.example/v1'}
models:
  cheap: {upstream: main, id: lab/cheap, price: {input: 1, output: 1}}
"""
USER_EDITS = {
    "edit provider": {
        "model.provider": "custom",
        "model.default": "second",
        "model.base_url": "https://two.example/v1",
        "model.api_key": "key-two",
    },
    "edit address": {"model.provider": "custom", "model.base_url": "https://three.example/v1"},
    "edit context length": {"model.context_length": 90_000},
    "edit other key": {"display.compact": True},
}
CHANGE_NAMES = ("gateway", "claude", "tune")
OPERATIONS = [*CHANGE_NAMES, "gateway --model", *(f"undo {name}" for name in CHANGE_NAMES), *USER_EDITS]
TOKEN_REFERENCE = "${SUPERPOWERS_GATEWAY_TOKEN}"
SONNET = ClaudeModel("sonnet", "claude-sonnet-5-6", "", usage_credits=False)
ACCOUNT = ClaudeAccount("API key", is_subscription=False, models=(SONNET,))


def resolve_route(config):
    model = config["model"]
    endpoint = config["providers"][SAVED_PROVIDER] if model["provider"] == SAVED_PROVIDER else model
    url, key = f"{endpoint['base_url']}/chat/completions", endpoint.get("api_key", "")
    request = ProbedRequest(url=url, model=model["default"], key_header="authorization", key=key)
    return HermesRoute(model=model["default"], request=request)


def build_change(operation, home, has_allow_list):
    if operation == "tune":
        return Change("tune", {"model.context_length": 64_000, "tool_output.max_bytes": 16_000})
    if operation == "claude":
        installation = claude.ClaudeInstallation("claude", ClaudeUpstream(), ACCOUNT, {"sonnet": SONNET})
        with patch.object(claude, "_query_claude", return_value=(ACCOUNT, 1_000_000)):
            return claude.build_claude_change(installation, home, None)
    model = "cheap" if has_allow_list and operation == "gateway --model" else None
    return build_gateway_change(home, GatewayOptions.parse(model, "1,1", daily_usd="2"), resolve_route)


def get_credential(home):
    model = read_config(home)["model"]
    return model.get("base_url"), model.get("api_key")


def read_redirect_settings(home):
    return json.loads((home / "plugins/model-providers/superpowers-gateway/settings.json").read_text())


def assert_call_is_served(home):
    gateway, request = load_config(GatewayConfig), resolve_route(read_config(home)).request
    if request.url.startswith(daemon.get_address().url):
        assert gateway.models[request.model].upstream in gateway.upstreams
    else:
        redirect = read_redirect_settings(home)
        assert is_request_served(gateway, redirect["upstreams"].get(request.url), request)


def run_operations(home, operations, has_allow_list):
    original_files = {
        home / "config.yaml": HERMES_CONFIG,
        paths.get_config_path(): ALLOW_LIST * has_allow_list,
    }
    for path, text in original_files.items():
        write_atomic(path, text)
    known_credentials = {get_credential(home), (daemon.get_address().url, TOKEN_REFERENCE)}
    active_connections, is_capped = set(), False
    for operation in [*operations, *(f"undo {name}" for name in CHANGE_NAMES)]:
        name = operation.removeprefix("undo ").removesuffix(" --model")
        if operation in USER_EDITS:
            path, config = home / "config.yaml", apply_settings(read_config(home), USER_EDITS[operation])
            path.write_text(rewrite_config(path.read_text(), config, path, {}))
            known_credentials.add(get_credential(home))
            if "model.base_url" in USER_EDITS[operation]:
                active_connections.clear()  # the user has selected another provider
        elif operation.startswith("undo"):
            plan_undo(name, home).apply()
            active_connections.discard(name)
        else:
            plan_change(build_change(operation, home, has_allow_list), home).apply()
            active_connections |= {name} - {"tune"}

        config = read_config(home)
        url, key = get_credential(home)
        assert key is None or (url, key) in known_credentials
        assert resolve_route(config).request.model
        if config["model"]["provider"] == "superpowers-claude":
            assert (home / "plugins/model-providers/superpowers-claude/__init__.py").exists()
            assert read_env_file(home)[daemon.TOKEN_VARIABLE] == daemon.load_token()
        if active_connections:
            assert_call_is_served(home)
            assert "fallback_providers" not in config
        is_connected = any(get_record_path(name, home).exists() for name in ("gateway", "claude"))
        is_capped = is_connected and (is_capped or operation.startswith("gateway"))
        assert load_config(GatewayConfig).caps.daily_usd == (2 if is_capped else None)

    assert "superpowers" not in json.dumps(read_config(home)).lower()
    assert "# mine" in (home / "config.yaml").read_text()
    assert read_config(home)["fallback_providers"] == yaml.safe_load(HERMES_CONFIG)["fallback_providers"]
    assert not (home / "plugins").exists() and not (home / ".env").exists()
    if USER_EDITS.keys().isdisjoint(operations):
        assert {path: path.read_text() if path.exists() else "" for path in original_files} == original_files


@settings(max_examples=50)
@given(st.lists(st.sampled_from(OPERATIONS), max_size=7), st.booleans())
@example(["gateway", "claude", "undo gateway"], True)
@example(["gateway", "claude", "undo claude"], False)
@example(["claude", "gateway", "undo claude"], True)
@example(["claude", "gateway", "undo claude"], False)
@example(["claude", "gateway --model", "undo gateway"], True)
@example(["claude", "tune", "edit address", "undo claude"], False)
def test_any_order_of_changes_leaves_a_working_capped_config(operations, has_allow_list):
    with tempfile.TemporaryDirectory() as directory:
        variables = {"HOME": directory, "SUPERPOWERS_HOME": f"{directory}/superpowers"}
        with patch.dict(os.environ, variables), patch("os.fsync"):
            run_operations(Path(directory, ".hermes"), operations, has_allow_list)


def test_each_profile_keeps_its_own_key_and_the_cap_outlasts_the_first_undo(home):
    homes = {home / ".hermes": "key-one", home / ".hermes/profiles/work": "key-work"}
    for (hermes_home, key), cap in zip(homes.items(), ["2", None], strict=True):
        write_atomic(hermes_home / "config.yaml", HERMES_CONFIG.replace("key-one", key))
        options = GatewayOptions.parse(None, "1,1", daily_usd=cap)
        plan_change(build_gateway_change(hermes_home, options, resolve_route), hermes_home).apply()

    for hermes_home, key in homes.items():
        gateway = load_config(GatewayConfig)
        (name,) = read_redirect_settings(hermes_home)["upstreams"].values()
        upstream = gateway.upstreams[name]
        assert (dotenv_values(upstream.env_file)[upstream.api_key_env], gateway.caps.daily_usd) == (key, 2)
        plan_undo("gateway", hermes_home).apply()
    assert not paths.get_config_path().exists()
