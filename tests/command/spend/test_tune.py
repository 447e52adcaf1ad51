import json
import math
import os

import pytest

from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.hermes.config.yaml_text import read_config
from hermes_superpowers.hermes.history import MessageSummary, SessionUsage, read_usage
from hermes_superpowers.spend import savings
from hermes_superpowers.spend.prefix_cost import _list_nested_tools
from hermes_superpowers.spend.rates import RateEstimator, compute_token_cost
from hermes_superpowers.spend.tuning import LIMIT_SETTINGS
from support.control import (
    invoke_cli,
    invoke_cli_json,
    is_subagent_prompt,
    run_one_shot,
    use_hermes,
    write_gateway_config,
)
from support.scripts import call_tool, reply_in_order

# These settings show only over tens of turns, so the agent that Hermes builds is asked for them.
SESSION_SCRIPT = """
import json, sys
from run_agent import AIAgent
agent = AIAgent(base_url=sys.argv[1], api_key="dummy", provider="custom", model="scripted", quiet_mode=True)
from gateway.session_context import declare_stateless_channel
declare_stateless_channel()
trigger = agent.context_compressor.threshold_tokens
limits = [trigger, agent._skill_nudge_interval, agent._memory_nudge_interval]
agent._skill_nudge_interval = 0
agent.run_conversation("Go")
print("\\n" + json.dumps(limits))
"""


@pytest.mark.parametrize("tuned", [False, True])
def test_each_limit_has_its_stated_effect_on_real_hermes(
    tuned, hermes, serve_model, monkeypatch, home, tmp_path
):
    (tmp_path / "big.txt").write_text(("word " * 30 + "\n") * 400)
    parent_script = reply_in_order(
        call_tool("terminal", command="cat big.txt"),
        call_tool("read_file", path="big.txt"),
        call_tool("delegate_task", goal="Report"),
        *(call_tool("terminal", command="false") for _ in range(7)),
    )
    model = serve_model(
        lambda prompt: (
            Reply("A line of report.\n" * 700) if is_subagent_prompt(prompt) else parent_script(prompt)
        )
    )
    use_hermes(monkeypatch, home, model.url, {"skills": None, "memory": None})
    if tuned:
        assert invoke_cli_json("tune", "--apply")["reasons"].keys() == LIMIT_SETTINGS.keys()

    output = processes.check_output(
        [hermes.with_name("python"), "-c", SESSION_SCRIPT, model.url],
        cwd=tmp_path,
        env=os.environ,
        timeout=240,
    )

    assert json.loads(output.splitlines()[-1]) == ([54_400, 40, 40] if tuned else [150_000, 10, 10])
    command, read, summary, *failures = map(len, model.received[-1].prompt.list_texts("tool"))
    assert [command < 17_000, read < 32_000, summary < 9_000, len(failures) < 7] == [tuned] * 4


def test_tune_only_proposes_until_asked_and_can_be_undone(home):
    config = home / ".hermes/config.yaml"
    config.parent.mkdir()
    text = "model: glm\ntool_output: {max_bytes: 9000}  # strict\nmemory: {nudge_interval: 0}\n"
    config.write_text(text)

    preview = invoke_cli("tune", "--skip", "file_read_max_chars")
    assert "+ model.context_length: 64000\n    Every call resends" in preview.stdout
    assert not any(key in preview.stdout for key in ("max_bytes", "memory.", "file_read"))
    assert config.read_text() == text

    invoke_cli("tune", "--apply")
    assert read_config(config.parent)["model"] == {"default": "glm", "context_length": 64_000}
    assert invoke_cli_json("tune")["diff"] == []
    invoke_cli("tune", "--undo")
    assert config.read_text() == text
    with pytest.raises(UserError, match=r"did you mean 'tool_output\.max_bytes'"):
        invoke_cli("tune", "--skip", "tool_output.maxbytes")


