"""Claude Code as a Hermes provider. `superpowers connect claude` copies this file into Hermes's home."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from providers import register_provider  # type: ignore[import-not-found]
from providers.base import ProviderProfile  # type: ignore[import-not-found]

from .gateway_starter import GatewayStartError, ensure_gateway

SETTINGS = json.loads(Path(__file__).with_name("settings.json").read_bytes())


class ClaudeCodeProfile(ProviderProfile):  # type: ignore[misc]
    @property
    def default_headers(self) -> dict[str, str]:
        """Hermes 0.19.0 reads this when it creates a client. An auxiliary call has no other hook."""
        with suppress(GatewayStartError):  # the main call reports it
            ensure_gateway(SETTINGS)
        return {}

    @default_headers.setter
    def default_headers(self, _: dict[str, str]) -> None:
        """Ignore the value that the base class assigns."""

    def build_extra_body(self, *, reasoning_config: Any = None, **_: Any) -> dict[str, Any]:
        """Start the gateway if necessary, and pass `reasoning_config` to it."""
        ensure_gateway(SETTINGS)
        return {"reasoning": reasoning_config} if reasoning_config else {}

    def build_api_kwargs_extras(self, *, session_id: str | None = None, **_: Any) -> tuple[Any, Any]:
        """Label the call with `session_id` for the ledger."""
        return {}, {"extra_headers": {"X-Superpowers-Session": session_id}} if session_id else {}


register_provider(ClaudeCodeProfile(**SETTINGS["profile"]))
