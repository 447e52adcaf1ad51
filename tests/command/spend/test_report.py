import itertools
import json
import os
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.accounting.ledger import Charge, Labels, Ledger, Tokens, get_ledger_path
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread
from hermes_superpowers.hermes.history import SessionUsage
from hermes_superpowers.spend.ledger_matching import list_unmetered_usage
from hermes_superpowers.spend.periods import parse_time
from support.control import (
    invoke_cli,
    invoke_cli_json,
    is_subagent_prompt,
    run_one_shot,
    use_hermes,
    write_gateway_config,
)
from support.gateway import record_calls
from support.scripts import call_tool

NOW = datetime(2027, 1, 10, 12)


def record_call(day, usd, prompt, cached=0, model="glm", basis="metered", **labels):
    at = datetime(2026, 3, day, 12).timestamp()
    with Ledger(get_ledger_path()) as ledger:
        record_calls(
            ledger,
            [(Labels(model, at=at, **labels), Charge(Decimal(usd), Tokens(prompt, 10, cached), basis))],
        )


def test_real_hermes_is_reported_once_with_or_without_the_ledger(
    hermes, serve_model, monkeypatch, home, tmp_path
):
    steps = itertools.count()

    def script(prompt):
        if not prompt.tools:
            return Reply("A summary.")
        step = next(steps)
        if is_subagent_prompt(prompt):
            return call_tool("write_file", path="a.txt", content=str(step))
        if step == 0:
            return call_tool("delegate_task", goal="Never finish")
        if "[CONTEXT COMPACTION" in prompt.text or step > 30:
            return Reply("Done.")
        return call_tool("terminal", command=f"seq {step}00000 {step}04000")

    model = serve_model(script)
    write_gateway_config(model.url)
    with serve_in_thread(load_config(GatewayConfig), ledger=get_ledger_path()) as gateway:
        route = {"default": "cheap", "api_key": gateway.token, "context_length": 64_000}
        config = {"model": route, "delegation": {"max_iterations": 2}}
        state = use_hermes(monkeypatch, home, gateway.url, config) / "state.db"
        assert run_one_shot(hermes, "Work", tmp_path) == "Done."
    before = state.read_bytes()

    metered = invoke_cli_json("spend", "report")
    get_ledger_path().unlink()
    unmetered = invoke_cli_json("spend", "report")

    assert (metered["calls"], metered["outside_usd"]) == (len(model.received), 0)
    assert (unmetered["compactions"], unmetered["children"], unmetered["capped_children"]) == (1, 1, 1)
    assert len(unmetered["by_session"]) == 1  # the child counts under its parent
    assert unmetered["calls"] == metered["calls"] - 1  # Hermes does not record a capped child's last call
    assert 0.8 * metered["total_usd"] < unmetered["total_usd"] < metered["total_usd"]
    assert (metered["prompt_size_from_averages"], unmetered["prompt_size_from_averages"]) == (False, True)
    assert 0 < unmetered["prompt_size"]["p50"] < metered["prompt_size"]["p99"]
    assert "iteration cap: 1 of 1" in invoke_cli("spend", "report").stdout
    later = invoke_cli_json("spend", "report", "--since", "now")
    assert (later["calls"], later["compactions"], later["children"]) == (0, 0, 0)
    assert state.read_bytes() == before

    # A ledger that knows the model, but not these calls, must not hide calls to a loopback provider.
    record_call(1, "0.5", 1000, model="cheap")
    assert invoke_cli_json("spend", "report")["calls"] == unmetered["calls"] + 1


def create_usage(session, calls, first_day, last_day, url="https://provider.example/v1"):
    start, end = datetime(2026, 3, first_day).timestamp(), datetime(2026, 3, last_day, 23).timestamp()
    return SessionUsage(session, session, "", "glm", url, end, calls, 100 * calls, 0, 0, 0, calls / 4, start)


def test_usage_is_matched_to_the_ledger_by_time_and_session_and_not_by_address():
    record_call(1, "1", 100)
    record_call(1, "1", 100, model="cheaper")
    record_call(2, "1", 100, session="labelled")
    record_call(2, "1", 100, bucket="eval-1")
    record_call(4, "1", 100)
    record_call(6, "1", 100)
    usage = [
        create_usage("redirected", 2, 1, 1),
        create_usage("concurrent", 1, 2, 2, "http://127.0.0.1:11434/v1"),
        create_usage("labelled", 1, 2, 2),
        create_usage("connected midway", 4, 3, 4),
        create_usage("beside the gateway", 1, 6, 6, "http://localhost:1234/v1"),
        create_usage("at the gateway", 1, 6, 6, "http://127.0.0.1:8788/v1"),
    ]

    unmetered = list_unmetered_usage(usage, {"glm"}, 8788)

    assert {row.session: (row.calls, row.prompt_tokens, row.usd) for row in unmetered} == {
        "concurrent": (1, 100, 0.25),
        "connected midway": (3, 300, 0.75),
        "beside the gateway": (1, 100, 0.25),
    }


