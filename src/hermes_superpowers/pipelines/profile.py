"""A pipeline's Hermes profile, which has the user's settings, plugins and skills but its own sessions."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil
import yaml

from hermes_superpowers import guest
from hermes_superpowers.connections.provider_plugins import PLUGINS_DIRECTORY, REDIRECT_PLUGIN
from hermes_superpowers.connections.routing import get_main_model
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.guest.mappings import merge_mappings
from hermes_superpowers.hermes.config.edits import apply_settings
from hermes_superpowers.hermes.config.yaml_text import get_config_value, read_config
from hermes_superpowers.hermes.profiles import get_root_home, list_homes
from hermes_superpowers.pipelines.definition import Pipeline
from hermes_superpowers.pipelines.environment import build_session_environment

PLUGIN_NAME = "superpowers-pipeline"
"""The directory of this plugin also marks a profile as a pipeline's."""

_MANIFEST = {
    "name": PLUGIN_NAME,
    "version": "1.0.0",
    "kind": "standalone",
    "description": "Blocks commands that need approval in a pipeline, and records provider errors",
    "provides_hooks": ["pre_tool_call", "api_request_error"],
}
_SHARED_FILES = ("SOUL.md", "models_dev_cache.json")
_MODE_KEY = "plugins.entries.superpowers.settings.mode"
# Hermes's daemon connects to each of these for which it finds credentials, unless the config disables it.
_MESSAGING_PLATFORMS = (
    *("a2a", "api_server", "bluebubbles", "buzz", "dingtalk", "discord", "email", "feishu", "google_chat"),
    *("homeassistant", "irc", "line", "matrix", "mattermost", "msgraph_webhook", "ntfy", "photon", "qqbot"),
    *("raft", "relay", "signal", "simplex", "slack", "sms", "teams", "telegram", "webhook", "wecom"),
    *("wecom_callback", "weixin", "whatsapp", "whatsapp_cloud", "yuanbao"),
)


class PipelineProfile:
    """The profile `pipeline-STATE_NAME`, derived from the Hermes home `base_home`.

    The constructor writes nothing. It raises UserError if a profile of that name has another use.
    """

    def __init__(self, pipeline: Pipeline, state_name: str, base_home: Path) -> None:
        self.home = get_root_home() / "profiles" / f"pipeline-{state_name}"
        self.base_home = base_home
        self._checks_approvals = pipeline.approvals == "deny"
        self._plugin_directory = self.home / "plugins" / PLUGIN_NAME
        self.events_path = self._plugin_directory / "events.jsonl"
        if self.home == base_home or (
            (self.home / "config.yaml").exists() and not self._plugin_directory.exists()
        ):
            raise UserError(f"The profile {self.home} is in use for something else. Rename the pipeline.")
        user_config = read_config(base_home)
        settings = _build_unattended_settings(user_config, pipeline.workdir, base_home)
        self.config = merge_mappings(apply_settings(user_config, settings), pipeline.hermes)
        self.environment = {
            **build_session_environment(base_home, self.config),
            "HERMES_HOME": str(self.home),
        }

    def link_shared_files(self) -> None:
        """Link the user's plugins and shared files into the profile, and remove any earlier redirect."""
        self._plugin_directory.mkdir(parents=True, exist_ok=True)
        provider_directory = self.home / PLUGINS_DIRECTORY
        for path in (*self.home.iterdir(), *self.home.glob("plugins/*")):
            if path.is_symlink() and (path.name in (".env", *_SHARED_FILES) or path.parent != self.home):
                path.unlink()
        if provider_directory.exists():
            shutil.rmtree(provider_directory)
        provider_directory.mkdir()
        plugins = [*self.base_home.glob("plugins/*"), *self.base_home.glob(f"{PLUGINS_DIRECTORY}/*")]
        # Hermes finds the logins of the default profile by itself.
        for source in (*(self.base_home / name for name in _SHARED_FILES), *plugins):
            link = self.home / source.relative_to(self.base_home)
            if source.exists() and source.name != REDIRECT_PLUGIN and not link.exists():
                link.symlink_to(source)
        # Without this file, the `.env` of Hermes's own source directory would override the environment.
        write_atomic(self.home / ".env", "# Each session gets its keys from `superpowers pipeline run`.\n")

    def write_session_files(self, settings: Mapping[str, Any], hermes: Path, *, is_metered: bool) -> None:
        """Write the plugin, and the config with the dotted `settings` applied, for a session of `hermes`."""
        config = _append_item(apply_settings(self.config, settings), "plugins.enabled", PLUGIN_NAME)
        if self._checks_approvals:
            config = _append_item(config, "agent.disabled_toolsets", "code_execution")
        plugin_settings = {
            "hermes": str(hermes),
            "is_metered": is_metered,
            "idle_cron_directories": [str(path) for path in _list_idle_cron_directories()],
            "checks_approvals": self._checks_approvals,
            "mcp_timeout_seconds": config.get("mcp_discovery_timeout") or 1.5,
        }
        files = {
            "plugin.yaml": yaml.safe_dump(_MANIFEST),
            "__init__.py": Path(guest.__file__).with_name("pipeline_plugin.py").read_text(encoding="utf-8"),
            "settings.json": json.dumps(plugin_settings),
            self.events_path.name: "",
            "unlocked.yaml": _format_config(config),
        }
        for name, content in files.items():
            write_atomic(self._plugin_directory / name, content)
        # Hermes continues without a plugin that fails to load. So the profile has no provider, and denies
        # every command, until the plugin itself moves `unlocked.yaml` into place.
        locked_config: dict[str, Any] = {
            **_append_item(config, "approvals.deny", "*"),
            "model": {"provider": "superpowers-pipeline-plugin-not-loaded", "default": "none"},
            "fallback_providers": [],
            "fallback_model": None,
        }
        write_atomic(self.home / "config.yaml", _format_config(locked_config))


