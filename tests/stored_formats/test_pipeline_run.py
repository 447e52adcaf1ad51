"""A pipeline run of version 1 that was postponed at its second gate, and the profile that it used."""

import json
import shutil
from pathlib import Path

import pytest

from hermes_superpowers.core import paths
from hermes_superpowers.core.files import write_atomic
from support.control import invoke_cli, invoke_cli_json, use_hermes, write_gateway_config

FIXTURES = Path(__file__).with_name("v1")
UNUSED_URL = "http://127.0.0.1:1/v1"


@pytest.fixture
def pipeline_file(home, monkeypatch):
    use_hermes(monkeypatch, home, UNUSED_URL)
    write_gateway_config(UNUSED_URL)
    state = FIXTURES / "pipeline_run/state"
    for path in filter(Path.is_file, state.rglob("*")):
        text = path.read_text().replace("/home/user", str(home))
        write_atomic(paths.get_state_directory() / "pipelines" / path.relative_to(state), text)
    write_atomic(home / "project/nightly.yaml", (FIXTURES / "pipeline_run/nightly.yaml").read_text())
    return home / "project/nightly.yaml"


def test_every_field_is_loaded(pipeline_file):
    directory = paths.get_state_directory() / "pipelines/nightly"
    stored = json.loads((directory / "latest.json").read_text())
    added_fields = {"folder": str(directory / stored["id"]), "state_name": "nightly"}
    assert invoke_cli_json("pipeline", "status", pipeline_file) == [stored | added_fields]


def test_run_resumes_at_its_gate_after_another_file_used_its_name(pipeline_file, home, hermes):
    [stored] = invoke_cli_json("pipeline", "status")
    write_atomic(home / "other/nightly.yaml", "steps: [{name: a, gate: 'true'}]")
    assert invoke_cli("pipeline", "run", home / "other/nightly.yaml", "--hermes", hermes).exit_code == 0
    pipeline_file.with_name("ready").touch()

    run = invoke_cli_json("pipeline", "run", pipeline_file, "--hermes", hermes)

    assert (run["status"], run["id"], run["total_usd"]) == ("passed", stored["id"], stored["total_usd"])
    assert pipeline_file.with_name("log").read_text() == "publish\n"


def test_profile_is_reused_without_writing_through_its_links(pipeline_file, home, hermes):
    base_home, profile = home / ".hermes", home / ".hermes/profiles/pipeline-nightly"
    shutil.copytree(FIXTURES / "pipeline_profile", profile)
    write_atomic(base_home / ".env", "HERMES_SAFE_MODE=1\n")
    (base_home / "plugins/model-providers/custom").mkdir(parents=True)
    for name in (".env", "plugins/model-providers"):  # the release linked both
        (profile / name).symlink_to(base_home / name)

    assert invoke_cli("pipeline", "run", pipeline_file, "--hermes", hermes).exit_code == 75

    assert (base_home / ".env").read_text() == "HERMES_SAFE_MODE=1\n" != (profile / ".env").read_text()
    assert [path.name for path in base_home.glob("plugins/model-providers/*")] == ["custom"]
    assert (profile / "plugins/model-providers/custom").is_dir()
