"""Change records, a backup and the Claude provider from `tune`, `connect gateway` and `connect claude`."""

import json
import os
import shutil
import socket
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import pytest
import yaml

from hermes_superpowers.connections.gateway import build_gateway_change
from hermes_superpowers.connections.gateway_options import GatewayOptions
from hermes_superpowers.connections.hermes_probe import probe_route, verify_plan
from hermes_superpowers.connections.routing import is_connected
from hermes_superpowers.core import paths
from hermes_superpowers.core.locks import lock_file
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.client import fetch_budget
from hermes_superpowers.hermes.config.change_plan import get_record_path, plan_change, plan_undo
from hermes_superpowers.hermes.config.change_records import load_change_records
from hermes_superpowers.hermes.config.yaml_text import read_config

FIXTURE = Path(__file__).parent / "v1/change_records"
CHANGE_NAMES = ("tune", "gateway", "claude")


@pytest.fixture
def hermes_home(home):
    directory = shutil.copytree(FIXTURE / "hermes", home / ".hermes")
    shutil.copytree(FIXTURE / "superpowers", home / "superpowers")
    (directory / "env.txt").rename(directory / ".env")
    for index, name in enumerate(CHANGE_NAMES):  # these records are ordered by their modification times
        os.utime(get_record_path(name, directory), (1000 + index,) * 2)
    return directory


def test_every_stored_key_is_loaded(hermes_home):
    records = load_change_records([hermes_home])
    assert tuple(path.stem for path in records) == CHANGE_NAMES
    for path, record in records.items():
        loaded = record.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude={"applied_at"})
        assert loaded == json.loads(path.read_text())


@pytest.mark.parametrize("order", list(permutations(CHANGE_NAMES)), ids="-".join)
def test_undo_in_any_order_restores_the_backup(hermes_home, order):
    (backup_path,) = hermes_home.glob("backups/superpowers/*-tune/config.yaml")
    for index, name in enumerate(order, 1):
        plan_undo(name, hermes_home).apply()
        has_connection = bool({"gateway", "claude"} & set(order[index:]))
        assert is_connected(hermes_home) == has_connection
        assert ("SUPERPOWERS_GATEWAY_TOKEN" in (hermes_home / ".env").read_text()) == has_connection
        assert ("fallback_providers" in read_config(hermes_home)) != has_connection

    assert read_config(hermes_home) == yaml.safe_load(backup_path.read_text())
    assert (hermes_home / ".env").read_text() == "OPENROUTER_API_KEY=dummy\n"
    assert list(yaml.safe_load(paths.get_config_path().read_text())["models"]) == ["glm"]
    assert not (hermes_home / "plugins").exists()


def test_connecting_again_replaces_the_custom_provider(hermes_home, hermes):
    plan_undo("claude", hermes_home).apply()
    assert read_config(hermes_home)["model"]["provider"] == "custom"

    change = build_gateway_change(
        hermes_home, GatewayOptions(), lambda config: probe_route(hermes, hermes_home, config)
    )
    plan = plan_change(change, hermes_home)
    verify_plan(hermes, plan)
    plan.apply()

    expected = {"provider": "openrouter", "default": "z-ai/glm-5.3-flash", "context_length": 64_000}
    assert read_config(hermes_home)["model"] == expected
    assert is_connected(hermes_home)
    assert "SUPERPOWERS_GATEWAY_TOKEN" not in (hermes_home / ".env").read_text()


def test_start_command_of_the_installed_provider_starts_the_gateway(hermes_home, tmp_path):
    settings = json.loads(
        (hermes_home / "plugins/model-providers/superpowers-claude/settings.json").read_text()
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    _, *options, _, _ = settings["start"]

    with lock_file(tmp_path / "gateway.lock", shared=True):
        command = [sys.executable, *options, str(port), tmp_path / "gateway.lock"]
        subprocess.run(command, check=True, capture_output=True, timeout=120)
        assert fetch_budget(daemon.get_address()).remaining_usd == 2
        assert daemon.stop_gateway()
    assert not daemon.stop_gateway()
