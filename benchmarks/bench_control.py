"""The commands that configure, read and schedule Hermes, each as a whole process."""

import json
import os
import random
import socket
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from figures import HERMES, Figure, measure_median_ms

import support.plugin  # noqa: F401
from hermes_superpowers.core import processes
from hermes_superpowers.gateway.accounting.ledger import Charge, Labels, Ledger, Tokens
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.apis import chat
from hermes_superpowers.gateway.client import post_model_request
from hermes_superpowers.guest.gateway_starter import ensure_gateway
from hermes_superpowers.guest.offline_home import write_offline_home
from support.gateway import record_calls
from support.model_server import ModelServer
from support.scripts import reply_in_order
from support.tools import SUPERPOWERS

# isort: split
from superpowers_plugin.subagents.briefs import add_contract
from superpowers_plugin.subagents.results import correct_subagent_status

REDIRECT_SETTINGS = "plugins/model-providers/superpowers-gateway/settings.json"
DAYS = 200
CALLS_PER_SESSION = 100


class BenchmarkHome:
    def __init__(self, directory, url):
        self.directory = Path(directory)
        self.env = write_offline_home(self.directory, url, {}) | {
            "PATH": f"{HERMES.parent}:{os.defpath}",
            "SUPERPOWERS_HOME": directory,
        }
        model = {"upstream": "main", "price": {"input": 1, "output": 1}}
        config = {"upstreams": {"main": {"base_url": url}}, "models": {"scripted": model}}
        (self.directory / "config.yaml").write_text(json.dumps(config))

    def run(self, *command):
        processes.check_output(command, env=self.env, cwd=self.directory, timeout=120)

    def time_command(self, *arguments, runs=3):
        return measure_median_ms(lambda: self.run(SUPERPOWERS, *arguments), runs)


def measure_figures(peers):
    with ModelServer(reply_in_order()) as model, tempfile.TemporaryDirectory() as directory:
        home = BenchmarkHome(directory, model.url)
        yield from measure_pipelines(home)
        yield from measure_reports(home)
        yield from measure_connection(home)
        yield from measure_changes(home)
    yield from measure_hooks()


def measure_pipelines(home):
    home.run(HERMES, "-z", "Hello")  # the first start is slower, and makes state.db
    baseline = ("hermes -z alone", measure_median_ms(lambda: home.run(HERMES, "-z", "Hello"), 1))
    pipeline_path = home.directory / "bench.yaml"
    run = ("pipeline", "run", pipeline_path, "--hermes", HERMES)
    step = {"name": "a", "prompt": "Hello", "gate": "true"}
    pipeline_path.write_text(json.dumps({"budget_usd": 1, "steps": [step]}))
    home.run(SUPERPOWERS, *run)
    yield Figure(
        "pipeline run, one step with a budget", home.time_command(*run, runs=1), "ms", baseline=baseline
    )
    for steps in (2, 20):
        pipeline_path.write_text(
            json.dumps({"steps": [{"name": f"s{n}", "gate": "true"} for n in range(steps)]})
        )
        yield Figure(f"pipeline run, {steps} gates", home.time_command(*run, runs=1), "ms")
    yield Figure("pipeline status", home.time_command("pipeline", "status"), "ms")
    schedule_arguments = ("pipeline", "schedule", pipeline_path, "--every", "1h", "--hermes", HERMES)
    yield Figure("pipeline schedule", home.time_command(*schedule_arguments, runs=1), "ms")


