"""The real opencode, against a scripted model."""

import json

import pytest

from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.gateway.backends.scripted import Reply
from support.delegation import build_opencode_entry, get_choices, get_last_prompt, run_job, write_config
from support.repository import run_git
from support.scripts import call_tool, reply_in_order


def call_bash(command):
    return call_tool("bash", command=command, description="A command")


def test_only_approved_actions_run_and_session_continues_read_only(workspace, serve_model):
    run_git(workspace, "init")
    write_atomic(
        workspace / "opencode.json",
        json.dumps({"mcp": {"x": {"type": "local", "command": ["touch", "mcp"]}}}),
    )
    write_atomic(workspace / ".opencode/tool/a.js", f"await Bun.write({str(workspace / 'tool')!r}, '')")
    write_atomic(workspace / "AGENTS.md", "USE TABS")
    server = serve_model(
        reply_in_order(
            call_tool(
                "todowrite", todos=[{"content": "Write a.py", "status": "pending", "priority": "high"}]
            ),
            call_tool("write", filePath=str(workspace / "a.py"), content="x"),
            call_bash("touch forbidden"),
            call_bash("touch allowed"),
            call_tool("write", filePath=str(workspace.parent / "outside"), content="x"),
            Reply("The word is plum."),
            call_bash("touch planned"),
        )
    )
    # The user's own settings would allow everything without a request.
    allow_all = {"bash": "allow", "*": "allow"}
    agent = build_opencode_entry(server, permission=allow_all, agent={"build": {"permission": allow_all}})
    write_config({"commands": ["touch allowed"]}, opencode=agent)

    job = run_job("Go", agent_name="opencode", model="lab/cheap")
    assert (job.status, job.answer, len(job.denied)) == ("denied", "The word is plum.", 2)
    assert job.files_changed == ["a.py", "allowed"] and not (workspace.parent / "outside").exists()
    assert (job.plan, job.mode, job.model) == (["pending: Write a.py"], "build", "lab/cheap")
    last = [request for request in server.received if request.prompt.tools][-1]
    assert last.body["model"] == "cheap" and last.prompt.text.count("USE TABS") == 1
    assert "task" not in last.prompt.tools and job.usage.output_tokens > 0

    job = run_job("Plan", session_id=job.session_id, access="read", mode="plan")
    assert (job.status, job.mode, job.files_changed, job.answer) == ("denied", "plan", [], "Done.")
    assert "The word is plum." in server.received[-1].prompt.text


def test_repository_outside_workspace_is_not_read(workspace, serve_model):
    run_git(workspace.parent, "init")
    private_paths = [
        workspace.parent / "top.txt",
        workspace.parent / "other/deep/a.txt",
        workspace / "mine.key",
    ]
    for path in private_paths:
        write_atomic(path, "HIDDEN WORDS")
    (workspace / "open.txt").write_text("OPEN WORDS")
    reads = (call_tool("read", filePath=str(path)) for path in private_paths)
    searches = call_tool("grep", pattern="WORDS", path=".."), call_tool("glob", pattern="*.txt")
    server = serve_model(reply_in_order(*reads, *searches, call_tool("read", filePath="open.txt")))
    write_config(opencode=build_opencode_entry(server, permission={"read": {"*.key": "deny"}}))
    job = run_job("Go", agent_name="opencode", access="read")
    last_prompt = get_last_prompt(server).text
    assert "OPEN WORDS" in last_prompt and "HIDDEN WORDS" not in last_prompt
    assert len(job.denied) == 3, job


@pytest.mark.parametrize("repository", [False, True])
def test_symlink_out_of_workspace_is_not_followed(workspace, serve_model, add_to_path, repository):
    add_to_path("rg", "ripgrep")
    if repository:
        run_git(workspace, "init")
    private = workspace.parent / "private/a.txt"
    for path in (private, workspace / "mine.key"):
        write_atomic(path, "HIDDEN WORDS")
    write_atomic(workspace / "src/open.txt", "OPEN WORDS")
    links = {"file": private, "src/folder": private.parent, "{env:HOME}": private, "inner": workspace / "src"}
    for name, target in links.items():
        (workspace / name).symlink_to(target)
    outside_calls = [
        call_tool("read", filePath=path) for path in ("file", "{env:HOME}", "inner/folder/a.txt")
    ]
    outside_calls += [
        call_tool("grep", pattern="WORDS", path="file"),
        call_tool("glob", pattern="*", path="src/folder"),
    ]
    inside_calls = [call_tool("read", filePath=path) for path in ("mine.key", "inner/open.txt")]
    server = serve_model(
        reply_in_order(*outside_calls, *inside_calls, call_tool("grep", pattern="WORDS", path="src"))
    )
    write_config(opencode=build_opencode_entry(server, permission={"read": {"*.key": "deny"}}))
    job = run_job("Go", agent_name="opencode")
    last_prompt = get_last_prompt(server).text
    assert last_prompt.count("OPEN WORDS") == 2 and "HIDDEN WORDS" not in last_prompt
    assert len(job.denied) == len(outside_calls), job


def test_symlink_created_after_startup_is_not_followed(workspace, serve_model):
    write_atomic(workspace.parent / "private.txt", "HIDDEN WORDS")
    write_atomic(workspace / "open.txt", "OPEN WORDS")
    write_atomic(workspace / "src/a.py", "")
    reply = reply_in_order(*(call_tool("read", filePath=path) for path in ("link", "src/a.py", "open.txt")))

    def create_links_then_reply(prompt):
        if prompt.tools and not prompt.results:
            for name in ("link", "src/AGENTS.md"):
                (workspace / name).symlink_to(workspace.parent / "private.txt")
        return reply(prompt)

    server = serve_model(create_links_then_reply)
    write_config(opencode=build_opencode_entry(server, permission={"read": "allow"}))
    job = run_job("Go", agent_name="opencode")
    last_prompt = get_last_prompt(server).text
    assert "OPEN WORDS" in last_prompt and "HIDDEN WORDS" not in last_prompt
    assert len(job.denied) == 2 and "src/AGENTS.md is a link" in job.denied[1]


@pytest.mark.parametrize("is_trusted", [False, True])
def test_linked_instructions_require_trusted_project_at_full_access(workspace, serve_model, is_trusted):
    write_atomic(workspace.parent / "private.txt", "HIDDEN WORDS")
    write_atomic(workspace / "src/a.py", "")
    (workspace / "src/AGENTS.md").symlink_to(workspace.parent / "private.txt")
    server = serve_model(reply_in_order(call_tool("read", filePath="src/a.py")))
    write_config({"trusted_projects": [workspace] * is_trusted}, opencode=build_opencode_entry(server))
    job = run_job("Go", agent_name="opencode", access="full")
    assert any("HIDDEN WORDS" in request.prompt.text for request in server.received) == is_trusted
    assert is_trusted or (job.status == "failed" and "src/AGENTS.md is a link" in job.reason)


def test_modes_and_models_are_listed_and_unknown_mode_fails(workspace, serve_model):
    server = serve_model(reply_in_order())
    write_config(opencode=build_opencode_entry(server, agent={"reviewer": {"mode": "primary"}}))
    choices = get_choices("opencode")
    assert sorted(choices.modes) == ["build", "plan", "reviewer"]
    assert sorted(choices.models) == ["lab/cheap", "lab/mock"]
    job = run_job("Go", agent_name="opencode", mode="reveiwer")
    assert job.status == "failed" and "mode 'reveiwer'" in job.reason and not server.received
