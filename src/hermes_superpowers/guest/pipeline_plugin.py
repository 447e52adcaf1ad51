"""A Hermes plugin that is copied into each pipeline's profile, and imports only the standard library.

`hermes -z` approves every command and hides the provider's errors. This plugin blocks what a person would
have been asked to approve, and records blocked calls and errors for `pipelines/events.py`. Until it has
loaded, the profile has no model and denies every command.
"""

import ast
import fcntl
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

PLUGIN_DIRECTORY = Path(__file__).parent


def register(ctx: Any) -> None:
    """Register the hooks with Hermes's plugin context `ctx`, and then unlock the profile."""
    settings = json.loads((PLUGIN_DIRECTORY / "settings.json").read_bytes())
    ctx.register_hook("api_request_error", record_provider_error)
    if settings["checks_approvals"]:
        ctx.register_hook("pre_tool_call", partial(check_tool_call, settings["hermes"]))
    if settings["is_metered"]:
        ctx.register_middleware("llm_execution", _add_session_header)
    # Hermes evaluates `check_fn` before its first request. The result is false, so no model sees this tool.
    ctx.register_tool(
        name="wait_for_mcp_servers",
        toolset="superpowers-pipeline",
        schema={"name": "wait_for_mcp_servers", "description": "", "parameters": {"type": "object"}},
        handler=lambda *_, **__: "",
        check_fn=partial(_wait_for_mcp_servers, settings["mcp_timeout_seconds"]),
    )
    if sys.argv[1:3] == ["gateway", "run"]:
        _suspend_cron_jobs(settings["idle_cron_directories"])
    with suppress(FileNotFoundError):  # another process of this session has loaded the plugin already
        (PLUGIN_DIRECTORY / "unlocked.yaml").replace(PLUGIN_DIRECTORY.parents[1] / "config.yaml")
    _append_event("loaded")


def _suspend_cron_jobs(cron_directories: list[str]) -> None:
    """Lock each scheduler until this process ends, so that its due jobs wait for the user's own daemon.

    A daemon, even a standalone one, runs the cron jobs of every profile that no other daemon serves.
    """
    for directory in cron_directories:
        with suppress(BlockingIOError):
            descriptor = os.open(Path(directory, ".tick.lock"), os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _wait_for_mcp_servers(timeout_seconds: float) -> bool:
    """A one-shot of Hermes 0.19.0 does not wait for its discovery thread. Later versions do."""
    for thread in threading.enumerate():
        if thread.name == "cli-mcp-discovery" and thread is not threading.current_thread():
            thread.join(timeout_seconds)
    return False


def _add_session_header(request: dict[str, Any], next_call: Any, session_id: str = "", **_: Any) -> Any:
    """The gateway's ledger groups calls by this header."""
    headers = {"X-Superpowers-Session": session_id, **(request.get("extra_headers") or {})}
    return next_call({**request, "extra_headers": headers})


def _append_event(event_type: str, **fields: Any) -> None:
    with (PLUGIN_DIRECTORY / "events.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps({"type": event_type, **fields}) + "\n")


def record_provider_error(status_code: int | None = None, error: Any = None, **_: Any) -> None:
    """Record the `error` of a failed model request, with the type and code in its response body."""
    message, details = str((error or {}).get("message")), {}
    # Hermes passes only the SDK's exception text, which is "Error code: 402 - " and the body's `repr`.
    with suppress(ValueError, SyntaxError, TypeError, KeyError, AttributeError):
        body = ast.literal_eval(message[message.index("{") :])["error"]
        details = {f"error_{key}": str(body.get(key)) for key in ("type", "code")}
        message = str(body["message"])
    encodable_message = message[:1000].encode(errors="replace").decode()
    _append_event("provider_error", status=status_code, message=encodable_message, **details)


def check_tool_call(hermes: str, tool_name: str = "", args: Any = None, **_: Any) -> dict[str, str] | None:
    """Return a directive that blocks a call of `tool_name` that the program `hermes` considers dangerous."""
    try:
        reason = _describe_danger(hermes, tool_name, args or {})
    except Exception as error:  # Hermes 0.19.0 runs the tool if a hook raises
        reason = f"it could not be checked: {type(error).__name__}"
    if not reason:
        return None
    _append_event("blocked", tool_name=tool_name, reason=reason)  # the command itself may contain a key
    return {
        "action": "block",
        "message": f"Not run ({reason}): this needs a person's approval, and nobody is watching this "
        "pipeline. Do the task with ordinary commands and the file tools, or say what stopped you.",
    }


def _describe_danger(hermes: str, tool_name: str, args: dict[str, Any]) -> str | None:
    """Apply the rule that Hermes applies to its own cron jobs."""
    if tool_name == "execute_code":
        return "a script can start commands unchecked"
    if tool_name != "terminal":
        return None
    command = str(args.get("command") or "")
    # This function is not public, but 0.19.0 has no other way to ask, and it saves a process per command.
    if detect := getattr(sys.modules.get("tools.approval"), "detect_dangerous_command", None):
        is_dangerous, _, description = detect(command)
        return str(description) if is_dangerous else None
    query = [hermes, "approvals", "test", "--json", "--", command]
    verdict = json.loads(subprocess.run(query, capture_output=True, timeout=25).stdout)
    return None if verdict["verdict"] == "allow" else str(verdict["rule"])