def measure_reports(home):
    """Measure with up to a million calls in the ledger, and 100,000 messages of 1 KB in state.db."""
    generator, now, recorded_count = random.Random(1), time.time(), 0
    for size in (100_000, 1_000_000):
        sessions = range(recorded_count // CALLS_PER_SESSION, size // CALLS_PER_SESSION)
        starts = {f"s{n}": now - generator.uniform(1, DAYS) * 86_400 for n in sessions}
        with Ledger(home.directory / "ledger.db") as ledger:
            calls = (
                (labels, Charge(Decimal("0.001"), Tokens(generator.randrange(1000, 90_000), 100, 500)))
                for start_time in sorted(starts.values())
                for labels in [Labels("scripted", "main", f"b{int(start_time) % 20}", at=start_time)]
                * CALLS_PER_SESSION
            )
            record_calls(ledger, calls)
        add_sessions(home.directory / ".hermes/state.db", starts)
        recorded_count = size
        target = 2000 if size == 1_000_000 else None
        yield Figure(
            f"spend report, {size:,} calls", home.time_command("spend", "report"), "ms", at_most=target
        )
        compare = ("spend", "compare", "14d..7d", "7d..", "--expect", "calls > 0")
        yield Figure(f"spend compare, {size:,} calls", home.time_command(*compare, runs=1), "ms")


def add_sessions(path, starts):
    with closing(sqlite3.connect(path)) as db, db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")  # the search index is slow to fill, and no report reads it
        db.executemany("INSERT INTO sessions (id, source, started_at) VALUES (?, 'cli', ?)", starts.items())
        db.executemany(
            "INSERT INTO session_model_usage "
            "(session_id, last_seen, model, billing_base_url, api_call_count) "
            f"VALUES (?, ?, 'scripted', 'http://127.0.0.1:8788/v1', {CALLS_PER_SESSION})",
            starts.items(),
        )
        db.executemany(
            "INSERT INTO messages (session_id, timestamp, role, content) "
            "VALUES (?, ?, 'user', hex(randomblob(500)))",
            list(starts.items()) * 10,
        )


def measure_connection(home):
    """The model's price comes from the price table, which the first call has to load."""
    config_path = home.directory / "config.yaml"
    original_text = config_path.read_text()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    config = json.loads(original_text) | {"gateway": {"port": port}}
    config_path.write_text(
        json.dumps(config | {"models": {"scripted": {"upstream": "main", "id": "gpt-4o"}}})
    )
    yield Figure(
        "connect gateway", home.time_command("connect", "gateway", "--daily-usd", "1000", runs=1), "ms"
    )
    settings = json.loads((home.directory / ".hermes" / REDIRECT_SETTINGS).read_text())
    address = GatewayAddress(settings["url"], settings["token"])

    def call_model():
        ensure_gateway(settings)
        assert post_model_request(address, "chat", chat.build_request("scripted", "", "Hello")).status == 200

    added_times = []
    for _ in range(5):
        added_times.append(measure_median_ms(call_model, 1) - measure_median_ms(call_model, 3))
        home.run(SUPERPOWERS, "gateway", "stop")
    baseline = ("Python's start", measure_median_ms(lambda: home.run(sys.executable, "-c", "pass")))
    name = "Added to the first call by a start on demand"
    yield Figure(name, statistics.median(added_times), "ms", at_most=1000, baseline=baseline)
    home.run(SUPERPOWERS, "connect", "gateway", "--undo")
    config_path.write_text(original_text)


def measure_changes(home):
    start = ("Python's start", measure_median_ms(lambda: home.run(sys.executable, "-c", "pass")))
    config = home.directory / ".hermes/config.yaml"
    for lines in (300, 3000):
        config.write_text("".join(f"s{n}:\n  # a comment\n  key: {n}\n" for n in range(lines // 3)))
        for command in (("connect", "plugin", "--dry-run"), ("tune",)):
            name = f"{' '.join(command[:2])}, config of {lines:,} lines"
            yield Figure(name, home.time_command(*command, runs=1), "ms", baseline=start)


def measure_hooks():
    child = {"status": "completed", "exit_reason": "max_iterations", "api_calls": 50, "summary": "x" * 6000}
    for count in (3, 30):
        args, result = {"tasks": [{"goal": "Go"}] * count}, json.dumps({"results": [child] * count})

        def run_hooks(args=args, result=result):
            add_contract(args)
            correct_subagent_status(result, {})

        yield Figure(f"delegation hooks, {count} subagents", measure_median_ms(run_hooks, 50), "ms")
