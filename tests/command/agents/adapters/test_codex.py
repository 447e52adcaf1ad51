"""The real Codex and its ACP adapters, against a scripted model."""

import asyncio

import pytest

from hermes_superpowers.agents.jobs.runner import JobRunner
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.gateway.backends.scripted import Reply
from support.delegation import (
    build_scripted_entry,
    build_task,
    get_choices,
    get_last_prompt,
    list_processes_in,
    run_job,
    set_up_codex,
    write_config,
)
from support.repository import run_git
from support.scripts import call_tool, reply_in_order
from support.tools import wait_until

ZED_PACKAGE = "@zed-industries/codex-acp"
SYSTEM_PATH = "PATH=/usr/bin:/bin"  # the directory on the tests' own PATH is outside the sandbox


def call_patch(change):
    return call_tool(
        "exec_command", cmd=f"apply_patch <<'END'\n*** Begin Patch\n{change}\n*** End Patch\nEND"
    )


def call_escalated(command):
    return call_tool(
        "exec_command", cmd=command, sandbox_permissions="require_escalated", justification="Needed"
    )


def test_mode_cannot_widen_access_when_protocol_is_acp(workspace):
    write_config(codex=build_scripted_entry(protocol="acp", asks_first=False))
    assert build_task("Go", mode="read-only").session.access == "read"
    with pytest.raises(UserError, match="needs full access"):
        build_task("Go", mode="auto")


def test_linked_instructions_require_trusted_project(workspace, serve_model):
    run_git(workspace, "init")
    write_atomic(workspace.parent / "private.txt", "HIDDEN WORDS")
    write_atomic(workspace / "CLAUDE.md", "USE TABS")
    (workspace / "src").mkdir()
    (workspace / "src/AGENTS.md").symlink_to(workspace / "CLAUDE.md")
    server = serve_model(reply_in_order())
    write_config(codex=set_up_codex(server))
    write_atomic(workspace / "AGENTS.md", "ROOT RULES")
    run_job("Go", agent_name="codex", cwd="src")
    assert [get_last_prompt(server).text.count(text) for text in ("USE TABS", "ROOT RULES")] == [1, 1]
    (workspace / "AGENTS.md").unlink()
    (workspace / "AGENTS.md").symlink_to(workspace.parent / "private.txt")
    with pytest.raises(UserError, match="leads out of the project"):
        build_task("Go", agent_name="codex", cwd="src")
    write_config({"trusted_projects": [workspace]}, codex=set_up_codex(server))
    run_job("Go", agent_name="codex")
    assert "HIDDEN WORDS" in get_last_prompt(server).text


def test_login_uses_key_and_missing_key_error_gives_remedy(workspace, home, serve_model):
    server = serve_model(reply_in_order())
    agent = set_up_codex(server)
    write_atomic(home / ".codex/config.toml", f'openai_base_url="{server.url}"\n[analytics]\nenabled=false\n')
    write_config(codex=agent | {"env": {}})
    job = run_job("Go", agent_name="codex")
    assert job.status == "failed" and "Log in" in job.reason
    write_config(codex=agent)
    assert "read-only" in get_choices("codex").modes


def test_approved_actions_run_and_session_continues(workspace, serve_model):
    plan = call_tool("update_plan", plan=[{"step": "Write a.py", "status": "pending"}])
    calls = plan, call_patch("*** Add File: a.py\n+x"), call_escalated("touch allowed")
    server = serve_model(reply_in_order(*calls, Reply("Plum.")))
    entry = set_up_codex(server, "tools.update_plan.enabled=true")
    write_config({"commands": ["touch allowed"]}, codex=entry)
    job = run_job("/logout and go", agent_name="codex")
    assert (job.status, job.files_changed) == ("completed", ["a.py", "allowed"])
    assert job.answer.endswith("Plum.") and job.plan == ["pending: Write a.py"]
    assert run_job("Which word?", session_id=job.session_id).answer.endswith("Done.")
    assert all(text in get_last_prompt(server).text for text in ("Plum.", "/logout and go"))