def test_the_ledger_is_summed_by_day_model_bucket_and_session():
    record_call(1, "0.1", 1000, 500, bucket="pipeline:news:1:draft", session="s1")
    record_call(2, "0.2", 2000, 1500, bucket="pipeline:news:2:draft")
    record_call(2, "0.4", 5000, model="big\x1b[2J", bucket="eval-1")

    report = invoke_cli_json("spend", "report")

    costs = {
        by: {k: v["usd"] for k, v in report[f"by_{by}"].items()}
        for by in ("day", "model", "bucket", "session")
    }
    assert costs == {
        "day": {"2026-03-01": 0.1, "2026-03-02": 0.6},
        "model": {"big\x1b[2J": 0.4, "glm": 0.3},
        "bucket": {"eval-1": 0.4, "pipeline:news": 0.3},
        "session": {"s1": 0.1},
    }
    assert (report["total_usd"], report["cache_hit_rate"]) == (0.7, 0.25)
    assert report["prompt_size"] == {"p50": 2000, "p90": 5000, "p99": 5000}
    assert invoke_cli_json("spend", "report", "--until", "2026-03-02")["total_usd"] == 0.1
    text = invoke_cli("spend", "report", "--rows", 1).stdout
    assert "Spent $0.70 on 3 calls." in text
    assert "Model (1 of 2)" in text
    assert "glm" not in text
    assert "\x1b" not in text


def test_empty_home_reports_zero_and_creates_no_file(home):
    assert invoke_cli_json("spend", "report")["total_usd"] == 0
    assert "Spent $0.00 on 0 calls." in invoke_cli("spend", "report").stdout
    assert list(home.iterdir()) == []


def test_foreign_database_is_named_in_the_error(home):
    (home / ".hermes").mkdir()
    with closing(sqlite3.connect(home / ".hermes/state.db")) as db:
        db.execute("CREATE TABLE other (x)")

    with pytest.raises(UserError, match=r"Cannot read .*state\.db: no such table"):
        invoke_cli("spend", "report")


def run_compare(*criteria, periods=("..2026-03-02", "2026-03-02..")):
    process = invoke_cli("spend", "compare", *periods, "--json", *(f"--expect={text}" for text in criteria))
    return process.exit_code, list(json.loads(process.stdout)["criteria"].values())


def test_compare_evaluates_each_criterion_and_sets_the_exit_code():
    record_call(1, "0.4", 90_000, 45_000)
    record_call(2, "0.1", 30_000, 24_000)

    assert run_compare() == (0, ["met"] * 4 + ["no data"])
    assert run_compare(periods=("2026-03-02..", "..2026-03-02")) == (1, ["missed"] * 4 + ["no data"])
    assert run_compare("usd_per_call <= -75%", "Cache_Hit_Rate>=0.8") == (0, ["met", "met"])
    assert run_compare("usd_per_call < -75%", "prompt_p50 <= 20000") == (1, ["missed", "missed"])
    assert run_compare("capped_children_rate <= 0.1") == (1, ["no data"])
    assert "-75%" in invoke_cli("spend", "compare", "..2026-03-02", "2026-03-02..").stdout
    record_call(3, "0", 10, basis="unpriced")
    assert run_compare("usd <= -50%") == (1, ["no data"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["..2026-03-02", "2026-03-02.."], "second period has no model calls"),
        (["..now", "..now", "--expect", "usd <= 20%"], "a change with its sign"),
        (["..now", "..now", "--expect", "usd_per_cal <= 1"], "did you mean 'usd_per_call'"),
        (["7d", "1d"], "not a period"),
        (["1d..7d", "1d.."], "is empty"),
        (["01/02/2026..", "1d.."], "not a time"),
        ([], "Give two periods"),
    ],
)
def test_compare_rejects_invalid_periods_and_criteria(arguments, message):
    record_call(1, "0.4", 1000)

    with pytest.raises(UserError, match=message):
        invoke_cli("spend", "compare", *arguments)


@pytest.mark.parametrize(
    ("profile", "directory"), [("default", ".hermes"), ("work", ".hermes/profiles/work")]
)
def test_compare_splits_at_the_last_tuning_by_default(profile, directory, home):
    (home / directory).mkdir(parents=True)
    record_call(1, "0.4", 90_000)
    record_call(3, "0.1", 30_000)
    invoke_cli("tune", "--apply", "--profile", profile)
    os.utime(home / directory / "superpowers-changes/tune.json", (datetime(2026, 3, 2).timestamp(),) * 2)

    assert invoke_cli_json("spend", "compare")["measures"]["usd"] == [0.4, 0.1]


def test_ages_names_and_iso_times_are_parsed():
    assert parse_time(" 7D ", NOW) == NOW - timedelta(days=7)
    assert parse_time("Yesterday", NOW) == datetime(2027, 1, 9)
    assert parse_time("2027-01-02 14:00", NOW) == datetime(2027, 1, 2, 14)
    assert parse_time("2027-01-02T00:00z", NOW).timestamp() == 1798848000


@given(st.text("0123456789-:Tdw+ .") | st.datetimes().map(str) | st.text())
def test_any_text_is_a_time_or_a_clear_error(text):
    try:
        parsed = parse_time(text, NOW)
    except UserError as error:
        assert "is not a time" in str(error)
    else:
        assert parsed is None or parsed.astimezone().tzinfo
