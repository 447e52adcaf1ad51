import json
import plistlib
import re
import socket
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_superpowers.core import paths, processes, service_units
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.client import fetch_budget
from support.gateway import build_config, call_model, start_gateway_process, write_config
from support.tools import run_superpowers, wait_until


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_status_finds_server_and_no_key_or_prompt_is_stored(provider, monkeypatch):
    monkeypatch.setenv("KEY", "dummy")
    settings = {"caps": {"total_usd": 5}, "gateway": {"port": find_free_port()}}
    write_config(build_config(provider, upstream={"api_key_env": "KEY"}, **settings))
    with start_gateway_process() as (process, address):
        assert call_model(address).status == 200
        running = run_superpowers("gateway", "status", "--json")
        second = run_superpowers("gateway", "serve", "--port", re.search(r":(\d+)", address.url)[1])
        process.terminate()
        logged = "".join(process.communicate(timeout=90))
    stopped = run_superpowers("gateway", "status")

    report = json.loads(running.stdout)
    assert (running.returncode, report["url"], report["caps"][0]["remaining_usd"]) == (0, address.url, 4.999)
    assert (second.returncode, "Address already in use" in second.stderr) == (2, True)
    assert (stopped.returncode, "Not running" in stopped.stdout, "$0.001" in stopped.stdout) == (
        1,
        True,
        True,
    )
    stored = b"".join(path.read_bytes() for path in paths.get_state_directory().rglob("*") if path.is_file())
    assert not re.search(b"dummy|Hello", stored + logged.encode())
    assert address.token not in logged + running.stdout + stopped.stdout


def test_status_reports_invalid_edit_and_stop_ends_server(provider):
    write_config(build_config(provider, caps={"daily_usd": 5}))
    with start_gateway_process() as (process, address):
        valid = run_superpowers("gateway", "status")
        paths.get_config_path().write_text("caps: {daily: 1}")
        wait_until(lambda: fetch_budget(address).config_error)
        invalid = run_superpowers("gateway", "status")
        stopped = run_superpowers("gateway", "stop")
        assert (stopped.returncode, "Stopped" in stopped.stdout, process.wait(60)) == (0, True, 0)
    stopped_again = run_superpowers("gateway", "stop")

    assert re.search(r"Price table: genai-prices [\d.]+, .*\(\d+ days old\)", valid.stdout)
    assert (invalid.returncode, "The daily cap has $5.00 left" in invalid.stdout) == (0, True)
    assert re.search("previous one stays in effect.*did you mean 'daily_usd'", invalid.stdout, re.DOTALL)
    assert (stopped_again.returncode, "not running" in stopped_again.stdout) == (0, True)


def test_serving_empty_config_names_missing_keys():
    with pytest.raises(UserError, match="Add `upstreams` and `models`"), daemon.serve_default_gateway():
        pass


def test_configured_prices_do_not_load_price_table(provider):
    write_config(build_config(provider))
    code = (
        "import sys; from hermes_superpowers.gateway.daemon import serve_default_gateway as serving\n"
        "with serving(0): print('genai_prices' in sys.modules)"
    )
    assert processes.check_output([sys.executable, "-c", code], timeout=120).strip() == "False"


def test_other_server_on_port_is_not_identified_as_gateway(provider):
    write_config({"gateway": {"port": provider.server_port}})
    with pytest.raises(UserError, match="not a gateway with this token"):
        fetch_budget(daemon.get_address())


def test_token_is_generated_once_in_private_file_unless_provided(monkeypatch):
    with ThreadPoolExecutor(8) as pool:
        assert len({future.result() for future in [pool.submit(daemon.load_token) for _ in range(8)]}) == 1
    assert stat.S_IMODE(daemon.get_token_path().stat().st_mode) == 0o600

    daemon.get_token_path().write_text("\n")
    with pytest.raises(UserError, match="Delete"):
        daemon.load_token()
    monkeypatch.setenv("SUPERPOWERS_GATEWAY_TOKEN", "mine")
    assert daemon.load_token() == "mine"


def test_service_command_reads_keys_that_unit_does_not_contain(provider, home, monkeypatch):
    monkeypatch.setenv("SUPERPOWERS_HOME", str(home / 'a "b" $c'))
    monkeypatch.setenv("KEY", "dummy")
    write_config(build_config(provider, upstream={"api_key_env": "KEY"}, gateway={"port": find_free_port()}))
    completed = run_superpowers("gateway", "service", "--manager", "launchd")
    unit_content = (home / "Library/LaunchAgents/superpowers-gateway.plist").read_bytes()
    assert b"dummy" not in unit_content
    assert f"Set KEY in {service_units.get_keys_path()}" in completed.stderr

    service_units.get_keys_path().write_text("KEY=from-file\n")
    job = plistlib.loads(unit_content)
    with start_gateway_process(job["ProgramArguments"], env=job["EnvironmentVariables"]) as (_, address):
        call_model(address)
    assert provider.keys == ["Bearer from-file"]


def test_dry_run_writes_no_unit(home):
    completed = run_superpowers("gateway", "service", "--manager", "systemd", "--dry-run")

    assert '"gateway" "serve"\n' in completed.stdout
    assert "Restart=on-failure" in completed.stdout
    assert not (home / ".config").exists()
