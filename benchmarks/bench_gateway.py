"""The gateway on each API, beside LiteLLM's proxy (`--peer litellm=PATH`, its program or environment)."""

import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache, partial
from pathlib import Path

import psutil
from figures import Figure, measure_median_ms

from hermes_superpowers.core import processes
from hermes_superpowers.gateway.accounting.ledger import Charge, Labels, Ledger, Tokens
from hermes_superpowers.gateway.accounting.queries import Period
from hermes_superpowers.gateway.apis import APIS, find_api, messages
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread
from support.gateway import MockProvider, MockResponse, build_config, build_response, record_calls

SUPERPOWERS = [sys.executable, "-m", "hermes_superpowers"]
TOKEN = "sk-dummy"
LEDGER_CALL_COUNT = 1_000_000
ROUND_COUNT = 60
TEXT_EVENT_COUNT = 50
CAPS = {"total_usd": 9000, "monthly_usd": 9000, "daily_usd": 9000, "bucket_usd": 9000}
FIXED_PRICE = {"price": {"input": 1, "output": 10}}
TABLE_PRICE = {"id": "z-ai/glm-5.3-flash", "price": None}


@dataclass
class ServerProcess:
    port: int
    startup_ms: float = 0
    pid: int = 0

    @property
    def memory_mb(self) -> float:
        process = psutil.Process(self.pid)
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 1e6


def build_environment(home: Path) -> dict[str, str]:
    return {
        "SUPERPOWERS_HOME": str(home),
        "SUPERPOWERS_GATEWAY_TOKEN": TOKEN,
        "HOME": str(home),
        "PATH": os.defpath,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    }


@cache
def build_mock_response(api_name: str, *, stream: bool) -> MockResponse:
    """A stream has TEXT_EVENT_COUNT text events, each in its own HTTP chunk."""
    response = build_response({"model": "real", "stream": stream}, api=api_name)
    if not stream:
        return MockResponse(response.body | {"created_at": 0})
    events = [event + b"\n\n" for event in b"".join(response.body).strip().split(b"\n\n")]
    index = next(index for index, event in enumerate(events) if b'"Hi"' in event)
    return MockResponse(events[:index] + [events[index]] * TEXT_EVENT_COUNT + events[index + 1 :])


