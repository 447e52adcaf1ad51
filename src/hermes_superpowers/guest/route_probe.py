"""A Hermes plugin whose command reports where Hermes would send a model call, without sending it.

`superpowers connect` runs it in a temporary copy of the Hermes home. It uses functions that are private to
Hermes. If one is missing, there is no report, and `connect` stops with Hermes's error before any change.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

COMMAND = "superpowers-probe"

_PROMPT = "Superpowers route probe"
_HTTP_API_MODES = ("chat_completions", "anthropic_messages", "codex_responses")
_KEY_HEADERS = ("x-api-key", "api-key", "authorization")


def register(context: Any) -> None:
    """Add the command, whose argument is the path of the JSON report."""
    context.register_cli_command(
        COMMAND,
        "Report where model calls go",
        lambda parser: parser.add_argument("report_path"),
        _run_command,
    )


def _run_command(arguments: Any) -> None:
    # Offline, Hermes cannot use up a refresh token of the real home.
    sys.addaudithook(_block_network)
    Path(arguments.report_path).write_text(json.dumps(describe_route()), encoding="utf-8")


def _block_network(event: str, _: Any) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("the network is disabled while Superpowers reads the provider settings")


def describe_route() -> dict[str, Any]:
    """Return the provider that Hermes selects, the first request of each kind of call, and all providers."""
    config = resolve_name("hermes_cli.config:load_config")()
    section = config.get("model") or ""
    model = (section.get("default") or section.get("model") or "") if isinstance(section, dict) else section
    report = {
        "provider": resolve_name("hermes_cli.runtime_provider:resolve_requested_provider")(None),
        "model": model,
        "providers": _list_providers(),
    }
    report.update(_probe_agent(config, model))
    requests = {"auxiliary": _probe_auxiliary_task(None)} if report.get("request") else {}
    for task, route in (config.get("auxiliary") or {}).items():
        if _has_own_route(route):
            requests[f"auxiliary.{task}"] = _probe_auxiliary_task(task)
    if _has_own_route(route := config.get("delegation")):
        requests["delegation"] = _probe_agent(
            config,
            route.get("model") or model,
            requested="custom" if route.get("base_url") else route.get("provider") or None,
            explicit_base_url=route.get("base_url") or None,
            explicit_api_key=route.get("api_key") or None,
        ).get("request")
    return {**report, "side_requests": {name: request for name, request in requests.items() if request}}


def _has_own_route(section: Any) -> bool:
    values = (
        [section.get(key) for key in ("provider", "base_url", "model")] if isinstance(section, dict) else []
    )
    return any(value and value not in ("auto", "main") for value in values)


def _list_providers() -> dict[str, dict[str, Any]]:
    providers = {
        entry.id: {
            "auth_type": entry.auth_type,
            "base_url": entry.inference_base_url,
            "key_variables": entry.api_key_env_vars,
        }
        for entry in resolve_name("hermes_cli.auth:PROVIDER_REGISTRY").values()
    }
    for profile in resolve_name("providers:list_providers")():
        entry = providers.setdefault(
            profile.name, {"base_url": profile.base_url, "key_variables": profile.env_vars}
        )
        entry |= {"auth_type": profile.auth_type, "aliases": profile.aliases}
    return providers


def _probe_agent(config: dict[str, Any], model: str, **route: Any) -> dict[str, Any]:
    report: dict[str, Any] = {}
    try:
        runtime = resolve_name("hermes_cli.runtime_provider:resolve_runtime_provider")(
            target_model=model or None, **route
        )
        report = {"provider": runtime["provider"], "api_mode": runtime["api_mode"]}
        if runtime["api_mode"] not in _HTTP_API_MODES or not runtime["base_url"].startswith("http"):
            return report
        agent = resolve_name("run_agent:AIAgent")(
            **{name: runtime.get(name) for name in ("api_key", "base_url", "provider", "api_mode")},
            model=model,
            enabled_toolsets=list(
                {"web"} & set(resolve_name("hermes_cli.tools_config:_get_platform_tools")(config, "cli"))
            ),  # a provider may run it
            quiet_mode=True,
            skip_context_files=True,
            skip_memory=True,
        )
        with _capture_requests() as requests:
            result = agent.run_conversation(_PROMPT)
    except Exception as error:
        return {**report, "error": str(error)}
    if not requests:
        return {**report, "error": str(result.get("error") or "")}
    uses_login = callable(runtime["api_key"]) or getattr(agent, "_is_anthropic_oauth", False)
    return {**report, "request": requests[0], "uses_login": bool(uses_login)}


def _probe_auxiliary_task(task: str | None) -> dict[str, Any] | None:
    with _capture_requests() as requests, suppress(Exception):
        resolve_name("agent.auxiliary_client:call_llm")(
            task=task, messages=[{"role": "user", "content": _PROMPT}]
        )
    return requests[0] if requests else None


@contextmanager
def _capture_requests() -> Iterator[list[dict[str, Any]]]:
    import httpx  # type: ignore[import-not-found,unused-ignore]

    requests: list[dict[str, Any]] = []

    def capture_request(_: Any, request: Any) -> Any:
        if request.method == "POST" and _PROMPT.encode() in b"".join(request.stream):
            requests.append(_describe_request(request))
        return httpx.Response(400, json={"error": {"message": "The request was recorded and was not sent."}})

    with patch.object(httpx.HTTPTransport, "handle_request", capture_request):
        yield requests


def _describe_request(request: Any) -> dict[str, Any]:
    key_header = next((name for name in _KEY_HEADERS if request.headers.get(name)), "authorization")
    body = json.loads(request.read())
    tool_types = {tool.get("type", "function") for tool in body.get("tools") or []}
    return {
        "url": str(request.url.copy_with(query=None, userinfo=b"")),
        "model": body.get("model") or "",
        "provider_tools": sorted(tool_types - {"function", "custom"}),
        "key_header": key_header,
        "key": request.headers.get(key_header, "").removeprefix("Bearer "),
        "upstream": request.headers.get("X-Superpowers-Upstream"),
    }
