"""The callbacks for a Hermes whose model calls go through the Superpowers gateway."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from .. import budget
from ..files import JsonObject
from ..settings import Mode
from ..state.lru_cache import LruCache
from ..state.registry import ConversationRegistry, ConversationView
from ..subagents.briefs import DELEGATE_TOOL, starts_subagents
from . import hermes_api
from .notifier import LOCAL_PLATFORMS, Notifier
from .registrar import NextCall, Registrar

SESSION_HEADER = "X-Superpowers-Session"


class BudgetHooks:
    def __init__(self, conversations: ConversationRegistry, notifier: Notifier) -> None:
        self._conversations = conversations
        self._notifier = notifier
        self._executor = ThreadPoolExecutor(1)  # so that no model response waits for the budget request
        self._reported_budgets: LruCache[budget.BudgetStatus] = LruCache()

    def register(self, registrar: Registrar) -> None:
        """Register the callbacks with `registrar`."""
        registrar.add_hook("pre_tool_call", self._check_delegation)
        registrar.add_middleware("llm_execution", self._label_request)

    def _check_delegation(
        self, tool_name: str, args: JsonObject, session_id: str = "", task_id: str = "", **_: Any
    ) -> JsonObject | None:
        if tool_name != DELEGATE_TOOL or not starts_subagents(args):
            return None
        if self._conversations.get_view(session_id, task_id).scope.mode is Mode.OFF:
            return None
        error = budget.check_subagent_budget(hermes_api.get_home(), hermes_api.get_config())
        return {"action": "block", "message": error} if error else None

    def _label_request(
        self,
        request: JsonObject,
        next_call: NextCall,
        session_id: str = "",
        task_id: str = "",
        base_url: Any = "",
        model: str = "",
        **_: Any,
    ) -> Any:
        """Add the header by which the gateway's ledger groups calls, then check the budget."""
        connection = budget.find_gateway_connection(hermes_api.get_home(), hermes_api.get_config())
        if not connection or not (connection.is_redirect or str(base_url).rstrip("/") == connection.url):
            return next_call(request)
        view = self._conversations.get_view(session_id, task_id)
        headers = {**(request.get("extra_headers") or {}), SESSION_HEADER: view.id}
        response = next_call({**request, "extra_headers": headers})
        if (
            view.platform in LOCAL_PLATFORMS
            and not view.is_subagent
            and not hermes_api.is_background_review()
        ):
            # The context identifies the session to Hermes.
            self._executor.submit(copy_context().run, self._report_budget, view, connection, model)
        return response

    def _report_budget(
        self, view: ConversationView, connection: budget.GatewayConnection, model: str
    ) -> None:
        """Show the budget each time it crosses a threshold."""
        status = budget.fetch_budget(connection, model)
        thresholds = status._replace(message="")
        if any(thresholds) and thresholds != self._reported_budgets.get(view.id):
            self._notifier.notify_user(view, f"Budget: {status.message}")
        self._reported_budgets.put(view.id, thresholds)
