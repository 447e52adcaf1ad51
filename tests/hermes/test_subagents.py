"""Subagents' budget check, briefs and results, on real Hermes."""

import json
from decimal import Decimal

from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.accounting.ledger import Charge, Labels, Ledger, get_ledger_path
from hermes_superpowers.gateway.backends.base import GatewayError
from support.control import invoke_cli, invoke_cli_json, write_gateway_config
from support.gateway import record_calls
from support.plugin_harness import is_subagent, load_skill
from support.scripts import call_tool

# isort: split
from superpowers_plugin.subagents.briefs import CONTRACT

DELEGATE = call_tool("delegate_task", goal="Count the files")
TWO_STEPS = [call_tool("terminal", command=f"echo {step}") for step in range(2)]


def parse_results(prompts):
    return [json.loads(result) for prompt in prompts if not is_subagent(prompt) for result in prompt.results]


def test_delegation_is_blocked_when_budget_is_low(harness):
    def spend_then_delegate(prompt):
        with Ledger(get_ledger_path()) as ledger:
            record_calls(ledger, [(Labels("cheap"), Charge(Decimal("9.5")))])
        return call_tool("delegate_task", goal="Count them again")

    write_gateway_config(harness.url, caps={"daily_usd": 10})
    with daemon.serve_default_gateway(port=0):
        invoke_cli("connect", "gateway", "--hermes", harness.hermes)
        harness.run("-z", "Delegate twice", replies=[DELEGATE, spend_then_delegate])

    prompts = harness.pop_prompts()
    allowed, refused = parse_results(prompts)
    assert allowed["results"][0]["status"] == "completed"
    assert "the budget is nearly gone. The daily cap has $0.4" in refused["error"]
    assert sum(map(is_subagent, prompts)) == 1
    [session_id] = invoke_cli_json("spend", "report")["by_session"].values()
    assert session_id["calls"] == len(prompts)


def test_contract_is_added_only_while_skill_allows_edits(harness):
    batch = call_tool("delegate_task", tasks=[{"goal": "One", "context": "Mind the tabs."}, {"goal": "Two"}])
    again = call_tool("delegate_task", goal="Count them again")

    replies = [DELEGATE, load_skill("test-driven-development"), batch, load_skill("brainstorming"), again]

    harness.run("chat", "-Q", "-q", "Go", replies=replies)

    prompts = harness.pop_prompts()
    assert (
        parse_results(prompts)[-1]["results"][0]["summary"] == "Done."
    )  # Hermes alone would exit without it
    briefs = [prompt.text for prompt in prompts if is_subagent(prompt)]
    assert [brief.count(CONTRACT) for brief in briefs] == [0, 1, 1, 0]
    assert any(f"Mind the tabs.\n\n{CONTRACT}" in brief for brief in briefs)


def test_truncated_subagent_is_not_reported_as_completed(harness):
    def raise_error(prompt):
        raise GatewayError(402, "Out of credit")

    harness.configure({"delegation": {"max_iterations": 2}})
    harness.subagent_replies.extend([*TWO_STEPS, raise_error])

    harness.run(
        "-z", "Go", replies=[call_tool("delegate_task", goal=goal) for goal in ("One", "Two", "Three")]
    )

    capped, refused, finished = (result["results"][0] for result in parse_results(harness.pop_prompts()))
    assert (capped["status"], refused["status"], finished["status"]) == ("incomplete", "failed", "completed")
    assert "ran out of iterations" in capped["note"]


def test_truncated_background_subagent_is_reported(harness):
    def list_async_results():
        return [r.prompt for r in harness.received if r.prompt.tools and "[ASYNC DELEGATION" in r.prompt.text]

    harness.configure({"delegation": {"max_iterations": 2}})
    harness.subagent_replies.extend(TWO_STEPS)

    with harness.start_repl() as repl_session:
        repl_session.run_turn("Go", DELEGATE)
        repl_session.wait_until(list_async_results)

    assert "ran out of iterations" in list_async_results()[0].list_texts("user")[-1]
