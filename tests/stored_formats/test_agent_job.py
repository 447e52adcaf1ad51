"""Jobs and sessions of version 1: one that Claude Code completed, and an ACP agent's with a denial."""

import json
import shutil
from pathlib import Path

import pytest

from hermes_superpowers.core import paths
from hermes_superpowers.core.files import write_atomic
from support.control import invoke_cli, invoke_cli_json
from support.delegation import build_scripted_entry, encode_steps, run_job, write_config

FIXTURES = Path(__file__).with_name("v1")


@pytest.fixture(autouse=True)
def stored_records(home):
    directory = paths.get_state_directory() / "agents"
    shutil.copytree(FIXTURES / "job", directory / "jobs", copy_function=shutil.copy)
    for path in FIXTURES.glob("agent_session/*"):
        write_atomic(directory / "sessions" / path.name, path.read_text().replace("/home/user", str(home)))
    (directory / "pruned").touch()


def test_every_job_field_is_loaded():
    stored_jobs = [json.loads(path.read_text()) for path in FIXTURES.glob("job/*/job.json")]
    assert sorted(job["status"] for job in stored_jobs) == ["completed", "denied"]
    for stored in stored_jobs:
        loaded = invoke_cli_json("agents", "jobs", stored["job_id"])
        assert Path(loaded.pop("log")).read_text() and loaded == stored
        assert invoke_cli("agents", "jobs", stored["job_id"]).stdout == stored["answer"] + "\n"


def test_session_continues_with_its_stored_state(home):
    (home / "project").mkdir()
    write_config(mine=build_scripted_entry(asks_first=False, modes={"read": "safe"}))
    sessions = {session["provider"]: session for session in invoke_cli_json("agents", "sessions")}
    assert (sessions["claude"]["model"], sessions["claude"]["title"]) == ("haiku", "Say done")
    stored = json.loads((FIXTURES / f"agent_session/{sessions['mine']['session_id']}.json").read_text())

    job = run_job(encode_steps(["report_state"]), session_id=stored["session_id"])

    state = json.loads(job.answer)
    assert (state["id"], state["mode"], job.access) == (stored["native_id"], "safe", "edit")
