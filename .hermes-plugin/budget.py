"""Reads the remaining budget from the Superpowers model gateway."""

import json
import urllib.parse
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

REDIRECT_SETTINGS_PATH = "plugins/model-providers/superpowers-gateway/settings.json"
"""Relative to Hermes's home. It exists while `superpowers connect gateway` is in effect."""
TIMEOUT_SECONDS = 3


class GatewayConnection(NamedTuple):
    url: str
    token: str
    is_redirect: bool
    """True if all model calls are redirected to `url`; False if `url` is only the configured base URL."""


class BudgetStatus(NamedTuple):
    message: str = ""
    has_warning: bool = False
    is_low: bool = False
    fallback_notice: str = ""


def find_gateway_connection(hermes_home: Path, config: Mapping[str, Any]) -> GatewayConnection | None:
    """Return the gateway that the Hermes with `hermes_home` and `config` sends model calls to, if any."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        settings = json.loads((hermes_home / REDIRECT_SETTINGS_PATH).read_bytes())
        return GatewayConnection(settings["url"], settings["token"], is_redirect=True)
    model = config.get("model")
    if (
        isinstance(model, Mapping)
        and (url := model.get("superpowers_gateway"))
        and url == model.get("base_url")
    ):
        return GatewayConnection(url, str(model.get("api_key")), is_redirect=False)
    return None


def fetch_budget(connection: GatewayConnection, model: str) -> BudgetStatus:
    """Return the budget for calls to `model`. An unreachable gateway spends nothing, so it is no warning."""
    import urllib.request as urllib_request  # slow to import, and most users have no gateway

    request = urllib_request.Request(
        f"{connection.url}/budget?model={urllib.parse.quote(model)}",
        headers={"Authorization": f"Bearer {connection.token}"},
    )
    opener = urllib_request.build_opener(urllib_request.ProxyHandler({}))  # no proxy may see the token
    try:
        with opener.open(request, timeout=TIMEOUT_SECONDS) as response:
            fields = dict(json.load(response))
    except (OSError, ValueError):
        return BudgetStatus()
    return BudgetStatus(
        message=fields.get("message") or "",
        has_warning=bool(fields.get("warning")),
        is_low=bool(fields.get("low")),
        fallback_notice=fields.get("lane") or "",
    )


def check_subagent_budget(hermes_home: Path, config: Mapping[str, Any]) -> str | None:
    """Return the tool error for `delegate_task` if the budget for the subagents' model is low."""
    connection = find_gateway_connection(hermes_home, config)
    if connection is None:
        return None
    main_model = config.get("model")
    default = main_model.get("default") if isinstance(main_model, Mapping) else main_model
    budget = fetch_budget(connection, str((config.get("delegation") or {}).get("model") or default))
    if not budget.is_low:
        return None
    return (
        f"No subagent was started: the budget is nearly gone. {budget.message} "
        "Finish the smallest useful part yourself, then tell the user what is left."
    )
