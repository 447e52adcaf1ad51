"""The Superpowers plugin for Hermes."""

from typing import Any


def register(ctx: Any) -> None:
    """Hermes's entry point. `ctx` is its plugin context."""
    from .host.registration import register_plugin

    register_plugin(ctx)
