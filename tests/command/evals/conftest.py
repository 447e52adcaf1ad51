import tempfile
from pathlib import Path

import pytest

from support.lab import run_single_trial, write_scenario


@pytest.fixture
def run_script(tmp_path, hermes):
    """`run_script(script, **fields)` runs one scripted trial, and returns its verdict and evidence."""

    def run_trial(script, arm="none", settings=(), **fields):
        return run_single_trial(
            write_scenario(tmp_path, scripts={"only": script}, **fields), hermes, arm, settings
        )

    return run_trial


@pytest.fixture
def sandbox_directory(monkeypatch):
    """The parent directory of local sandboxes. Its path is short, because it contains tmux's socket."""
    with tempfile.TemporaryDirectory() as directory:
        monkeypatch.setenv("TMPDIR", directory)
        yield Path(directory).resolve()
