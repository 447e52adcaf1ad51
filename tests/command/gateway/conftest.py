import threading
from contextlib import ExitStack

import pytest

from hermes_superpowers.gateway.accounting.ledger import Ledger, get_ledger_path
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread
from support.gateway import MockProvider, build_config


@pytest.fixture
def provider():
    with MockProvider() as server:
        yield server


@pytest.fixture
def ledger():
    with Ledger(get_ledger_path()) as connection:
        yield connection


@pytest.fixture
def resume_event():
    """An event that resumes a paused provider."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def start_gateway(provider):
    """Return a function that serves `build_config(provider, ...)` on the default ledger."""

    def serve(backends=(), **changes):
        config = GatewayConfig.model_validate(build_config(provider, **changes))
        return stack.enter_context(serve_in_thread(config, ledger=get_ledger_path(), backends=dict(backends)))

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def key_settings(monkeypatch):
    monkeypatch.setenv("KEY", " dummy/key\r\n")
    return {"api_key_env": "KEY"}