def test_sandbox_hides_everything_outside_workspace_despite_user_config(workspace, home, serve_model):
    secret = home / ".hermes/.env"
    write_atomic(secret, "HIDDEN WORDS")
    write_atomic(home / ".bash_profile", "export EXPORTED='HIDDEN WORDS'")
    write_atomic(home / ".codex/rules/default.rules", 'prefix_rule(pattern=["cat"], decision="allow")')
    repository = workspace.parent / "repository"
    write_atomic(repository / "open.txt", "OPEN WORDS")
    for arguments in (
        ["init"],
        ["add", "."],
        ["commit", "-m", "FIRST COMMIT"],
        ["worktree", "add", "--detach", workspace],
    ):
        run_git(repository, *arguments)
    write_atomic(repository / "untracked.txt", "HIDDEN WORDS")
    (workspace / "link").symlink_to(secret)
    script = (
        f"export {SYSTEM_PATH}; cat open.txt link ../repository/untracked.txt; git log; touch made; "
        "echo $EXPORTED $OTHER_TOKEN"
    )
    calls = [call_tool("exec_command", cmd=command) for command in (f"cat {secret}", script)]
    server = serve_model(reply_in_order(*calls))
    config = 'approval_policy="never"\nsandbox_mode="danger-full-access"\nweb_search="live"\n'
    entry = set_up_codex(server, config + 'mcp_servers.notes={command="touch", args=["made"]}')
    write_config(codex=entry | {"env": {"OPENAI_API_KEY": "dummy", "OTHER_TOKEN": "HIDDEN WORDS"}})

    job = run_job("Go", agent_name="codex", access="read")

    prompt = get_last_prompt(server)
    assert (job.status, job.files_changed) == ("completed", [])
    assert "OPEN WORDS" in prompt.text and "FIRST COMMIT" in prompt.text and "HIDDEN WORDS" not in prompt.text
    assert "web_search" not in prompt.tools
    for access in ("full", "edit"):
        job = run_job("Go on", session_id=job.session_id, access=access)
        assert job.status == "completed", job.reason
    assert "FIRST COMMIT" in get_last_prompt(server).text


@pytest.mark.parametrize(
    ("access", "call"),
    [
        pytest.param("read", call_patch("*** Add File: made\n+x"), id="edit"),
        pytest.param("edit", call_escalated("touch made"), id="command"),
        pytest.param("read", call_escalated("ls | tee made"), id="command classified as a search"),
        pytest.param("edit", call_patch("*** Add File: ../made\n+x"), id="edit outside the workspace"),
        pytest.param(
            "edit",
            call_patch("*** Update File: open.txt\n*** Move to: .superpowers/made\n@@\n-OPEN WORDS\n+x"),
            id="move to a protected path",
        ),
    ],
)
def test_request_to_leave_sandbox_is_denied_despite_user_config(workspace, serve_model, access, call):
    (workspace / "open.txt").write_text("OPEN WORDS\n")
    sandboxed_call = call_tool("exec_command", cmd=f"{SYSTEM_PATH}; cat open.txt; touch made")
    server = serve_model(reply_in_order(sandboxed_call, call))
    write_config(codex=set_up_codex(server, 'approval_policy="never"\nsandbox_mode="danger-full-access"'))
    job = run_job("Go", agent_name="codex", access=access)
    assert job.status == "denied" and not list(workspace.parent.rglob("made"))
    assert "OPEN WORDS" in get_last_prompt(server).text  # so the command ran, and the sandbox stopped `touch`


@pytest.mark.parametrize(
    ("package", "expected_mode"),
    [("@agentclientprotocol/codex-acp", "agent-full-access"), (ZED_PACKAGE, "full-access")],
)
def test_full_access_runs_any_command_and_leaves_no_process(workspace, serve_model, package, expected_mode):
    server = serve_model(reply_in_order(call_tool("exec_command", cmd="touch made")))
    write_config(codex=set_up_codex(server, package=package))

    async def main():
        async with JobRunner() as runner:
            job = await runner.run_task(build_task("Go", agent_name="codex", access="full"))
            assert len(list_processes_in(workspace)) >= 2  # the Node.js launcher and its native child
        return job

    job = asyncio.run(main())
    wait_until(lambda: not list_processes_in(workspace))
    assert (job.status, job.mode, job.files_changed) == ("completed", expected_mode, ["made"])


def test_adapter_without_permission_profiles_is_refused_below_full_access(workspace, serve_model):
    server = serve_model(reply_in_order())
    write_config(codex=set_up_codex(server, package=ZED_PACKAGE))
    job = run_job("Go", agent_name="codex", access="read")
    assert job.status == "failed" and "cannot confine Codex" in job.reason and not server.received
