"""A provider's API key: from a variable or dotenv file, or from a command if it rotates."""

import asyncio
import io
import math
import os
import re
import subprocess
import time
from functools import lru_cache
from pathlib import Path

lazy from dotenv import dotenv_values

from hermes_superpowers.core import paths, processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.config import HttpUpstream

_COMMAND_CACHE_SECONDS = 60
_COMMAND_TIMEOUT_SECONDS = 30


@lru_cache(maxsize=8)
def _parse_dotenv(content: bytes) -> dict[str, str | None]:
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return dotenv_values(stream=io.StringIO(content.decode(encoding, errors="replace"), newline=None))


class ApiKeySource:
    """Supplies the key of the upstream `name`. No error message contains a key or a command's output."""

    def __init__(self, name: str, upstream: HttpUpstream) -> None:
        self._name = name
        self._variable = upstream.api_key_env
        self._command = upstream.api_key_command
        self._env_path: Path | None = None
        if upstream.env_file:
            self._env_path = paths.get_config_path().parent / upstream.env_file.expanduser()
        self._lock = asyncio.Lock()
        self._cached_key = ""
        self._cached_at = -math.inf

    @property
    def origin(self) -> str:
        """The source of the key, for error messages."""
        if self._command:
            return "api_key_command"
        # A key that was typed in place of its variable's name must not be repeated.
        return (
            self._variable if self._variable and self._variable.isupper() else "the variable in api_key_env"
        )

    def read_variable(self) -> str:
        """Return the key in `api_key_env`, or "" without that setting. Raise GatewayError if it is unset."""
        if self._variable is None:
            return ""
        key, location = None, "in the gateway's environment"
        if self._env_path:
            location = f"in {self._env_path}"
            try:
                content = read_bounded_bytes(self._env_path) if self._env_path.exists() else b""
            except UserError as error:
                raise self._build_error(str(error)) from error
            key = _parse_dotenv(content).get(self._variable)
        return self._validate_key(key or os.environ.get(self._variable, ""), f"Set {self.origin} {location}.")

    async def get_key(self, *, rejected_key: str | None = None) -> str:
        """Return the key, or "" if none is configured. `rejected_key` is one that has just caused a 401.

        Raise GatewayError if it is unavailable.
        """
        if self._command is None:
            return self.read_variable()
        async with self._lock:
            if (
                rejected_key == self._cached_key
                or time.monotonic() - self._cached_at > _COMMAND_CACHE_SECONDS
            ):
                self._cached_key = await asyncio.to_thread(self._run_command, self._command)
                self._cached_at = time.monotonic()
            return self._cached_key

    def _run_command(self, command: list[str]) -> str:
        arguments = [os.path.expanduser(argument) for argument in command]  # noqa: PTH111
        try:
            process = processes.run_process(arguments, timeout=_COMMAND_TIMEOUT_SECONDS)
        except OSError as error:
            raise self._build_error(f"api_key_command did not start: {error.strerror}.") from error
        except subprocess.TimeoutExpired as error:
            raise self._build_error(f"api_key_command timed out after {error.timeout:g} s.") from error
        if process.returncode:
            raise self._build_error(f"api_key_command exited with {process.returncode}. Run it to see why.")
        return self._validate_key(process.stdout, "api_key_command must print only the key.")

    def _validate_key(self, text: str, remedy: str) -> str:
        if not re.fullmatch(r"[!-~]+", text.strip()):
            raise self._build_error(remedy)
        return text.strip()

    def _build_error(self, remedy: str) -> GatewayError:
        message = f"Upstream {self._name!r} has no usable key. {remedy}"
        return GatewayError(401, message, kind="superpowers_key")
