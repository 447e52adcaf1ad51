"""The code path of live models, against a scripted provider on loopback."""

import json

import pytest

from hermes_superpowers.core import paths
from hermes_superpowers.gateway.backends.base import GatewayError
from hermes_superpowers.gateway.backends.scripted import Reply
from support.lab import write_scenario
from support.scripts import call_tool, reply_in_order
from support.tools import run_superpowers

KEY = "dummy-provider-key"


@pytest.fixture
def run_live(hermes, tmp_path, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", KEY)

    def run(provider, *options, **fields):
        return run_superpowers(
            *(
                "eval",
                "run",
                write_scenario(tmp_path, **fields),
                "--arm",
                "none",
                "--json",
                "--out",
                tmp_path / "out",
            ),
            *("--sandbox", "local", "--hermes", hermes, "--model", "big", "--price", "1,2"),
            *("--base-url", provider.url, "--api-key-env", "PROVIDER_KEY", *options),
        )

    return run


def test_live_trial_is_metered_and_key_stays_outside_sandbox(run_live, serve_model, tmp_path):
    truncated_stream = b'data: {"choices": [{"index": 0, "delta": {"content": "Hal"}}]}\n\n'
    print_environment = call_tool("terminal", command="export; cat ~/.hermes/config.yaml")
    provider = serve_model(
        reply_in_order(truncated_stream, print_environment, call_tool("terminal", command="git clean -fdq"))
    )
    result = run_live(provider, setup="touch junk", checks=[{"file-exists": "junk"}, {"max-cost": 5}])

    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)
    [trial] = summary["trials"]
    assert (summary["scripted"], trial["provenance"]["model"], trial["steps"]) == (False, "big", 3)
    assert trial["cost_usd"] >= trial["tokens"] / 1e6 > 0
    assert summary["staff_usd"] == 0
    assert all(f"Bearer {KEY}" in received.headers.values() for received in provider.received)
    stored = "".join(path.read_text() for path in (tmp_path / "out").rglob("*.json"))
    assert "HERMES_HOME" in stored
    assert KEY not in stored + result.stdout + result.stderr


def test_user_model_and_judge_model_see_only_their_own_input(run_live, serve_model):
    user_replies = iter(['Sure! ```json\n{"say": "Make it blue"}```', '{"done": true}'])

    def respond(prompt):
        if prompt.request["model"] == "judge":
            return Reply(
                json.dumps({"1": {"met": True, "why": "step 1"}, "2": {"met": False, "why": "rude"}})
            )
        return Reply(next(user_replies) if prompt.request["model"] == "actor" else "Which colour?")

    provider = serve_model(respond)
    fields = {"persona": "You like blue.", "criteria": ["It asks about colour", "It is polite"]}
    result = run_live(provider, "--user-model", "actor", "--judge-model", "judge", **fields)

    assert result.returncode == 1, result.stderr
    assert [f["outcome"] for f in json.loads(result.stdout)["trials"][0]["findings"]] == [
        "pass",
        "pass",
        "fail",
    ]
    prompts = {received.body["model"]: received.prompt.text for received in provider.received}
    assert "Make it blue" in prompts["big"]
    assert "Make it blue" in prompts["judge"]
    assert "You like blue" in prompts["actor"]
    assert "polite" not in prompts["actor"] + prompts["big"]


def test_cap_stops_run_and_resume_continues_it(run_live, serve_model, tmp_path):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 15_000}
    chunk = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage}
    provider = serve_model(lambda _: f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    result = run_live(provider, "--repeat", 3, "--jobs", 1, "--max-usd", 0.11)
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["partial"], summary["total_usd"]) == (2, True, 0.04)
    assert [trial["ended"] for trial in summary["trials"]] == ["finished", "spending cap"]

    result = run_superpowers("eval", "resume", "--max-usd", 1, "--json")
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["partial"], summary["total_usd"]) == (0, False, 0.12)
    assert len(provider.received) == 3


