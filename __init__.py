"""Loads the plugin from .hermes-plugin/. Hermes warns at install unless the repository root is a plugin."""

from pathlib import Path


def register(ctx):
    """Hermes's entry point. `ctx` is its plugin context."""
    __path__[:] = [str(Path(__file__).with_name(".hermes-plugin"))]
    from .host.registration import register_plugin

    register_plugin(ctx)
