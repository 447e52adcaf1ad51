from decimal import Decimal

from hermes_superpowers.gateway import daemon
from hermes_superpowers.gateway.accounting.ledger import Charge, Labels, Ledger, get_ledger_path
from support.control import invoke_cli, write_gateway_config
from support.gateway import record_calls
from support.scripts import call_tool

# isort: split
from superpowers_plugin import budget


def test_budget_warning_is_shown_once_and_not_sent_to_model(harness):
    def record_charge(_):
        with Ledger(get_ledger_path()) as ledger:
            record_calls(ledger, [(Labels("cheap"), Charge(Decimal("8.5")))])
        return call_tool("terminal", command="true")

    write_gateway_config(harness.url, caps={"daily_usd": 10})
    with daemon.serve_default_gateway(port=0):
        invoke_cli("connect", "gateway", "--hermes", harness.hermes)
        completed = harness.run(
            "chat", "-Q", "-q", "Go", replies=[call_tool("terminal", command="ls"), record_charge]
        )

    assert completed.stderr.count("Budget: The daily cap has $1.") == completed.stderr.count("Budget:") == 1
    assert completed.stdout.strip() == "Done."
    assert "Budget:" not in harness.pop_prompts()[-1].text


def test_gateway_error_does_not_block_subagents(serve_model, tmp_path):
    server, requests = serve_model(None), []
    server.verify_request = lambda *_: requests.append(1) or True
    model = {"base_url": server.url, "superpowers_gateway": server.url}

    assert budget.check_subagent_budget(tmp_path, {"model": model}) is None  # the server answers 404
    assert requests
