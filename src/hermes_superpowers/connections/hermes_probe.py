"""Asks the real Hermes where it would send model calls. It runs offline, in a temporary copy of its home."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

import yaml
from pydantic import BaseModel, Field

from hermes_superpowers.connections.provider_plugins import (
    CLAUDE_PROVIDER,
    PLUGINS_DIRECTORY,
    REDIRECT_PLUGIN,
)
from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.core.redaction import redact_probable_secrets
from hermes_superpowers.gateway import daemon
from hermes_superpowers.guest import route_probe
from hermes_superpowers.guest.mappings import merge_mappings
from hermes_superpowers.guest.offline_home import OFFLINE_CONFIG
from hermes_superpowers.hermes.config.change_plan import ChangePlan
from hermes_superpowers.hermes.config.edits import ABSENT, apply_settings
from hermes_superpowers.hermes.config.yaml_text import Config, get_config_value
from hermes_superpowers.hermes.profiles import get_root_home

PROBE_TIMEOUT_SECONDS = 300

_COPIED_FILES = (".env", ".op.env", "auth.json", "models_dev_cache.json", "context_length_cache.yaml")
_OWN_PLUGINS = (CLAUDE_PROVIDER, REDIRECT_PLUGIN)
# None of these affects where a call goes, and each may start a program.
_IGNORED_KEYS = ("mcp_servers", "hooks", "memory.provider", "context.engine", "plugins.isolation")


class ProbedRequest(BaseModel, frozen=True):
    """A model request as it would leave Hermes."""

    url: str
    """Without the query."""
    model: str
    key_header: str
    key: str = Field(repr=False)
    provider_tools: list[str] = []
    """The types of the tools that the provider would run itself."""
    upstream: str | None = None
    """The gateway's upstream, if the request was redirected."""


class ProviderDescription(BaseModel, frozen=True):
    """One of the providers that Hermes knows."""

    auth_type: str
    base_url: str
    key_variables: list[str]
    aliases: list[str] = []


class HermesRoute(BaseModel, frozen=True):
    """What Hermes resolves its config to."""

    provider: str = "custom"
    model: str = ""
    api_mode: str = ""
    request: ProbedRequest | None = None
    """The main model's request. None if Hermes made no HTTP request."""
    side_requests: dict[str, ProbedRequest] = {}
    """By config section: `delegation`, `auxiliary.TASK`, and `auxiliary` for the remaining tasks."""
    uses_login: bool = False
    """The credential is a token that Hermes refreshes, although the provider also accepts API keys."""
    error: str = ""
    providers: dict[str, ProviderDescription] = {}

    def get_provider(self, name: str) -> ProviderDescription | None:
        """Return the provider with the name or alias `name`."""
        matches = (entry for entry in self.providers.values() if name in entry.aliases)
        return self.providers.get(name) or next(matches, None)


def run_probe_plugin(
    hermes: Path,
    home: Path,
    config: Config,
    plugin: ModuleType,
    files: Mapping[Path, bytes] = frozendict(),
    arguments: Sequence[str] = (),
) -> bytes:
    """Run `hermes plugin.COMMAND REPORT_PATH *arguments` in a copy of `home`, and return the report.

    The copy has `config`, and `files` by relative path. Our own provider plugins are loaded only if they
    are in `files`. Raise UserError if Hermes writes no report.
    """
    with tempfile.TemporaryDirectory(prefix="superpowers-") as directory:
        staged_home, report_path = Path(directory, "home"), Path(directory, "report.json")
        _stage_home(staged_home, home, config, files, plugin)
        variables = {**os.environ, "HERMES_HOME": str(staged_home), "HERMES_DISABLE_LAZY_INSTALLS": "1"}
        variables.pop("HERMES_SAFE_MODE", None)
        try:
            completed = processes.run_process(
                [hermes, plugin.COMMAND, report_path, *arguments],
                env=variables,
                cwd=Path(directory),
                timeout=PROBE_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UserError(f"Cannot run {hermes} ({type(error).__name__}). Run `hermes doctor`.") from error
        if not report_path.exists():
            output_tail = redact_probable_secrets((completed.stderr or completed.stdout).strip()[-500:])
            raise UserError(
                f"{hermes} did not report its settings. Run `hermes doctor`. Output: {output_tail}"
            )
        return report_path.read_bytes()


def probe_route(
    hermes: Path, home: Path, config: Config, files: Mapping[Path, bytes] = frozendict()
) -> HermesRoute:
    """Return the route that the program `hermes` has in `home`, with `config` and with `files` replaced."""
    route = HermesRoute.model_validate_json(run_probe_plugin(hermes, home, config, route_probe, files))
    return route.model_copy(update={"error": redact_probable_secrets(" ".join(route.error.split()))})


def verify_plan(hermes: Path, plan: ChangePlan) -> None:
    """Raise UserError unless the program `hermes` would call the gateway once `plan` is applied."""
    installed_paths = (
        path for name in _OWN_PLUGINS for path in (plan.home / PLUGINS_DIRECTORY / name).glob("*.*")
    )
    contents = {path: path.read_bytes() for path in installed_paths} | {
        path: content.data if content else b"" for path, content in plan.writes.items()
    }
    files = {
        path.relative_to(plan.home): data for path, data in contents.items() if path.is_relative_to(plan.home)
    }
    for path, data in files.items():
        if path.name == "settings.json" and data:  # the probe must not start a gateway
            files[path] = json.dumps(json.loads(data) | {"start": None}).encode()
    route = probe_route(hermes, plan.home, plan.hermes_config, files)
    if route.request is None or not route.request.url.startswith(f"{daemon.get_address().url}/"):
        outcome = f"call {route.request.url}" if route.request else f"fail ({route.error})"
        raise UserError(
            f"With this change Hermes would {outcome} and not reach the gateway, so nothing was changed. "
            f"Check model.provider, the saved provider {route.provider!r} and any *_BASE_URL variable."
        )


def _stage_home(
    staged_home: Path, home: Path, config: Config, files: Mapping[Path, bytes], plugin: ModuleType
) -> None:
    (staged_home / PLUGINS_DIRECTORY).mkdir(parents=True)
    for source in filter(
        Path.is_file, (get_root_home() / "auth.json", *(home / name for name in _COPIED_FILES))
    ):
        shutil.copy2(source, staged_home / source.name)
    for source in (home / PLUGINS_DIRECTORY).glob("*"):
        if source.name not in _OWN_PLUGINS:
            (staged_home / PLUGINS_DIRECTORY / source.name).symlink_to(source)
    for path, data in files.items():
        write_atomic(staged_home / path, data)
    with (staged_home / ".env").open("a") as env_file:
        env_file.write("\nHERMES_SAFE_MODE=\n")  # it would keep the probe from loading
    plugin_directory = staged_home / "plugins" / plugin.COMMAND
    write_atomic(plugin_directory / "plugin.yaml", f"name: {plugin.COMMAND}\nversion: 1.0.0\n")
    shutil.copy(str(plugin.__file__), plugin_directory / "__init__.py")
    enabled_plugins = get_config_value(config, "plugins.enabled")
    settings = dict.fromkeys(_IGNORED_KEYS, ABSENT) | {
        "plugins.enabled": [*(enabled_plugins if isinstance(enabled_plugins, list) else []), plugin.COMMAND]
    }
    staged_config = apply_settings(merge_mappings(config, OFFLINE_CONFIG), settings)
    write_atomic(staged_home / "config.yaml", yaml.safe_dump(staged_config))
