"""The repository under the install scanner and `plugins validate` of the Hermes given with `--hermes`.

Hermes 0.19.0 has neither, so conftest.py collects this file only with that option.
"""

import json
import shutil

import pytest

from hermes_superpowers.core import processes
from support.plugin import ROOT
from support.plugin_harness import TIMEOUT_SECONDS
from support.repository import run_git
from support.skill_files import create_file

SCAN_SCRIPT = """import json, pathlib, sys
from tools.plugin_guard import scan_plugin
findings = scan_plugin(pathlib.Path(sys.argv[1])).findings
severe = [finding for finding in findings if finding.severity in ("high", "critical")]
print(json.dumps([f"{finding.file}:{finding.line} {finding.pattern_id}" for finding in severe]))
"""


@pytest.fixture
def checkout(tmp_path):
    """A copy of the tracked files, as `hermes plugins install` would clone them."""
    for name in filter(None, run_git(ROOT, "ls-files", "-z").split("\0")):
        (tmp_path / "superpowers" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "superpowers" / name)
    return tmp_path / "superpowers"


def test_scanner_flags_only_planted_file(harness, checkout):
    create_file(checkout / "planted.exe", "")
    command = [harness.hermes.with_name("python"), "-P", "-c", SCAN_SCRIPT, checkout]

    output = processes.check_output(command, env=harness.env, cwd=harness.home, timeout=TIMEOUT_SECONDS)

    assert [finding for finding in json.loads(output) if "planted.exe" not in finding] == []
    assert "planted.exe" in output


def test_validate_has_no_warning(harness, checkout):
    completed = harness.run("plugins", "validate", checkout, "--json")

    assert completed.returncode == 0, completed.stdout + completed.stderr
    assert json.loads(completed.stdout)["warnings"] == []
