"""The plugin's imports from Hermes. It detects features, never versions.

references/hermes-contract.md lists the versions on which each was run.
"""

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..files import JsonObject

REQUIRED_FEATURES = {
    "hermes_constants.get_hermes_home": "the plugin cannot find Hermes's home",
    "hermes_cli.config.load_config_readonly": "settings are not read",
    "agent.runtime_cwd.resolve_agent_cwd": "the process's working directory replaces the session's",
    "tools.terminal_tool.get_session_cwd": "the gate does not follow the terminal's `cd`",
    "tools.skill_provenance.is_background_review": "the background review can change the active skill",
    "agent.skill_utils.get_all_skills_dirs": "skills in skills.external_dirs lose bare names to the plugin's",
    "tools.approval.request_tool_approval": "you are not asked to approve a design",
}
"""The consequence of each feature's absence."""
MAX_ANCESTORS = 10

_ONE_SHOT_FLAG = re.compile(r"-[Qvw]*[qz]|--(?:query|oneshot)(?:=|$)")
# `/branch` and a compaction that changes the session id fire no hook that names the previous session.
_PREVIOUS_SESSION_QUERY = """
    SELECT parent.id FROM sessions child JOIN sessions parent ON parent.id = child.parent_session_id
    WHERE child.id = ? AND (child.model_config LIKE '%"_branched_from"%' OR parent.end_reason = 'compression')
"""


@cache
def get_feature(qualified_name: str) -> Any:
    """Return the attribute `module.name` of Hermes, or None if this version lacks it."""
    module_name, _, name = qualified_name.rpartition(".")
    try:
        return getattr(importlib.import_module(module_name), name, None)
    except ImportError:
        return None


def call_feature(qualified_name: str, *args: Any, **kwargs: Any) -> Any:
    """Call the function `qualified_name` of Hermes. Returns None if this version lacks it."""
    function = get_feature(qualified_name)
    return function(*args, **kwargs) if function else None


def get_home() -> Path:
    """Return the home directory of the active Hermes profile."""
    default = os.environ.get("HERMES_HOME") or Path.home() / ".hermes"
    return Path(call_feature("hermes_constants.get_hermes_home") or default)


def get_config() -> JsonObject:
    """Return Hermes's cached config, which must not be mutated."""
    return call_feature("hermes_cli.config.load_config_readonly") or {}


def get_config_section(name: str) -> JsonObject:
    """Return the mapping under the top-level key `name`, or an empty one."""
    value = get_config().get(name)
    return value if isinstance(value, dict) else {}


def get_max_context_chars() -> int:
    """Return the length above which Hermes replaces a `pre_llm_call` result with an excerpt."""
    return int((call_feature("tools.hook_output_spill.get_spill_config") or {}).get("max_chars", 10_000))


def get_one_shot_guidance() -> str:
    """Return the system prompt text that tells a one-shot not to load process skills, if Hermes has one."""
    return get_feature("agent.oneshot_footprint.ONESHOT_SKILLS_LOAD_GUIDANCE") or ""


def list_skill_directories() -> list[Path]:
    """Return Hermes's own skill directory, then `skills.external_dirs`, then the project's."""
    directories = call_feature("agent.skill_utils.get_all_skills_dirs") or [get_home() / "skills"]
    return [*directories, *(call_feature("agent.skill_utils.get_project_skills_dirs") or ())]


def list_platform_names() -> set[str]:
    """Return the valid keys of the `platforms` setting."""
    registry = get_feature("gateway.platform_registry.platform_registry")
    plugin_names = {entry.name for entry in registry.all_entries()} if registry else set()
    messaging_names = {platform.value for platform in get_feature("gateway.config.Platform") or ()}
    return {"cli", "tui", "desktop", "acp", "cron"} | messaging_names | plugin_names


def is_background_review() -> bool:
    """Return True inside Hermes's skill review, which runs under the id of the session that it reviews."""
    return bool(call_feature("tools.skill_provenance.is_background_review"))


