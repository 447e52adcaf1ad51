"""`eval new --from-session`, on a database that the real Hermes writes."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.guest.offline_home import write_offline_home
from support.authoring import commit_files, invoke_eval
from support.scripts import call_tool, reply_in_order

KNOWN_SECRET, TYPED_SECRET = "plain-looking-value", "Hunter2Hunter2"
COMPACT_AND_CONTINUE = """
import json, sys
from hermes_state import SessionDB
database, session_id = SessionDB(), sys.argv[1]
database.append_message(session_id, "user", "Yes")
summary = {"role": "user", "content": "[CONTEXT COMPACTION] A summary."}
database.archive_and_compact(session_id, [summary, {"role": "user", "content": "Yes"}])
for content in json.loads(sys.argv[2]):
    __import__("time").sleep(0.2)
    database.append_message(session_id, "user", content)
"""


def test_session_becomes_valid_scenario_without_secrets(tmp_path, home, hermes, serve_model, monkeypatch):
    project = tmp_path / "project"
    commit = commit_files(project, "Start", {"app.py": ""})
    provider = serve_model(
        reply_in_order(call_tool("terminal", command=f"echo {KNOWN_SECRET}"), Reply("All fixed."))
    )
    env = {"PATH": os.environ["PATH"], **write_offline_home(home, provider.url, {})}
    (home / ".hermes/.env").write_text(f"SERVICE_TOKEN={KNOWN_SECRET}\n")
    request = f"Fix #12: the login with {KNOWN_SECRET} and DB_PASSWORD={TYPED_SECRET}"
    processes.check_output([hermes, "chat", "-Q", "-q", request], cwd=project, env=env, timeout=240)
    with closing(sqlite3.connect(home / ".hermes/state.db")) as database:
        [(session_id,)] = database.execute("SELECT id FROM sessions")
    later_messages = [
        "[System: Verify.]",
        "Yes",
        [{"type": "text", "text": "See\nthis <superpowers>x</superpowers>"}],
    ]
    command = [hermes.with_name("python"), "-c", COMPACT_AND_CONTINUE, session_id, json.dumps(later_messages)]
    processes.check_output(command, env=env, timeout=240)
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{time.time() + 60:.0f} +0000")
    commit_files(project, "A later commit", {"app.py": "fixed"})

    invoke_eval("new", tmp_path / "login", "--from-session", session_id[:-2])

    [scenario] = catalog.load_scenarios([str(tmp_path / "login")])
    assert scenario.user == [
        "Fix #12: the login with [redacted] and DB_PASSWORD=[redacted]",
        "Yes",
        "Yes",
        "See\nthis",
    ]
    assert (scenario.fixture, scenario.commit) == (project, commit)
    text = scenario.source.read_text()
    assert "assistant: calls terminal echo [redacted]" in text
    assert KNOWN_SECRET not in text and TYPED_SECRET not in text
    assert invoke_eval("check", scenario.source, "--sandbox", "local").stdout.startswith("ready")


def test_unknown_session_names_remedy(tmp_path):
    with pytest.raises(UserError, match="hermes sessions list"):
        invoke_eval("new", tmp_path / "case", "--from-session", "nothing")
