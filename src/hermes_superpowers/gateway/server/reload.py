"""Applying edits of the config file to a running gateway."""

import asyncio
import logging
from collections.abc import Callable

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.active_config import ActiveConfig, ServerResources

log = logging.getLogger(__name__)
POLL_SECONDS = 0.3


class ConfigReloader:
    """Owns the active config, starting from `config`."""

    def __init__(self, config: GatewayConfig, resources: ServerResources) -> None:
        self.active = ActiveConfig(config, resources)
        self.error: str | None = None
        """Why the current content of the file was rejected."""
        self._resources = resources
        self._path = paths.get_config_path()

    async def watch_file(self, load_config: Callable[[], GatewayConfig]) -> None:
        """Until cancelled, activate the result of `load_config` whenever the config file changes."""
        loaded_content = previous_content = None
        while True:
            content = await asyncio.to_thread(self._read_file)
            # A file that an editor has half written can be valid and lack its caps, so it must be stable.
            if content == previous_content and content != loaded_content:
                await asyncio.to_thread(self._reload_config, load_config, content)
                loaded_content = content
            previous_content = content
            await asyncio.sleep(POLL_SECONDS)

    def _read_file(self) -> bytes:
        try:
            return read_bounded_bytes(self._path)
        except UserError:
            return b""  # `load_config` reports the cause

    def _reload_config(self, load_config: Callable[[], GatewayConfig], content: bytes) -> None:
        try:
            config = load_config()
            if self._read_file() != content:
                return
            if config != self.active.config:
                if not config.models:
                    raise UserError(f"{self._path} is missing or has no `models`.")
                self.active = ActiveConfig(config, self._resources, self.active)
                log.warning("Reloaded %s.", self._path)
            self.error = None
        except Exception as error:  # no failure may stop later reloads
            self.error = str(error) if isinstance(error, UserError) else type(error).__name__
            log.warning("The config was not reloaded, and the previous one stays in effect. %s", self.error)