def is_one_shot() -> bool:
    """Return True if the calling session is `hermes -z` or `hermes chat -q`, where nobody can answer."""
    if is_single_query := get_feature("agent.oneshot_footprint.is_single_query_session"):
        return bool(is_single_query()) or "-z" in sys.argv  # these versions can also run `-q` interactively
    return _has_one_shot_flag()


def is_redirect_active() -> bool:
    """Return True if the gateway's provider plugin redirects this process's model calls."""
    call_feature("providers.list_providers")  # loads the provider plugins
    return bool(getattr(get_feature("httpx.Client"), "superpowers_redirect", False))


def get_session_directory(ctx: Any, task_id: str) -> Path:
    """Return the directory in which the session of `task_id` started."""
    acp_workspace = (call_feature("tools.terminal_tool.resolve_task_overrides", task_id) or {}).get("cwd")
    recorded = ctx.session_cwd() if hasattr(ctx, "session_cwd") else None
    return Path(
        recorded or acp_workspace or call_feature("agent.runtime_cwd.resolve_agent_cwd") or Path.cwd()
    )


def get_session_key() -> str:
    """Return the gateway's key for the calling chat, or an empty string."""
    function = get_feature("tools.approval_context.get_current_session_key") or get_feature(
        "tools.approval.get_current_session_key"
    )
    return function(default="") if function else ""


def get_terminal_directory(task_id: str, tool_name: str = "terminal") -> str:
    """Return the directory of the last `cd` that applies to `tool_name`, or an empty string."""
    session_key = get_session_key() if tool_name == "terminal" else ""
    return call_feature("tools.terminal_tool.get_session_cwd", session_key or task_id) or ""


def get_remote_directory() -> str | None:
    """Return the working directory of a remote or container terminal: empty if unknown, None if local."""
    terminal = get_config_section("terminal")
    if (os.environ.get("TERMINAL_ENV") or terminal.get("backend") or "local") == "local":
        return None
    return str(os.environ.get("TERMINAL_CWD") or terminal.get("cwd") or "").removeprefix(".")


def iterate_ancestors(session_id: str) -> Iterator[str]:
    """Yield the ids of the sessions that `session_id` was branched or compacted from, nearest first."""
    import sqlite3

    uri = f"{(get_home() / 'state.db').absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True, timeout=2)) as database:
        for _ in range(MAX_ANCESTORS):
            row = database.execute(_PREVIOUS_SESSION_QUERY, (session_id,)).fetchone()
            if row is None:
                return
            session_id = row[0]
            yield session_id


def get_repl(ctx: Any) -> Any:
    """Return the interactive REPL if it runs in this process, else None."""
    return getattr(getattr(ctx, "_manager", None), "_cli_ref", None)


def disable_background_subagents() -> None:
    """Make a one-shot wait for its subagents. On 0.19.0, `chat -q` would exit and kill them."""
    if _has_one_shot_flag():
        call_feature("gateway.session_context.declare_stateless_channel")


def restricts_commands(gateway: Any, source: Any) -> bool:
    """Return True if the messaging `gateway` reserves commands for admins in the chat `source`."""
    policy = call_feature("gateway.slash_access.policy_for_source", getattr(gateway, "config", None), source)
    return bool(policy and policy.enabled)


def accepts_slash_commands() -> bool:
    """Return False for ACP and `-z`, where registering a command would only import the REPL's libraries."""
    return sys.argv[1:2] != ["acp"] and not {"-z", "--oneshot"} & set(sys.argv)


def needs_skill_commands() -> bool:
    """Return False if Hermes provides `/plugin:skill`, or in a gateway, whose menus reject the colon."""
    return "gateway" not in sys.argv and not get_feature("agent.skill_commands.get_plugin_skill_commands")


def _has_one_shot_flag() -> bool:
    return "gateway" not in sys.argv and any(map(_ONE_SHOT_FLAG.match, sys.argv))  # its -q means quiet
