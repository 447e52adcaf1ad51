"""For each provider of real Hermes, the request through the gateway equals the direct one.

Providers keep their real host names: both Hermes and the gateway reach the scripted model through a proxy.
"""

import json
import os
import re
import subprocess
from collections import defaultdict
from contextlib import contextmanager

import pytest

from hermes_superpowers.connections.gateway import build_gateway_change
from hermes_superpowers.connections.gateway_options import GatewayOptions
from hermes_superpowers.connections.hermes_probe import HermesRoute
from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.accounting.ledger import Ledger, get_ledger_path
from hermes_superpowers.gateway.apis import chat, find_api
from hermes_superpowers.gateway.backends.scripted import Reply, ToolCall, build_scripted_completion
from hermes_superpowers.guest.offline_home import write_offline_home
from hermes_superpowers.hermes.config.change_plan import plan_change
from support import hermes_worker
from support.provider_network import ProviderNetwork
from support.tools import ROOT

KEY = "dummy-provider-key"
# The models and settings for which Hermes has special handling. Every other provider gets `test-model`.
VARIANTS = {
    "alibaba": [{"default": "qwen3.5-plus"}],
    "anthropic": [{"default": "claude-sonnet-4-6"}],
    "azure-foundry": [{"default": "gpt-4.1", "base_url": "https://example.openai.azure.com/openai/v1"}],
    "custom": [{"base_url": "https://llm.example.com/v1", "api_key": KEY}],
    "deepseek": [{"default": "deepseek-v4-pro"}],
    "gemini": [
        {"default": "gemini-3.5-flash"},
        {
            "default": "gemini-3.5-flash",
            "base_url": "https://generativelanguage.googleapis.com/v1beta/openai",
        },
    ],
    "kimi-coding": [{"default": "kimi-k2.6"}],
    "minimax": [{"default": "MiniMax-M3"}],
    "openai-api": [{"default": "gpt-5.6"}],
    "opencode-zen": [{"default": "glm-5"}, {"default": "claude-sonnet-4-6"}, {"default": "gpt-5.6"}],
    "openrouter": [{"default": "anthropic/claude-sonnet-4.6"}, {"default": "z-ai/glm-5.3-flash:nitro"}],
    "xai": [{"default": "grok-4"}],
    "zai": [{"default": "glm-5.2", "base_url": "https://api.z.ai/api/paas/v4"}],
}
OUTPUT_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
CONNECTION_HEADERS = ("content-length", "connection", "accept-encoding")
API_TITLES = {"chat": "Chat Completions", "messages": "Messages", "responses": "Responses"}


def reply_with_one_tool_round(network, prompt):
    if not prompt.tools or prompt.results:
        return Reply("Done.")
    reply = Reply(calls=(ToolCall(prompt.tools[0], {}, "call_1"),))
    if find_api(network.received[-1].path) is not chat:
        return reply
    reasoning = {"choices": [{"index": 0, "delta": {"reasoning_content": "I need a plan."}}]}
    return chat.encode_event(reasoning) + chat.encode_completion(
        build_scripted_completion(reply, prompt), stream=True
    )


