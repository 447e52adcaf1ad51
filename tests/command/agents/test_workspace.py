import pytest

from hermes_superpowers.agents.workspace import WorkspaceSnapshot, initialize_project
from support.delegation import build_scripted_entry, encode_steps, run_job, write_config
from support.repository import run_git


@pytest.mark.parametrize("kind", ["no repository", "repository", "commits", "first commit", "subdirectory"])
def test_snapshot_finds_only_files_changed_after_capture(workspace, kind):
    for name in ("same", "edited", "deleted", "dirty", "dirty and edited"):
        (workspace / name).write_text("old")
    if kind != "no repository":
        run_git(workspace.parent if kind == "subdirectory" else workspace, "init")
    if kind not in ("no repository", "first commit"):
        run_git(workspace, "add", ".")
        run_git(workspace, "commit", "-m", "Start")
    for name in ("dirty", "dirty and edited"):
        (workspace / name).write_text("the user's")
    before = WorkspaceSnapshot.capture(workspace)

    (workspace / "new").mkdir()
    for name in ("edited", "dirty and edited", "new/é 1", "../elsewhere"):
        (workspace / name).write_text("the agent's own")
    (workspace / "deleted").unlink()
    if "commit" in kind:
        run_git(workspace, "add", ".")
        run_git(workspace, "commit", "-m", "Work")
    assert before.find_changed_files() == {
        workspace / name for name in ("edited", "dirty and edited", "new/é 1", "deleted")
    }


def test_initialize_project_keeps_existing_files(workspace):
    run_git(workspace, "init")
    (workspace / "sub").mkdir()
    (workspace / "sub/AGENTS.md").write_text("Mine")
    initialize_project(workspace / "sub", "AGENTS.md")
    assert [path.read_text() for path in (workspace / "sub").iterdir()] == ["Mine"]


def test_workspace_over_file_limit_fails_before_agent_starts(workspace, monkeypatch):
    monkeypatch.setattr("hermes_superpowers.agents.workspace.MAX_FILE_COUNT", 1)
    write_config(custom=build_scripted_entry())
    for name in ("a", "b"):
        (workspace / name).touch()
    job = run_job(encode_steps(["touch_file", "c"]))
    assert job.status == "failed" and "more than 1 files" in job.reason
    assert not (workspace / "c").exists()
