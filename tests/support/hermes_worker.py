"""Runs in Hermes's interpreter, so that one process serves many Hermes homes.

Each line of stdin is `[action, home]` in JSON, and the result is one line of JSON on stdout.
"""

import importlib.util
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

GUEST_DIRECTORY = Path(__file__).resolve().parents[2] / "src/hermes_superpowers/guest"


def import_file(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe_route(home):
    return import_file("route_probe", GUEST_DIRECTORY / "route_probe.py").describe_route()


def run_conversation(home):
    """Run one turn with reasoning and privacy settings, then one auxiliary call, and return the answers."""
    from agent.auxiliary_client import call_llm
    from hermes_cli.config import load_config
    from hermes_cli.runtime_provider import resolve_runtime_provider
    from run_agent import AIAgent

    # Hermes 0.19.0 discovers provider plugins once, in the home that it starts with.
    for path in home.glob("plugins/model-providers/superpowers-gateway/__init__.py"):
        import_file("gateway_redirect", path)
    config = load_config()
    runtime = resolve_runtime_provider(target_model=config["model"]["default"])
    agent = AIAgent(
        **{name: runtime.get(name) for name in ("api_key", "base_url", "provider", "api_mode")},
        model=config["model"]["default"],
        session_id="session-1",
        reasoning_config=config["test_reasoning"],
        provider_data_collection="deny",
        enabled_toolsets=["todo"],
        quiet_mode=True,
        skip_context_files=True,
        skip_memory=True,
    )
    answers = [agent.run_conversation("Plan it.")["final_response"]]
    with suppress(Exception):
        summary = call_llm(task="compression", messages=[{"role": "user", "content": "Summarize."}])
        answers.append(summary.choices[0].message.content)
    return answers


def serve_requests():
    from hermes_cli.env_loader import load_hermes_dotenv

    output, sys.stdout = sys.stdout, sys.stderr
    initial_variables = dict(os.environ)
    for line in sys.stdin:
        action, home = json.loads(line)
        os.environ.clear()
        os.environ.update(initial_variables, HERMES_HOME=home)
        load_hermes_dotenv(hermes_home=home)
        if auxiliary_client := sys.modules.get("agent.auxiliary_client"):
            auxiliary_client.shutdown_cached_clients()
            auxiliary_client.clear_runtime_main()
        try:
            result = {"describe": describe_route, "converse": run_conversation}[action](Path(home))
        except Exception as error:
            result = repr(error)
        print(json.dumps(result), file=output, flush=True)


if __name__ == "__main__":
    serve_requests()