@contextmanager
def start_server(command: list[str], home: Path, config: dict) -> Generator[ServerProcess]:
    """Startup ends when the port first accepts a connection."""
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = {
        "env": build_environment(home),
        "cwd": home,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    start_time = time.perf_counter()
    with processes.start_process([*command, "--port", str(port)], **options) as process:
        while process.poll() is None and time.perf_counter() - start_time < 180:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
            except ConnectionRefusedError:
                time.sleep(0.01)
            else:
                yield ServerProcess(port, (time.perf_counter() - start_time) * 1000, process.pid)
                return
    raise RuntimeError(f"{command} did not start")


def start_gateway(home: Path, provider: MockProvider, model: dict):
    """Serve one model for each API, named after it."""
    config = build_config(provider, model=model, caps=CAPS)
    config["upstreams"] = {name: {"base_url": provider.url, "api": name, "local": False} for name in APIS}
    config["models"] = {name: config["models"]["m"] | {"upstream": name} for name in APIS}
    return start_server([*SUPERPOWERS, "gateway", "serve"], home, config)


def start_litellm(path: Path, home: Path, provider: MockProvider):
    """Each model's provider has the API that is called, so that LiteLLM translates nothing."""
    program = path / "bin/litellm" if path.is_dir() else path
    common = {"api_key": "dummy", "input_cost_per_token": 1e-6, "output_cost_per_token": 1e-5}
    openai = common | {"model": "openai/real", "api_base": provider.url}
    anthropic = common | {"model": "anthropic/real", "api_base": provider.origin}
    models = [
        {"model_name": name, "litellm_params": anthropic if name == "messages" else openai} for name in APIS
    ]
    config = {"model_list": models, "general_settings": {"master_key": TOKEN}}
    return start_server(
        [str(program.absolute()), "--config", "config.yaml", "--host", "127.0.0.1"], home, config
    )


def measure_latencies(
    servers: dict[str, ServerProcess],
    api_name: str,
    kilobytes: int,
    *,
    stream: bool,
    round_count: int = ROUND_COUNT,
) -> dict[str, float]:
    """Return each server's median milliseconds for a whole response. They alternate, to share any noise."""
    api = APIS[api_name]
    body = json.dumps(
        api.build_request(api_name, "Be brief.", "word " * 200 * kilobytes) | {"stream": stream}
    )
    headers = {
        "Authorization": f"Bearer {TOKEN}",
        "Content-Type": "application/json",
        "X-Superpowers-Bucket": "b1",
    }

    def send_call(connection: http.client.HTTPConnection) -> None:
        connection.request("POST", f"/v1{api.PATH}", body.encode(), {**headers, **messages.VERSION_HEADER})
        content = connection.getresponse().read()
        assert content.count(b'"Hi"') >= (TEXT_EVENT_COUNT if stream else 1), content

    durations: dict[str, list[float]] = {name: [] for name in servers}
    with ExitStack() as stack:
        connections = {
            name: stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", server.port, 60)))
            for name, server in servers.items()
        }
        for round_index in range(round_count):
            for name in sorted(servers, reverse=round_index % 2 == 1):
                durations[name].append(measure_median_ms(partial(send_call, connections[name]), runs=1))
    return {name: statistics.median(values) for name, values in durations.items()}


def compare_with_peer(
    name: str, value: float, unit: str, peer_value: float | None, max_ratio: float
) -> Figure:
    if peer_value is None:
        return Figure(name, value, unit)
    return Figure(name, value, unit, at_most=peer_value * max_ratio, baseline=("LiteLLM", peer_value))


def measure_proxy(directory: Path, provider: MockProvider, peers: dict[str, Path]) -> Iterator[Figure]:
    with ExitStack() as stack:
        gateways = {
            "price in the config": stack.enter_context(
                start_gateway(directory / "fixed", provider, FIXED_PRICE)
            ),
            "price from genai-prices": stack.enter_context(
                start_gateway(directory / "table", provider, TABLE_PRICE)
            ),
        }
        servers = {"direct": ServerProcess(provider.server_port)} | gateways
        peer = None
        if "litellm" in peers:
            peer = servers["peer"] = stack.enter_context(
                start_litellm(peers["litellm"], directory / "peer", provider)
            )
        for api_name in APIS:
            for stream in (False, True):
                for kilobytes in (13, 130):
                    latencies = measure_latencies(servers, api_name, kilobytes, stream=stream)
                    added = {name: value - latencies["direct"] for name, value in latencies.items()}
                    response_kind = f"{TEXT_EVENT_COUNT} events" if stream else "no stream"
                    name = f"Added latency, {api_name}, {kilobytes} KB prompt, {response_kind}"
                    yield compare_with_peer(
                        name, added["price from genai-prices"], "ms", added.get("peer"), 1 / 5
                    )
        for kind, gateway in gateways.items():
            yield compare_with_peer(
                f"Startup, {kind}", gateway.startup_ms, "ms", peer and peer.startup_ms, 1 / 5
            )
            name = f"Memory after all three APIs, {kind}"
            yield compare_with_peer(name, gateway.memory_mb, "MB", peer and peer.memory_mb, 1 / 4)


def generate_calls(indexes: range) -> Iterator[tuple[Labels, Charge]]:
    """A call every 30 s up to now, with 50 in a session and 1,000 in a bucket."""
    now, usd = time.time(), Decimal("0.001")
    for index in indexes:
        timestamp = now - 30 * (LEDGER_CALL_COUNT - index)
        labels = Labels(f"m{index % 5}", "main", f"b{index // 1000}", f"s{index // 50}", timestamp)
        yield labels, Charge(usd, Tokens(1 + index * 7919 % 150_000, 100, 1))


def run_all_queries(ledger: Ledger) -> None:
    period = Period(datetime.now() - timedelta(days=340), datetime.now())
    for by in ("day", "model", "bucket", "session"):
        ledger.get_totals(by, period)
    ledger.get_total(period)
    ledger.get_prompt_percentiles(period)


def measure_ledger(directory: Path, provider: MockProvider) -> Iterator[Figure]:
    home = directory / "full"
    run_status = partial(
        processes.check_output, [*SUPERPOWERS, "gateway", "status"], timeout=60, env=build_environment(home)
    )
    with (
        start_gateway(directory / "empty", provider, FIXED_PRICE) as empty,
        start_gateway(home, provider, FIXED_PRICE) as full,
    ):
        for indexes in (range(LEDGER_CALL_COUNT // 10), range(LEDGER_CALL_COUNT // 10, LEDGER_CALL_COUNT)):
            with Ledger(home / "ledger.db") as ledger:
                record_calls(ledger, generate_calls(indexes))
                query_ms = measure_median_ms(partial(run_all_queries, ledger), runs=3)
            yield Figure(
                f"Every total and percentile of {indexes.stop:,} calls", query_ms, "ms", at_most=2000
            )
            yield Figure(
                f"`gateway status`, {indexes.stop:,} calls", measure_median_ms(run_status, runs=1), "ms"
            )
        latencies = measure_latencies(
            {"empty": empty, "full": full}, "chat", 13, stream=False, round_count=500
        )
    name, baseline = (
        f"A request on a ledger of {LEDGER_CALL_COUNT:,} calls",
        ("empty ledger", latencies["empty"]),
    )
    yield Figure(name, latencies["full"], "ms", at_most=latencies["empty"] * 1.1, baseline=baseline)


def measure_figures(peers: dict[str, Path]) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name, MockProvider() as provider:

        def respond(body: dict) -> MockResponse:
            provider.received.clear()
            return build_mock_response(find_api(provider.paths.pop()).NAME, stream=bool(body.get("stream")))

        provider.script = respond
        directory = Path(name)
        yield from measure_proxy(directory, provider, peers)
        yield from measure_ledger(directory, provider)
        config = GatewayConfig.model_validate(build_config(provider))

        def start_and_stop() -> None:
            with serve_in_thread(config, ledger=directory / "full/ledger.db"):
                pass

        yield Figure("Start and stop a trial's gateway", measure_median_ms(start_and_stop), "ms")
