import os
import shutil
from pathlib import Path

import pytest

from hermes_superpowers.claude_code import discovery
from support.delegation import build_claude_entry, list_processes_in, write_config
from support.scripts import reply_in_order
from support.tools import wait_until

SYSTEM_PATH = os.environ["PATH"]
BASIC_PROGRAMS = (
    "git",
    "tmux",
    "node",
    "sh",
    "bash",
    "sleep",
    "touch",
    "echo",
    "ls",
    "cat",
    "uname",
    "dirname",
)


@pytest.fixture(autouse=True)
def isolate_path(home, tmp_path_factory, monkeypatch):
    """No test can find an agent that is installed on the machine."""
    directory = tmp_path_factory.mktemp("bin")
    for name in BASIC_PROGRAMS:
        if program := shutil.which(name):
            (directory / name).symlink_to(Path(program).resolve())
    monkeypatch.setenv("PATH", str(directory))
    home_directories = [path for path in discovery._INSTALL_DIRECTORIES if path.startswith("~")]
    monkeypatch.setattr(discovery, "_INSTALL_DIRECTORIES", home_directories)


@pytest.fixture
def add_to_path():
    """`add_to_path(name, package)` lets agents find the system's program `name`, or skips the test."""

    def link_program(name, package):
        program = shutil.which(name, path=SYSTEM_PATH) or pytest.skip(f"{name} is missing: install {package}")
        Path(os.environ["PATH"], name).symlink_to(program)

    return link_program


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The workspace and working directory. A test that uses it must leave no process there."""
    directory = tmp_path.resolve() / "my project"
    directory.mkdir()
    monkeypatch.chdir(directory)
    yield directory
    wait_until(lambda: not list_processes_in(directory))


@pytest.fixture
def start_model(workspace, serve_model):
    """`start_model(*replies)` starts a scripted model, and configures Claude Code to use it."""

    def start_server(*replies, script=None, delegation=None, **settings):
        server = serve_model(script or reply_in_order(*replies))
        write_config(delegation, claude=build_claude_entry(server, **settings))
        return server

    return start_server
