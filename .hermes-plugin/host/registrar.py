"""Registers callbacks so that none can raise: 0.19.0 would then run the tool, and newer Hermes block it."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from ..files import JsonObject
from . import hermes_api

NextCall = Callable[[JsonObject], Any]

_PAYLOAD_KEYS = {"llm_execution": "request", "tool_execution": "args"}

logger = logging.getLogger("superpowers")


class Registrar:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._hook_names: dict[str, None] = {}

    def add_hook(self, name: str, callback: Callable[..., Any]) -> None:
        """Register `callback` for the hook `name`. An exception is logged, and the hook returns None."""

        @wraps(callback)
        def run_hook(**payload: Any) -> Any:
            try:
                return callback(**payload)
            except Exception:
                logger.exception("The %s hook failed and was skipped", name)
                return None

        self._hook_names[name] = None
        self._ctx.register_hook(name, run_hook)

    def add_middleware(self, kind: str, callback: Callable[..., Any]) -> None:
        """Register `callback` as middleware of `kind`. Later registrations run inside earlier ones.

        If `callback` raises, the wrapped call still runs exactly once. Errors of `next_call` propagate.
        """

        @wraps(callback)
        def run_middleware(next_call: NextCall, **payload: Any) -> Any:
            was_called, results = False, []

            def call_next(value: JsonObject) -> Any:
                nonlocal was_called
                was_called = True
                results.append(next_call(value))
                return results[0]

            try:
                return callback(next_call=call_next, **payload)
            except Exception:
                if was_called and not results:
                    raise
                logger.exception("The %s middleware failed and was skipped", kind)
            return results[0] if results else next_call(payload[_PAYLOAD_KEYS[kind]])

        if hasattr(self._ctx, "register_middleware"):
            self._ctx.register_middleware(kind, run_middleware)

    def list_missing_features(self) -> list[str]:
        """Return a description of each function, hook or middleware that this Hermes lacks."""
        missing = [
            f"{name}, so {consequence}"
            for name, consequence in hermes_api.REQUIRED_FEATURES.items()
            if not hermes_api.get_feature(name)
        ]
        if valid_hooks := hermes_api.get_feature("hermes_cli.plugins.VALID_HOOKS"):
            missing += [f"the hook {name}" for name in self._hook_names if name not in valid_hooks]
        if not hasattr(self._ctx, "register_middleware"):
            missing.append("middleware, so there is no gate and the bootstrap is sent once")
        return missing
