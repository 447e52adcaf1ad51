"""A Hermes plugin whose command measures the fixed prefix of a model request, without sending one.

`superpowers spend report` and `superpowers tune` run it in a temporary copy of the Hermes home. It uses
functions outside Hermes's public plugin API, which references/hermes-contract.md lists.
"""

import json
import os
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

COMMAND = "superpowers-prefix"


def register(context: Any) -> None:
    """Add the command, whose arguments are the path of the JSON report and the platforms to measure."""
    context.register_cli_command(COMMAND, "Measure the fixed prefix", _add_arguments, _run_command)


def _add_arguments(parser: Any) -> None:
    parser.add_argument("report_path")
    parser.add_argument("platforms", nargs="+")


def _run_command(arguments: Any) -> None:
    sys.addaudithook(_block_network)
    os.environ["HERMES_INTERACTIVE"] = "1"  # Hermes offers some tools only in a chat session.
    known_platforms = resolve_name("hermes_cli.tools_config:PLATFORMS")
    platforms = {name: _measure_platform(name) for name in arguments.platforms if name in known_platforms}
    Path(arguments.report_path).write_text(json.dumps({"platforms": platforms}), encoding="utf-8")


def _block_network(event: str, _: Any) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("the network is disabled while Superpowers measures the prefix")


def _measure_platform(platform: str) -> dict[str, Any]:
    tools_config = resolve_name("hermes_cli.tools_config")
    get_tool_definitions = resolve_name("model_tools:get_tool_definitions")
    config = resolve_name("hermes_cli.config:load_config")()
    model = config.get("model") or ""
    enabled = sorted(tools_config._get_platform_tools(config, platform))
    disabled = config["agent"].get("disabled_toolsets") or None

    def list_schemas(toolsets: list[str], *, include_deferred: bool = False) -> list[dict[str, Any]]:
        return list(
            get_tool_definitions(toolsets, disabled, True, skip_tool_search_assembly=include_deferred)
        )

    agent = resolve_name("run_agent:AIAgent")(
        model=(model.get("default") or "") if isinstance(model, dict) else model,
        provider="custom",
        base_url="http://provider.invalid/v1",
        api_key="unused",
        platform=platform,
        enabled_toolsets=enabled,
        disabled_toolsets=disabled,
        quiet_mode=True,
    )
    total_size = _measure_schemas(list_schemas(enabled))
    configurable = {name for name, *_ in tools_config.CONFIGURABLE_TOOLSETS}
    toolsets = {}
    for name in enabled:
        # The difference is right for tools that Hermes defers, and for those that two toolsets share.
        size = total_size - _measure_schemas(list_schemas([other for other in enabled if other != name]))
        tools = [schema["function"]["name"] for schema in list_schemas([name], include_deferred=True)]
        toolsets[name] = {"characters": max(0, size), "tools": tools, "is_builtin": name in configurable}
    return {
        "system_prompt_characters": len(resolve_name("agent.system_prompt:build_system_prompt")(agent)),
        "schema_characters": total_size,
        "toolsets": toolsets,
    }


def _measure_schemas(schemas: list[dict[str, Any]]) -> int:
    return len(json.dumps(schemas, ensure_ascii=False))
