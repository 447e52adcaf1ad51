"""The default gateway, which `gateway serve` or Hermes starts: its token, its address and its lifetime."""

import os
import re
import secrets
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import psutil
from pydantic import BaseModel, Field

from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.records import load_record, save_record
from hermes_superpowers.gateway.accounting.ledger import get_ledger_path
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.config import GatewayConfig
lazy from hermes_superpowers.gateway.server.lifecycle import serve_in_thread

TOKEN_VARIABLE = "SUPERPOWERS_GATEWAY_TOKEN"
STOP_TIMEOUT_SECONDS = 180

_CLOCK_TOLERANCE_SECONDS = 2


class DaemonRecord(BaseModel):
    """`gateway.json`, which exists while the default gateway runs, and after it was killed."""

    version: Literal[1] = 1
    pid: int = Field(gt=0)
    url: str


def get_token_path() -> Path:
    """Return the path of the file that contains the token, unless TOKEN_VARIABLE is set."""
    return paths.get_state_directory() / "gateway-token"


def load_token() -> str:
    """Return TOKEN_VARIABLE, or else the token file, which is created on first use.

    Raise UserError if the token is not valid in an HTTP header.
    """
    variable_value = os.environ.get(TOKEN_VARIABLE, "").strip()
    path = get_token_path()
    if not variable_value and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as file, suppress(FileExistsError):
            file.write(secrets.token_hex(24).encode())
            path.hardlink_to(file.name)  # if two processes race, both read the token of the first
    token = variable_value or path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[!-~]+", token):
        remedy = f"Change {TOKEN_VARIABLE}" if variable_value else f"Delete {path} to get a new one"
        raise UserError(f"The gateway's token must be ASCII with no spaces, and not empty. {remedy}.")
    return token


def list_key_variables() -> list[str]:
    """Return the names of the environment variables that a service needs for the gateway's keys."""
    names = {TOKEN_VARIABLE} if os.environ.get(TOKEN_VARIABLE) else set()
    for upstream in load_config(GatewayConfig).upstreams.values():
        if upstream.kind != "http":
            names.update(upstream.pass_env)
        elif upstream.api_key_env and not upstream.env_file:
            names.add(upstream.api_key_env)
    return sorted(names)


@contextmanager
def serve_default_gateway(port: int | None = None) -> Generator[GatewayAddress]:
    """Serve the user's config, and later edits of it, on `port` (default: gateway.port).

    Raise UserError if the config is invalid or has no models, or if the port is in use.
    """
    config = load_config(GatewayConfig)
    if not config.models:
        raise UserError(
            f"There is no model to serve. Add `upstreams` and `models` to {paths.get_config_path()}, or run "
            "`superpowers connect gateway`."
        )
    with serve_in_thread(
        config,
        ledger=get_ledger_path(),
        port=config.gateway.port if port is None else port,
        token=load_token(),
        reload_config=lambda: load_config(GatewayConfig),
    ) as address:
        save_record(_get_record_path(), DaemonRecord(pid=os.getpid(), url=address.url))
        try:
            yield address
        finally:
            if (record := _load_live_record()) and record.pid == os.getpid():
                _get_record_path().unlink(missing_ok=True)


def get_address() -> GatewayAddress:
    """Return the address of the running gateway, or else the one that `gateway serve` would listen on."""
    if record := _load_live_record():
        return GatewayAddress(record.url, load_token())
    return GatewayAddress.on_port(load_config(GatewayConfig).gateway.port, load_token())


def stop_gateway() -> bool:
    """Stop the running gateway, which first settles its calls. Return False if none was running.

    Raise UserError if it cannot be signalled or is still running after STOP_TIMEOUT_SECONDS.
    """
    record = _load_live_record()
    if record is None:
        return False
    deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
    try:
        process = psutil.Process(record.pid)
        process.terminate()
        # `wait` would not return for a zombie whose parent does not reap it.
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                raise UserError(
                    f"The gateway did not stop in {STOP_TIMEOUT_SECONDS} s. Run: kill -9 {record.pid}"
                )
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass
    except psutil.AccessDenied as error:
        raise UserError(
            f"The gateway (process {record.pid}) belongs to another user. Stop it as that user."
        ) from error
    return True


def _get_record_path() -> Path:
    return paths.get_state_directory() / "gateway.json"


def _load_live_record() -> DaemonRecord | None:
    """A process that is newer than the record has only reused its id, for example after a reboot."""
    with suppress(UserError, OSError, psutil.Error):
        record = load_record(_get_record_path(), DaemonRecord)
        process = psutil.Process(record.pid)
        is_older = process.create_time() <= _get_record_path().stat().st_mtime + _CLOCK_TOLERANCE_SECONDS
        if is_older and process.status() != psutil.STATUS_ZOMBIE:
            return record
    return None
