"""A temporary Hermes home that starts quickly and contacts only its model.

This module also runs inside eval sandboxes, so it imports only the standard library.
"""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hermes_superpowers.guest.mappings import merge_mappings

PINNED_VERSION = "0.19.0"
"""The Hermes release that is installed when the user has none."""

# Each of these would otherwise download something, or call the model outside the conversation.
OFFLINE_CONFIG: dict[str, Any] = {
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    "model_catalog": {"enabled": False},
    "lsp": {"enabled": False},
    "approvals": {"mode": "manual", "destructive_slash_confirm": False},
    "auxiliary": {"title_generation": {"enabled": False}},
    "agent": {"environment_probe": False},
    "skills": {"creation_nudge_interval": 0},
    "memory": {"nudge_interval": 0},
    "telemetry": {"shared_metrics": {"enabled": False, "send": False, "offer_version": 2}},
    "curator": {"enabled": False},
}


def write_offline_home(home: Path, base_url: str, config: Mapping[str, Any]) -> dict[str, str]:
    """Write `home/.hermes` for the model at `base_url`, with `config` merged over the defaults.

    Return the environment, without PATH, that makes Hermes use it.
    """
    model = {
        "provider": "custom",
        "default": "scripted",
        "base_url": base_url,
        "api_key": "dummy",
        "context_length": 200_000,
    }
    hermes_config = merge_mappings({**OFFLINE_CONFIG, "model": model}, config)
    if hermes_config["model"].get("api_mode") == "codex_responses":
        # Hermes ignores this mode for the provider `custom`, and accepts it for a named provider.
        provider = {"base_url": base_url, "api_key": "dummy", "api_mode": "codex_responses"}
        hermes_config = merge_mappings(
            hermes_config, {"model": {"provider": "offline"}, "providers": {"offline": provider}}
        )
    hermes_home = home / ".hermes"
    hermes_home.mkdir(parents=True, exist_ok=True)
    files = {
        "config.yaml": hermes_config,  # JSON is YAML
        # Hermes 0.19.0 skips its update check and its model list download while these two are fresh.
        ".update_check": {"ts": time.time(), "behind": 0, "rev": None, "ver": PINNED_VERSION},
        "models_dev_cache.json": {"none": {"models": {}}},
    }
    for name, content in files.items():
        (hermes_home / name).write_text(json.dumps(content, indent=2, ensure_ascii=False), encoding="utf-8")
    return {
        "HOME": str(home),
        "HERMES_HOME": str(hermes_home),
        "HERMES_DISABLE_LAZY_INSTALLS": "1",
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
    }
