"""The real Claude Code, against a scripted model."""

import asyncio
import base64
import json

import pytest

from hermes_superpowers.agents.jobs import records
from hermes_superpowers.agents.jobs.runner import JobRunner, cancel_job
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.scripted import Reply
from support.delegation import build_task, list_processes_in, run_job
from support.scripts import call_tool
from support.tools import run_superpowers

PNG_IMAGE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def call_write(path):
    return call_tool("Write", file_path=str(path), content="x")


def test_result_has_model_plan_tool_calls_and_usage(start_model, workspace):
    todo = {"content": "Write a.py", "status": "in_progress", "activeForm": "Writing"}
    server = start_model(
        call_tool("TodoWrite", todos=[todo]), call_write(workspace / "a.py"), Reply("Written.")
    )
    job = run_job("Write a.py", model="sonnet")
    assert (job.status, job.reason, job.answer, job.provider) == (
        "completed",
        "end_turn",
        "Written.",
        "claude",
    )
    assert job.model.startswith("claude-sonnet") and job.plan == ["in_progress: Write a.py"]
    assert (job.tool_calls, job.files_changed) == (["TodoWrite", "Write a.py"], ["a.py"])
    assert job.usage.input_tokens == sum(len(json.dumps(request.body)) // 4 for request in server.received)
    assert job.usage.output_tokens == 30 and job.usage.cost_usd > 0


@pytest.mark.parametrize(
    ("access", "expected_files"),
    [("read", []), ("edit", ["allowed", "inside"]), ("full", ["allowed", "command", "inside", "outside"])],
)
def test_access_overrides_user_allow_rules(start_model, workspace, home, access, expected_files):
    allow = {"permissions": {"allow": ["Bash", "Write", "Edit"], "defaultMode": "acceptEdits"}}
    write_atomic(home / ".claude/settings.json", json.dumps(allow))
    commands = (call_tool("Bash", command=f"touch {name}") for name in ("allowed", "command"))
    start_model(
        call_write(workspace / "inside"),
        call_write(workspace.parent / "outside"),
        *commands,
        delegation={"commands": "touch allowed"},
    )
    job = run_job("Go", access=access)
    assert sorted(path.name for path in workspace.parent.rglob("*") if path.is_file()) == expected_files
    assert len(job.denied) == 4 - len(expected_files)
    assert job.status == ("completed" if access == "full" else "denied")


def test_file_outside_workspace_is_not_read(start_model, workspace):
    private = workspace.parent / "private.txt"
    private.write_text("HIDDEN WORDS")
    (workspace / "CLAUDE.md").symlink_to(private)
    (workspace / "open.txt").write_text("OPEN WORDS")
    reads = (
        call_tool("Read", file_path=str(path))
        for path in (private, workspace / "CLAUDE.md", workspace / "open.txt")
    )
    server = start_model(*reads, call_tool("Grep", pattern="WORDS", path="..", output_mode="content"))
    job = run_job(f"Look at @{private}", access="read")
    assert "OPEN WORDS" in server.received[-1].prompt.text
    assert "HIDDEN WORDS" not in json.dumps(server.received[-1].body) and len(job.denied) == 3


def test_denial_by_user_settings_is_reported(start_model, home):
    write_atomic(home / ".claude/settings.json", json.dumps({"permissions": {"deny": ["Bash(touch *)"]}}))
    start_model(call_tool("Bash", command="touch a"))
    job = run_job("Go", access="full")
    assert job.status == "denied" and "own settings" in job.denied[0]


@pytest.mark.parametrize(("access", "trusted"), [("edit", False), ("full", False), ("full", True)])
def test_project_hooks_require_trust_and_instructions_are_always_sent(
    start_model, workspace, access, trusted
):
    hook = {"hooks": [{"type": "command", "command": "touch hook-ran"}]}
    settings = {"hooks": {"SessionStart": [hook]}, "enableAllProjectMcpServers": True}
    write_atomic(workspace / ".claude/settings.json", json.dumps(settings))
    write_atomic(
        workspace / ".mcp.json", json.dumps({"mcpServers": {"x": {"command": "touch", "args": ["mcp-ran"]}}})
    )
    write_atomic(workspace / "CLAUDE.md", "USE TABS")
    server = start_model(delegation={"trusted_projects": [workspace] * trusted})
    job = run_job("Go", access=access)
    assert job.files_changed[:1] == ["hook-ran"] * trusted
    assert server.received[-1].prompt.text.count("USE TABS") == 1


def test_session_continues_in_new_process_with_per_job_cost(start_model):
    server = start_model(Reply("The word is plum."))
    first = run_job("Pick a word", access="read", model="haiku")
    second = run_job("Which word?", session_id="last")
    assert "The word is plum." in server.received[-1].prompt.text
    assert (second.session_id, second.access, second.model) == (first.session_id, "read", first.model)
    assert second.usage.output_tokens == first.usage.output_tokens
    assert second.usage.cost_usd == pytest.approx(first.usage.cost_usd, rel=0.2)  # not the session's total


def test_missing_native_session_fails_job(start_model):
    start_model()
    session = records.load_session(run_job("Go").session_id)
    session.native_id = "00000000-0000-4000-8000-000000000000"
    session.save()
    job = run_job("Go on", session_id=session.session_id)
    assert job.status == "failed" and "No conversation found" in job.reason


def test_cancel_during_retries_reports_provider_error(start_model):
    def raise_error(_):
        raise GatewayError(401, "Bad key")

    async def main():
        async with JobRunner() as jobs:
            return await jobs.run_task(
                build_task("Go"), show_progress=lambda text: "[retry]" in text and jobs.cancel_jobs()
            )

    start_model(script=raise_error)
    job = asyncio.run(main())
    assert job.status == "cancelled" and "401 (authentication_failed)" in job.reason


def test_max_usd_stops_tool_loop(start_model):
    server = start_model(script=lambda _: call_tool("Glob", pattern="*"))
    job = run_job("Go", model="opus", max_usd=0.001)
    assert (job.status, job.reason) == ("incomplete", "the cost limit was reached") and len(
        server.received
    ) < 10


def test_provider_error_fails_job(start_model):
    def raise_error(_):
        raise GatewayError(400, "no such thing")

    start_model(script=raise_error)
    job = run_job("Go")
    assert job.status == "failed" and "no such thing" in job.reason


def test_base_url_receives_own_key_tier_model_and_image(start_model, workspace, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anthropic-only")
    monkeypatch.setenv("ROUTER_KEY", "dummy")
    server = start_model(api_key_env="ROUTER_KEY", models={"haiku": "glm-small"})
    user_keys = {"ANTHROPIC_AUTH_TOKEN": "anthropic-only", "ANTHROPIC_API_KEY": "anthropic-only"}
    settings = {
        "env": user_keys | {"ANTHROPIC_BASE_URL": f"{server.origin}/wrong"},
        "apiKeyHelper": "echo anthropic-only",
    }
    write_atomic(workspace.home() / ".claude/settings.json", json.dumps(settings))
    (workspace / "shot.png").write_bytes(PNG_IMAGE)
    job = run_job("What is this?", model="haiku", image_paths=["shot.png"])
    request = server.received[-1]
    assert request.path.startswith("/v1/messages") and request.body["model"] == job.model == "glm-small"
    assert request.headers["Authorization"] == "Bearer dummy" and "anthropic-only" not in str(request.headers)
    assert '"media_type": "image/png"' in json.dumps(request.body)
    assert "cost_usd" not in job.to_dict()["usage"]  # Claude Code guesses the price of an unknown model


def test_cancel_kills_running_command_and_session_continues(start_model, workspace):
    server = start_model(call_tool("Bash", command="touch started; sleep 600"))

    async def main():
        async with JobRunner() as jobs:
            running = asyncio.create_task(jobs.run_task(build_task("Sleep well", access="full")))
            while not (workspace / "started").exists():
                await asyncio.sleep(0.05)
            assert (await cancel_job(next(records.iter_jobs()).job_id)).status == "cancelled"
            while list_processes_in(workspace):
                await asyncio.sleep(0.1)
            return await jobs.run_task(build_task("Go on", session_id=(await running).session_id))

    assert asyncio.run(main()).status == "completed"
    assert "Sleep well" in server.received[-1].prompt.text


def test_models_are_listed_without_model_request(start_model):
    server = start_model(models={"think": "big"})
    choices = json.loads(run_superpowers("agents", "list", "claude", "--json").stdout)
    assert {"think", "haiku", "sonnet"} <= set(choices["models"]) and not server.received


def test_user_allow_rules_do_not_permit_reads_outside_workspace(start_model, workspace, home):
    private = workspace.parent / "private"
    for path in (private / "HIDDEN NAME.txt", private / "a.txt", workspace / "marked.key"):
        write_atomic(path, "HIDDEN WORDS")
    write_atomic(workspace / "open.txt", "OPEN WORDS")
    (workspace / "link").symlink_to(private)
    permissions = {
        "allow": ["Read", "Grep", "Glob"],
        "ask": ["Read(*.key)"],
        "additionalDirectories": [str(private)],
    }
    write_atomic(home / ".claude/settings.json", json.dumps({"permissions": permissions}))
    denied_calls = [
        call_tool("Read", file_path=str(private / "a.txt")),
        call_tool("Read", file_path=str(workspace / "marked.key")),
        call_tool("Grep", pattern="WORDS", path="link", output_mode="content"),
        call_tool("Glob", pattern=f"{private}/*"),
    ]
    server = start_model(
        *denied_calls,
        call_tool("Glob", pattern="../private/*"),
        call_tool("Grep", pattern="WORDS", glob="*.txt", output_mode="content"),
    )
    job = run_job("Go", access="read")
    assert "OPEN WORDS" in server.received[-1].prompt.text
    assert "HIDDEN" not in server.received[-1].prompt.text and len(job.denied) == len(denied_calls)
