"""Real Hermes as the gateway's client."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from datetime import date, timedelta

import pytest

from hermes_superpowers.core import processes
from hermes_superpowers.gateway.server import handler
from hermes_superpowers.guest.offline_home import write_offline_home
from support.gateway import USAGE, build_response
from support.tools import ROOT

API_MODES = {"chat": "chat_completions", "messages": "anthropic_messages", "responses": "codex_responses"}
REFUSAL_PARTS = (
    "daily cap",
    str(date.today() + timedelta(days=1)),
    "superpowers connect gateway --daily-usd 1",
)


def configure_hermes(home, address, api, **config):
    """Point Hermes at `address` on `api`, and return its environment.

    Under pytest, current Hermes requires a HERMES_HOME other than `~/.hermes`.
    """
    provider = {
        "name": "capped",
        "base_url": address.url,
        "api_key": address.token,
        "api_mode": API_MODES[api],
    }
    config |= {
        "model": {"provider": "custom:capped", "default": "m", "api_key": address.token},
        "custom_providers": [provider],
    }
    return {
        **write_offline_home(home / "isolated", address.url, config),
        "HOME": str(home),
        "PATH": os.defpath,
    }


@pytest.fixture
def run_hermes(hermes, home, tmp_path):
    def run(address, api="chat"):
        command = [hermes, "chat", "-Q", "-q", "Hello"]
        return processes.run_process(
            command, cwd=tmp_path, env=configure_hermes(home, address, api), timeout=240
        )

    return run


def test_hermes_and_ledger_record_same_cost(run_hermes, start_gateway, provider, ledger, home):
    details = {"prompt_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 200}}
    provider.script = lambda body: build_response(body, USAGE | details)
    price = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
    completed = run_hermes(start_gateway(model={"price": price}, caps={"daily_usd": 5}).for_bucket("run"))

    assert "Hi" in completed.stdout
    assert [body["max_tokens"] for body in provider.received] == [1000]
    with closing(sqlite3.connect(home / "isolated/.hermes/state.db")) as connection:
        (hermes_usd,) = connection.execute("SELECT estimated_cost_usd FROM sessions").fetchone()
    assert hermes_usd == pytest.approx(0.00276) == float(ledger.get_spent_usd(bucket="run"))


@pytest.mark.parametrize("api", API_MODES)
def test_hermes_shows_refusal_and_does_not_retry(run_hermes, start_gateway, provider, monkeypatch, api):
    def count_request(*arguments, parse_request=handler.parse_request, **labels):
        requests.append(parse_request(*arguments, **labels))
        return requests[-1]

    requests = []
    monkeypatch.setattr(handler, "parse_request", count_request)
    completed = run_hermes(start_gateway(upstream={"api": api}, caps={"daily_usd": 0.001}), api)

    assert completed.returncode == 1
    assert [part for part in REFUSAL_PARTS if part not in completed.stdout + completed.stderr] == []
    assert (len(requests), provider.received) == (1, [])


def test_messaging_platform_shows_refusal(hermes, home, start_gateway):
    platform_directory = home / "isolated/.hermes/plugins/testchat"
    platform_directory.mkdir(parents=True)
    (platform_directory / "plugin.yaml").write_text("name: testchat\nkind: platform\n")
    (ROOT / "tests/support/chat_platform.py").copy(platform_directory / "__init__.py")
    config = {"plugins": {"enabled": ["testchat"]}, "platforms": {"testchat": {"enabled": True}}}
    env = configure_hermes(home, start_gateway(caps={"daily_usd": 0.001}), "chat", **config)
    reader, writer = os.pipe()
    env.update(TESTCHAT_USERS="ann", TESTCHAT_RESPONSES=str(writer))
    options = {"cwd": home, "env": env, "stdin": subprocess.PIPE, "text": True, "pass_fds": [writer]}
    with (
        processes.start_process([hermes, "gateway", "run"], **options) as process,
        os.fdopen(reader) as replies,
    ):
        os.close(writer)
        print(json.dumps(["ann", "Hello"]), file=process.stdin, flush=True)
        messages = json.loads(replies.readline())

    assert [part for part in REFUSAL_PARTS if part not in messages[-1]] == []
    assert not any("provider failed" in message for message in messages)
