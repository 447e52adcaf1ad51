"""A user's machine for the commands that configure, read and schedule Hermes."""

import json
import os

from typer.testing import CliRunner

from hermes_superpowers.cli import app
from hermes_superpowers.core import paths, processes
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.guest.offline_home import write_offline_home


def use_hermes(monkeypatch, home, url, config=None):
    """Give this test an offline Hermes home with the provider at `url` and with `config`, and return it."""
    for name, value in write_offline_home(home, url, config or {}).items():
        monkeypatch.setenv(name, value)
    return home / ".hermes"


def use_hermes_outside_home(monkeypatch, home, url, config=None):
    """Like `use_hermes`, but not in `~/.hermes`, whose credentials Hermes refuses to use under pytest."""
    hermes_home = use_hermes(monkeypatch, home / "data", url, config)
    monkeypatch.setenv("HOME", str(home))
    return hermes_home


def write_gateway_config(url, **sections):
    """Write a config with `sections` and one model at `url`: `cheap`, at $1 per million tokens."""
    model = {
        "upstream": "main",
        "id": "lab/cheap-1",
        "max_output_tokens": 1000,
        "price": {"input": 1, "output": 1},
    }
    config = {"upstreams": {"main": {"base_url": url}}, "models": {"cheap": model}, **sections}
    write_atomic(paths.get_config_path(), json.dumps(config))


def invoke_cli(*arguments):
    """Run the command with `arguments` in this process. A UserError is raised, not printed."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def invoke_cli_json(*arguments):
    """Run the command with `arguments` and `--json`, and return the parsed output."""
    return json.loads(invoke_cli(*arguments, "--json").stdout)


def run_one_shot(hermes, prompt, cwd):
    """Run `hermes -z prompt` in `cwd`, and return the answer."""
    return processes.run_process([hermes, "-z", prompt], cwd=cwd, env=os.environ, timeout=240).stdout.strip()


def is_subagent_prompt(prompt):
    """Return True if `prompt` is a subagent's."""
    return bool(prompt.tools) and "delegate_task" not in prompt.tools