def _build_unattended_settings(config: dict[str, Any], workdir: Path, base_home: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "model.default": get_main_model(config),
        "terminal.cwd": str(workdir),
        "skills.external_dirs": [str(base_home / "skills"), *_get_list(config, "skills.external_dirs")],
        # Where Hermes runs a one-shot in a daemon, the profile gets its own, which must serve nothing else.
        "gateway.standalone": True,
        "kanban.dispatch_in_gateway": False,
    }
    configured_platforms = [
        *(config.get("platforms") or ()),
        *(get_config_value(config, "gateway.platforms") or ()),
    ]
    for name in (*_MESSAGING_PLATFORMS, *configured_platforms):
        settings[f"platforms.{name}.enabled"] = False
        for key in (f"{name}.enabled", f"gateway.{name}.enabled"):
            if get_config_value(config, key):
                settings[key] = False
    if get_config_value(config, "mcp_servers.superpowers"):  # other agents spend outside the budget
        settings["mcp_servers.superpowers.enabled"] = False
    # As in a cron job, nobody is present to approve a design, so writes are not blocked for one.
    if get_config_value(config, _MODE_KEY) in (None, "enforce"):
        settings[_MODE_KEY] = "advise"
    return settings


def _list_idle_cron_directories() -> list[Path]:
    """Return the directories of the user's cron jobs that no running daemon serves."""
    homes = [] if _has_running_daemon(get_root_home()) else list_homes()
    return [
        home / "cron"
        for home in homes
        if (home / "cron/jobs.json").exists() and not _has_running_daemon(home)
    ]


def _has_running_daemon(home: Path) -> bool:
    try:
        return psutil.pid_exists(json.loads((home / "gateway.pid").read_bytes())["pid"])
    except OSError, ValueError, KeyError, TypeError:
        return False


def _get_list(config: dict[str, Any], key: str) -> list[Any]:
    value = get_config_value(config, key) or []
    return value if isinstance(value, list) else [value]


def _append_item(config: dict[str, Any], key: str, item: str) -> dict[str, Any]:
    return apply_settings(config, {key: [*_get_list(config, key), item]})


def _format_config(config: dict[str, Any]) -> str:
    header = "# Written by `superpowers pipeline run`. Edits are lost.\n"
    return header + yaml.safe_dump(config, allow_unicode=True)
