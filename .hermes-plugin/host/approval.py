"""Asks the user to approve a design, through Hermes's approval prompt."""

import time

from ..gate.state import DesignStatus
from ..state.registry import ConversationView
from . import hermes_api

RULE_KEY = "superpowers-design"
"""Hermes stores a "session" or "always" answer under this key."""
UNATTENDED_PLATFORMS = ("cron", "webhook", "msgraph_webhook", "api_server")

_ACP_TIMEOUT_SECONDS = 60  # fixed in 0.19.0, regardless of `approvals.timeout`


def request_design_approval(view: ConversationView, tool_name: str, question: str) -> DesignStatus:
    """Show `question` for a `tool_name` call, and wait up to Hermes's `approvals.timeout` for the answer.

    Returns UNAPPROVED if nobody can answer, or nobody does. Call it from middleware: a hook has a 30-second
    limit, and a hook's `approve` directive turns a timeout into a denial, which would end the run.
    """
    if view.is_subagent or view.platform in UNATTENDED_PLATFORMS or hermes_api.is_one_shot():
        return DesignStatus.UNAPPROVED
    if hermes_api.call_feature("tools.approval.is_approval_bypass_active"):
        return DesignStatus.UNAPPROVED
    started_at = time.monotonic()
    result = hermes_api.call_feature(
        "tools.approval.request_tool_approval", tool_name, question, rule_key=RULE_KEY
    )
    if not result:
        return DesignStatus.UNAPPROVED
    if result.get("approved"):
        return DesignStatus.APPROVED
    if "outcome" in result:
        is_denied = result["outcome"] == "denied"
    else:  # 0.19.0 has no `outcome`, and words a timeout in the REPL or over ACP as a denial
        timeout_seconds = float(hermes_api.get_config_section("approvals").get("timeout") or 60)
        if view.platform == "acp":
            timeout_seconds = _ACP_TIMEOUT_SECONDS
        is_denied = "denied" in str(result.get("message")) and time.monotonic() - started_at < timeout_seconds
    return DesignStatus.REJECTED if is_denied else DesignStatus.UNAPPROVED
