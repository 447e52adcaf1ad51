"""Starts the gateway on demand from inside Hermes. It is copied into both provider plugins."""

import fcntl
import http.client
import json
import os
import subprocess
import threading
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

START_TIMEOUT_SECONDS = 120

_start_lock = threading.Lock()


class GatewayStartError(ValueError):
    """The gateway did not start. Hermes reports a ValueError at once, and retries other exceptions."""


def ensure_gateway(settings: Mapping[str, Any]) -> None:
    """Run the `start` command of `settings`, if there is one, unless a gateway answers on its `port`.

    Raise GatewayStartError, with the cause and the remedy on one line, if none answers afterwards.
    """
    if not settings.get("start"):
        return
    with _start_lock:
        try:
            _acquire_shared_lock(settings["lock"])
            if _is_gateway_ready(settings["port"]):
                return
            cause = subprocess.run(
                settings["start"],
                env={**os.environ, **settings["env"]},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=START_TIMEOUT_SECONDS,
            ).stderr
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = f"{error}. If Superpowers was moved or reinstalled, run `superpowers connect` again."
        if not _is_gateway_ready(settings["port"]):  # a start also fails when another Hermes was first
            raise GatewayStartError(
                f"The Superpowers gateway did not start: {' '.join(cause.split())[-1000:]} "
                "`superpowers gateway serve` shows the whole error."
            )


@cache
def _acquire_shared_lock(path: str) -> None:
    """A gateway that was started on demand exits when no process has this lock."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600), fcntl.LOCK_SH)


def _is_gateway_ready(port: int) -> bool:
    """Another program on `port` must not receive the conversation."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        try:
            connection.request("GET", "/healthz")
            return json.loads(connection.getresponse().read(1000))["ok"] is True
        except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
            return False