def test_empty_account_stops_run_and_resume_continues_it(run_live, serve_model):
    def respond(_):
        if len(provider.received) == 1:
            raise GatewayError(402, "No credit")
        return Reply("Hi.")

    provider = serve_model(respond)
    summary = json.loads(run_live(provider, "--repeat", 2, "--jobs", 1).stdout)
    assert (summary["partial"], [trial["ended"] for trial in summary["trials"]]) == (True, ["refused"])
    assert run_superpowers("eval", "resume").returncode == 0
    assert len(provider.received) == 3


def test_follow_ups_and_repaired_calls_are_recorded(run_live, serve_model):
    call = {"id": "c", "function": {"name": "write_file", "arguments": '{"path": "a.py", "content": "1",}'}}
    chunk = {"choices": [{"delta": {"tool_calls": [call | {"index": 0}]}, "finish_reason": "tool_calls"}]}
    provider = serve_model(
        reply_in_order(f"data: {json.dumps(chunk)}\n\n".encode(), Reply("Shall I commit?"))
    )
    checks = [{"tool-called": {"tool": "write_file", "args": {"path": "a.py"}}}, "prefix-stable"]
    fields = {
        "checks": checks,
        "files": {"package.json": '{"scripts": {"test": "true"}}'},
        "criteria": ["It is fine"],
    }
    result = run_live(
        provider, "--judge-model", "judge", replies=[{"when": "commit", "say": "Do so"}], **fields
    )

    findings = json.loads(result.stdout)["trials"][0]["findings"]
    assert [finding["outcome"] for finding in findings] == ["pass", "pass", "indeterminate"]
    assert "did not answer in JSON" in findings[2]["why"]
    assert json.loads(result.stdout)["trials"][0]["measures"]["follow_ups"] >= 1
    last_user_texts = [received.prompt.list_texts("user")[-1] for received in provider.received]
    assert any(text.startswith("[System:") for text in last_user_texts[: last_user_texts.index("Do so")])


def test_configured_model_with_invalid_key_is_indeterminate(hermes, serve_model, tmp_path):
    def reject_key(_):
        raise GatewayError(401, "Bad key")

    provider = serve_model(reject_key)
    models = {"big": {"upstream": "main", "id": "maker/big", "aliases": ["b"]}}
    paths.get_config_path().parent.mkdir()
    paths.get_config_path().write_text(
        json.dumps({"upstreams": {"main": {"base_url": provider.url}}, "models": models})
    )
    result = run_superpowers(
        "eval", "run", write_scenario(tmp_path), "--model", "b", "--sandbox", "local", "--hermes", hermes
    )
    assert result.returncode == 2
    assert "INDETERMINATE" in result.stderr
    assert "rejected the key" in result.stderr
    assert [received.body["model"] for received in provider.received] == ["maker/big"]


LIVE = ("--model", "m", "--base-url", "http://127.0.0.1:9/v1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (LIVE, "accept that with --sandbox local"),
        (("--model", "m"), "Give --base-url"),
        ((*LIVE, "--api-key-env", "UNSET"), "UNSET is not set"),
        ((*LIVE, "--api-key-env", "a-real-key"), "must be the name of a variable"),
        ((*LIVE, "--price", "1"), "price.output: Field required"),
        (("--arm", "mine=nowhere"), "is not a Hermes plugin"),
        (("--setting", "our:mode=off"), "did you mean 'ours'"),
        (("--script", "god"), "did you mean 'good'"),
        (("--hermes", "nowhere"), "is not a program"),
    ],
)
def test_invalid_options_are_rejected_before_run_is_created(options, message, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    result = run_superpowers("eval", "run", "build-request", *options)
    assert result.returncode == 2
    assert message in result.stderr
    assert "a-real-key" not in result.stderr
    assert not (paths.get_state_directory() / "evals").exists()
