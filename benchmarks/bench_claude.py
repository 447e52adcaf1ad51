"""The Claude Code backend: the real CLI and a scripted Messages server, with and without the gateway."""

import json
import os
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from figures import Figure, measure_median_ms

from hermes_superpowers.core import paths, processes
from hermes_superpowers.gateway.backends.claude.environment import build_environment
from hermes_superpowers.gateway.backends.claude.process import FLAGS
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread
from hermes_superpowers.guest.offline_home import write_offline_home
from support.claude import MODEL, build_request, build_upstream, build_user_message
from support.model_server import ModelServer
from support.tools import SUPERPOWERS

BASELINE_NAME = "Claude Code alone"


def build_history(count):
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"{n} " + "x" * 1000} for n in range(count)]
    return [*turns, build_user_message("Go on")]


def build_tools(kilobytes):
    return [{"function": {"name": f"t{n}", "description": "d" * 1000}} for n in range(kilobytes)]


def time_gateway_call(address, messages, **fields):
    """Return the milliseconds to the first token for `messages` through the gateway at `address`."""
    body = json.dumps(build_request(*messages, **fields)).encode()
    headers = {"Authorization": f"Bearer {address.token}", "Content-Type": "application/json"}
    start = time.perf_counter()
    with urllib.request.urlopen(
        urllib.request.Request(f"{address.url}/chat/completions", body, headers)
    ) as response:
        assert b"Hi." in response.readline()
        elapsed = time.perf_counter() - start
        response.read()
    return elapsed * 1000


def time_direct_call(settings, messages):
    """Return the same for the CLI alone, which takes `messages` as frames and acknowledges them."""
    env = build_environment(settings) | {"CLAUDE_CODE_EXTRA_BODY": "{}"}
    command = [*settings.command, *FLAGS, "--model", MODEL, "--system-prompt", "Hermes"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    start = time.perf_counter()
    with processes.start_process(command, env=env, cwd=env["HOME"], **pipes) as claude:
        for message in messages:
            is_last = message is messages[-1]
            blocks = message | {"content": [{"type": "text", "text": message["content"]}]}
            print(
                json.dumps({"type": message["role"], "message": blocks, "shouldQuery": is_last}),
                file=claude.stdin,
            )
            if message["role"] == "user":
                next(line for line in claude.stdout if ("text_delta" if is_last else '"num_turns"') in line)
        return (time.perf_counter() - start) * 1000


def compare_first_token(address, settings, count, runs):
    messages = build_history(count)
    pairs = [
        (time_gateway_call(address, messages), time_direct_call(settings, messages)) for _ in range(runs)
    ]
    return (statistics.median(times) for times in zip(*pairs, strict=True))


def measure_in_home(home, server) -> Iterator[Figure]:
    settings = build_upstream(server)
    config = {"upstreams": {"claude": settings.model_dump()}, "models": {MODEL: {"upstream": "claude"}}}
    with serve_in_thread(GatewayConfig.model_validate(config), ledger=home / "ledger.db") as address:
        time_gateway_call(address, build_history(0))
        gateway_ms, direct_ms = compare_first_token(address, settings, 0, runs=15)
        yield Figure("First token", gateway_ms, "ms", baseline=(BASELINE_NAME, direct_ms))
        yield Figure("Added to the first token", gateway_ms - direct_ms, "ms", at_most=50)
        for count, runs, target in ((200, 5, 500), (2000, 1, None)):
            gateway_ms, direct_ms = compare_first_token(address, settings, count, runs)
            name = f"First token after {count:,} messages of 1 KB"
            yield Figure(
                name, gateway_ms, "ms", at_most=target, baseline=(f"{BASELINE_NAME}, as frames", direct_ms)
            )
        for size in (200, 2000):
            times = [time_gateway_call(address, build_history(0), tools=build_tools(size)) for _ in range(3)]
            assert len(server.received[-1].body["tools"]) == size
            yield Figure(f"First token with {size:,} KB of tool schemas", statistics.median(times), "ms")
    write_offline_home(home, server.url, {})
    paths.get_config_path().write_text(json.dumps(config))
    connect_command = [SUPERPOWERS, "connect", "claude", "--dry-run"]
    yield Figure(
        "`connect claude`",
        measure_median_ms(lambda: processes.check_output(connect_command, timeout=60), runs=3),
        "ms",
    )


def measure_figures(peers) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as home, ModelServer(lambda prompt: Reply("Hi.")) as server:
        variables = {"PATH": os.environ["PATH"], "HOME": home, "SUPERPOWERS_HOME": home}
        with patch.dict(os.environ, variables, clear=True):
            yield from measure_in_home(Path(home), server)