def test_unused_toolsets_are_priced_and_dropped_on_real_hermes(
    hermes, serve_model, monkeypatch, home, tmp_path
):
    model = serve_model(
        reply_in_order(
            call_tool("execute_code", code="print(1)"),
            call_tool("terminal", command="seq 100000 105000"),
            *(call_tool("terminal", command=f"echo {index}") for index in range(8)),
        )
    )
    write_gateway_config(model.url)
    hermes_home = use_hermes(
        monkeypatch,
        home,
        model.url,
        {"model": {"default": "cheap"}, "platform_toolsets": {"cli": ["hermes-cli", "my-server", "no_mcp"]}},
    )
    run_one_shot(hermes, "Work", tmp_path)
    call_count, schemas_before = len(model.received), model.received[0].body["tools"]
    config_before = (hermes_home / "config.yaml").read_text()

    assert "hermes is not on PATH" in invoke_cli_json("spend", "report")["prefix_error"]
    assert "Toolsets were not examined" in invoke_cli_json("tune")["notices"][0]
    prefix = invoke_cli_json("spend", "report", "--hermes", hermes)["prefix"]
    delegation = prefix["by_toolset"]["delegation"]
    [schema] = [schema for schema in schemas_before if schema["function"]["name"] == "delegate_task"]
    assert delegation["tokens"] == pytest.approx(len(json.dumps(schema)) / 4, rel=0.05)
    assert (prefix["calls"], delegation["tool_calls"]) == (call_count, 0)
    assert prefix["by_toolset"]["terminal"]["tool_calls"] == 9
    # The model costs a dollar for a million tokens, cached or not.
    assert delegation["usd"] == pytest.approx(delegation["tokens"] * call_count / 1e6, rel=0.05)
    assert 0 < prefix["usd"] <= sum(row.prompt_tokens for row in read_usage(hermes_home, 0, math.inf)) / 1e6
    assert "(system prompt)" in invoke_cli("spend", "report", "--hermes", hermes).stdout
    assert "cannot start subagents" in invoke_cli("tune", "--hermes", hermes).stdout

    result = invoke_cli_json("tune", "--apply", "--skip", "memory", "--hermes", hermes)

    proposals = {proposal["name"]: proposal for proposal in result["proposals"]}
    assert proposals["delegation"]["saving_usd"] == pytest.approx(delegation["usd"])
    assert all(proposal["saving_usd"] > 0 and proposal["loss"] for proposal in proposals.values())
    assert proposals.keys() & LIMIT_SETTINGS.keys() == {"tool_output.max_bytes"}
    assert {"my-server", "no_mcp"} <= set(read_config(hermes_home)["platform_toolsets"]["cli"])
    run_one_shot(hermes, "Work again", tmp_path)
    tools = set(model.received[-1].prompt.tools)
    assert {"terminal", "read_file", "skill_view", "execute_code", "memory"} <= tools
    assert "delegate_task" not in tools
    invoke_cli("tune", "--undo")
    assert json.loads(config_before) == read_config(hermes_home)


def create_usage(model="unlisted", calls=4, prompt_tokens=4000, cache_read_tokens=0, usd=None):
    return SessionUsage("s", "s", "", model, "", 1.8e9, calls, prompt_tokens, 0, cache_read_tokens, 0, usd)


def test_token_cost_follows_the_recorded_cost_and_the_cache():
    estimator = RateEstimator()
    assert estimator.estimate_rates(create_usage()) is None
    assert estimator.estimate_rates(create_usage("gpt-4o")).input == pytest.approx(2.5e-6)

    # 1,000 uncached tokens at $0.001, and 3,000 cached ones at a tenth of that.
    usage = create_usage(cache_read_tokens=3000, usd=1.3)
    rates = estimator.estimate_rates(usage)
    assert (rates.input, rates.cache_read) == pytest.approx((0.001, 0.0001))
    assert compute_token_cost(usage, rates, 500) == pytest.approx((0.001 + 3 * 0.0001) / 4)
    assert compute_token_cost(create_usage(), rates, 500) == pytest.approx(0.001)


def test_limit_savings_count_every_later_request():
    def create_message(role, characters=0, tool_name=None, tool_calls=(), is_compaction=False):
        return MessageSummary("s", role, tool_name, characters, list(tool_calls), is_compaction)

    retry = create_message("assistant", tool_calls=[("terminal", "false")])
    messages = [
        create_message("user"),
        create_message("tool", 20_000, "terminal"),
        create_message("tool", 20_000, "read_file"),
        *[retry] * 7,
        create_message("user", is_compaction=True),
        *[create_message("assistant")] * 3,
    ]
    proposed = {key: setting.value for key, setting in LIMIT_SETTINGS.items()}
    usage = create_usage(calls=10, prompt_tokens=570_000)

    assert savings._replay_session(messages, usage, dict.fromkeys(proposed, 10), proposed) == {
        "tool_output.max_bytes": 7 * 1000,
        "file_read_max_chars": 0,
        "model.context_length": 7 * (60_000 - 54_400),
        "tool_loop_guardrails.hard_stop_enabled": 2 * 57_000,
        "skills.creation_nudge_interval": 57_000,
        "memory.nudge_interval": 0,
    }


def test_tools_called_through_a_wrapper_count_as_used():
    call = {"name": "cronjob_manage", "arguments": {}}
    for arguments in (call, {"calls": [call]}, {"calls": json.dumps([call])}):
        assert _list_nested_tools("tool_call", json.dumps(arguments)) == ["cronjob_manage"]
    assert _list_nested_tools("execute_code", '{"code": "web_search(query)"}') == ["web_search"]
