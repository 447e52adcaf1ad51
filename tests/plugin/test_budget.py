"""The plugin's use of the Superpowers gateway."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from support.fake_hermes import FakeConversation, create_fake_hermes  # noqa: F401
from support.skill_files import create_file

# isort: split
from superpowers_plugin import budget

URL = "http://localhost:1/v1"
CONNECTED_MODEL = {"superpowers_gateway": URL, "base_url": URL, "api_key": "token"}


@pytest.mark.parametrize(
    ("model", "action", "is_checked"),
    [
        ("glm", "spawn", False),
        ({"base_url": URL}, "spawn", False),
        ({**CONNECTED_MODEL, "base_url": "moved"}, "spawn", False),
        (CONNECTED_MODEL, "stop", False),
        (CONNECTED_MODEL, "spawn", True),
    ],
)
def test_budget_is_checked_only_when_connected_and_spawning(
    fake_hermes, monkeypatch, model, action, is_checked
):
    monkeypatch.setattr(budget, "fetch_budget", lambda *_: budget.BudgetStatus(is_low=True))
    fake_hermes.config["model"] = model

    result = FakeConversation(fake_hermes.start()).call_tool("delegate_task", {"goal": "x", "action": action})

    assert ("nearly gone" in result.get("error", "")) == is_checked


def get_extra_headers(fake_hermes, base_url):
    call = {"request": {"messages": []}, "session_id": "one", "base_url": base_url}
    return fake_hermes.run_middleware("llm_execution", lambda sent: sent, **call).get("extra_headers")


def test_session_header_is_sent_only_to_gateway(fake_hermes):
    fake_hermes.start().config["model"] = CONNECTED_MODEL

    assert get_extra_headers(fake_hermes, f"{URL}/") == {"X-Superpowers-Session": "one"}
    assert get_extra_headers(fake_hermes, "http://localhost:2/v1") is None


def test_session_header_is_sent_when_calls_are_redirected(fake_hermes):
    create_file(fake_hermes.home / budget.REDIRECT_SETTINGS_PATH, json.dumps({"url": URL, "token": "token"}))

    assert get_extra_headers(fake_hermes.start(), "http://localhost:2/v1") == {"X-Superpowers-Session": "one"}


def test_response_does_not_wait_for_budget_request(fake_hermes, monkeypatch):
    requested, released = Event(), Event()

    def fetch_budget(*_):
        requested.set()
        released.wait(60)
        return budget.BudgetStatus()

    monkeypatch.setattr(budget, "fetch_budget", fetch_budget)
    fake_hermes.start().config["model"] = CONNECTED_MODEL
    call = {"request": {"messages": []}, "session_id": "one", "platform": "cli", "base_url": URL}

    with ThreadPoolExecutor() as pool:
        response = pool.submit(fake_hermes.run_middleware, "llm_execution", lambda _: "A reply", **call)
        assert response.result(30) == "A reply"

    assert requested.wait(30)
    released.set()
