import pytest

from support.plugin_harness import PluginHarness


def pytest_ignore_collect(collection_path, config):
    """The pinned Hermes has no install scanner."""
    return True if collection_path.name == "test_scanner.py" and not config.getoption("hermes") else None


@pytest.fixture
def format_skill_command(pytestconfig):
    """Outside its REPL, a Hermes with a daemon rejects plugins' skill commands unless they are bracketed."""
    return ("[/superpowers:{}]" if pytestconfig.getoption("hermes") else "/superpowers:{}").format


@pytest.fixture
def harness(hermes, home):
    with PluginHarness(hermes, home) as harness:
        yield harness


@pytest.fixture(scope="session")
def agent_process(hermes, tmp_path_factory):
    with (
        PluginHarness(hermes, tmp_path_factory.mktemp("shared")) as harness,
        harness.start_agent_process() as start_session,
    ):
        yield harness, start_session


@pytest.fixture
def shared_harness(agent_process):
    """The harness of the Hermes process behind `start_session`, reset to the default settings."""
    harness, _ = agent_process
    harness.configure()
    harness.subagent_replies.clear()
    harness.pop_prompts()
    return harness


@pytest.fixture
def start_session(agent_process, shared_harness):
    """`start_session(**options)` starts an AgentSession in a new project."""
    return agent_process[1]