@contextmanager
def start_worker(hermes, variables):
    command = [hermes.with_name("python"), "-P", hermes_worker.__file__]
    streams = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
        "text": True,
    }
    with processes.start_process(
        command, env={**os.environ, **variables}, cwd=variables["HOME"], **streams
    ) as worker:

        def call_worker(action, hermes_home):
            print(json.dumps([action, str(hermes_home)]), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        yield call_worker


def create_home(directory, provider_name, provider, variant):
    write_offline_home(directory, "", {"platform_toolsets": {"cli": ["todo"]}})
    path = directory / ".hermes/config.yaml"
    model = {"provider": provider_name, "default": "test-model", "context_length": 200_000} | variant
    reasoning = {"enabled": False} if provider_name == "zai" else {"enabled": True, "effort": "high"}
    config = json.loads(path.read_text()) | {"model": model, "test_reasoning": reasoning}
    path.write_text(json.dumps(config))
    if provider.auth_type == "api_key":
        names = provider.key_variables[:1]
        lines = [f"{name}={KEY}\n" for name in names] + ["LM_BASE_URL=https://lmstudio.example.com/v1\n"]
        path.with_name(".env").write_text("".join(lines))
    return path.parent


def describe_request(received):
    """Return all of a request but its output limit and the headers of its connection."""
    # Newer Hermes gives each auxiliary call to OpenCode a random session id.
    headers = {
        name.lower(): re.sub(r"^oneshot-\w+", "oneshot", value) for name, value in received.headers.items()
    }
    return {
        "path": received.path,
        "headers": {name: value for name, value in headers.items() if name not in CONNECTION_HEADERS},
        "body": {name: value for name, value in received.body.items() if name not in OUTPUT_LIMIT_FIELDS},
    }


def record_conversation(call_worker, network, hermes_home):
    network.received.clear()
    answers = call_worker("converse", hermes_home)
    requests = [
        received for received in network.received if re.search("Plan it|Summarize", received.prompt.text)
    ]
    return answers, list(map(describe_request, requests))


def format_provider_table(outcomes):
    rows = [f"| `{name}` | {'; '.join(dict.fromkeys(texts))} |\n" for name, texts in sorted(outcomes.items())]
    return "| `model.provider` | Through the gateway |\n|---|---|\n" + "".join(rows)


@pytest.mark.timeout(900)
def test_every_provider_receives_the_same_request_or_is_refused_by_name(
    hermes, gateway_port, home, tmp_path, pytestconfig, subtests
):
    options = GatewayOptions.parse(None, "1,2", daily_usd="100")
    outcomes, direct_conversations = defaultdict(list), {}
    network = ProviderNetwork(lambda prompt: reply_with_one_tool_round(network, prompt), tmp_path)
    with (
        network,
        start_worker(
            hermes, {**network.variables, **write_offline_home(home, network.url, {})}
        ) as call_worker,
    ):
        providers = HermesRoute(**call_worker("describe", home / ".hermes")).providers
        for name, provider in providers.items():
            for index, variant in enumerate(VARIANTS.get(name, [{}])):
                hermes_home = create_home(tmp_path / f"{name}-{index}", name, provider, variant)
                route = HermesRoute(provider=name, providers=providers)
                if provider.auth_type == "api_key":  # without credentials, cloud SDKs query metadata services
                    route = HermesRoute(**call_worker("describe", hermes_home))
                try:
                    change = build_gateway_change(hermes_home, options, lambda _, route=route: route)
                except UserError as error:
                    assert repr(name) in str(error)
                    assert provider.auth_type != "api_key" or name == "gemini", str(error)
                    outcomes[name].append(
                        "Refused: " + ("native API" if name == "gemini" else "not an API key")
                    )
                    continue
                direct_conversations[hermes_home] = record_conversation(call_worker, network, hermes_home)
                plan_change(change, hermes_home).apply()
                outcomes[name].append(API_TITLES[find_api(route.request.url).NAME])

        for hermes_home, direct_conversation in direct_conversations.items():
            with subtests.test(hermes_home.parent.name):
                answers, requests = direct_conversation
                # With this address, Hermes 0.19.0's auxiliary call to Gemini fails without the gateway too.
                assert answers == ["Done."] * (len(requests) - 1) and len(requests) in (2, 3)
                assert len(requests) == 3 or hermes_home.parent.name == "gemini-1"
                assert record_conversation(call_worker, network, hermes_home) == direct_conversation

    with Ledger(get_ledger_path()) as ledger:
        assert (
            ledger.get_total().calls
            >= sum(len(requests) for _, requests in direct_conversations.values())
            > 90
        )
    bodies = {
        path.parent.name: json.dumps(requests[1]) for path, (_, requests) in direct_conversations.items()
    }
    # The comparison covers the handling that Hermes applies only to these providers.
    assert '"data_collection": "deny"' in bodies["openrouter-1"]
    assert '"reasoning_content": "I need a plan."' in bodies["kimi-coding-0"]
    assert '"thinking": {"type": "disabled"}' in bodies["zai-0"]
    assert '"path": "/v1/responses"' in bodies["openai-api-0"]
    assert all("cache_control" in bodies[name] for name in ("anthropic-0", "alibaba-0", "openrouter-0"))
    if not pytestconfig.getoption("hermes"):
        table = format_provider_table(outcomes)
        assert table in (ROOT / "docs/connections.md").read_text(), f"Replace the table with:\n{table}"
