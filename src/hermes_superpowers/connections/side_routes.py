"""Hermes's routes besides the main model: fallback providers, subagents and auxiliary tasks."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from hermes_superpowers.hermes.config.edits import ABSENT
from hermes_superpowers.hermes.config.route_keys import ROUTE_KEYS
from hermes_superpowers.hermes.config.yaml_text import Config, get_config_value

# On `auto`, each of these answers a 402 by calling any other provider whose key it finds (0.19.0).
_AUXILIARY_TASKS = (
    "approval",
    "compression",
    "curator",
    "goal_judge",
    "group_router",
    "kanban_decomposer",
    "mcp",
    "memory_query_rewrite",
    "monitor",
    "profile_describer",
    "skills_hub",
    "title_generation",
    "triage_specifier",
    "tts_audio_tags",
    "vision",
    "web_extract",
)
# These run as agents on the main model's connection when they name no provider.
_AGENT_TASKS = frozenset({"background_review", "review", "voice_chat", "moa_aggregator", "moa_reference"})


def remove_side_routes(
    config: Config,
    model_names: Mapping[str, str],
    kept_sections: Collection[str] = (),
    is_fallback_kept: Callable[[Any], bool] = lambda _: False,
) -> dict[str, Any]:
    """Return the settings that move the side routes of `config` to the main provider.

    A task keeps its model if `model_names` maps it to a name that the main provider serves. The sections in
    `kept_sections`, and the fallback entries for which `is_fallback_kept` is true, stay as they are.
    """
    settings: dict[str, Any] = {}
    sections = ["delegation", *(f"auxiliary.{task}" for task in _list_configured_tasks(config))]
    for key in (
        "fallback_providers",
        "fallback_model",
        *(f"{section}.fallback_chain" for section in sections),
    ):
        if value := get_config_value(config, key):
            entries = value if isinstance(value, list) else [value]
            if (kept_entries := list(filter(is_fallback_kept, entries))) != entries:
                settings[key] = kept_entries or ABSENT
    for section in (section for section in sections if section not in kept_sections):
        for name in (*ROUTE_KEYS, "model"):
            value = get_config_value(config, f"{section}.{name}")
            if value and value not in ("auto", "main"):
                settings[f"{section}.{name}"] = (
                    model_names.get(str(value), ABSENT) if name == "model" else ABSENT
                )
    return settings


def describe_removed_routes(settings: Mapping[str, Any]) -> list[str]:
    """Return a sentence that names the side routes that `settings` change, if there are any."""
    matches = (re.match(r"fallback_\w+|delegation|auxiliary\.[^.]+", key) for key in settings)
    names = sorted({match[0] for match in matches if match})
    return (
        [f"Moved to the main provider or removed, since no cap would apply: {', '.join(names)}."]
        if names
        else []
    )


def pin_auxiliary_tasks(config: Config) -> dict[str, str]:
    """Return the settings that keep every auxiliary task of `config` on the main provider after an error."""
    tasks = {*_AUXILIARY_TASKS, *_list_configured_tasks(config)} - _AGENT_TASKS
    return {f"auxiliary.{task}.provider": "main" for task in sorted(tasks)}


def _list_configured_tasks(config: Config) -> list[str]:
    tasks = config.get("auxiliary")
    return (
        [task for task, route in tasks.items() if isinstance(route, dict)] if isinstance(tasks, dict) else []
    )
