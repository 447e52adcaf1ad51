import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from support.model_server import ModelServer
from support.tools import find_tool

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--hermes",
        type=lambda text: Path(text).absolute(),
        help="the `hermes` program of a private install to test, in place of the pinned release",
    )


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the real home or any variable that an agent program would act on."""
    directory = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name not in ("PATH", "LANG", "TMPDIR", "CI", "DOCKER_HOST") and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(directory))
    monkeypatch.setenv("SUPERPOWERS_HOME", str(directory / "superpowers"))
    return directory


@pytest.fixture(scope="session")
def hermes(pytestconfig):
    """The real `hermes` program: the one given with `--hermes`, or else the pinned private install."""
    return pytestconfig.getoption("hermes") or find_tool("hermes/bin/hermes")


@pytest.fixture
def serve_model():
    """`serve_model(script)` starts a scripted model on loopback for the length of the test."""
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(ModelServer(script))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skipped test is a failure in CI: {report.longrepr}"
    return report
