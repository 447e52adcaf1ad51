import re

import pytest

from hermes_superpowers.agents.settings import AgentsConfig
from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from support.tools import ROOT


def test_config_accepts_bom_crlf_uppercase_and_scalar_lists(home):
    text = "\ufeffagents:\r\n  claude:\r\n  custom: {protocol: ACP, command: my-agent 'a b'}\r\n"
    write_atomic(
        paths.get_config_path(), text + "delegation:\r\n  roots: ~/code\r\n  max_access: Full\r\ncaps: {}\r\n"
    )
    loaded = load_config(AgentsConfig)
    assert loaded.agents["custom"].command == ("my-agent", "a b") and loaded.get_kind("claude") == "claude"
    assert (loaded.delegation.roots, loaded.delegation.max_access) == ((home.resolve() / "code",), "full")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agents: {custom: {protocol: acp}}", "needs a `command`"),
        ("agents: {codex: {base_url: 'http://localhost'}}", "protocol: claude"),
        ("agents: {claude: {api_key_env: a-key}}", "not its value"),
        ("delegation: {roots: [code]}", "starts with / or ~"),
        ("delegation: {commands: ['npm *']}", "no wildcard"),
        ("delegation: {commands: ['']}", "first words"),
        ("delegation: {default_agent: claud}", "did you mean 'claude'"),
    ],
)
def test_invalid_config_error_names_line_and_cause(text, message):
    write_atomic(paths.get_config_path(), text)
    with pytest.raises(UserError, match=f"config.yaml:1: .*{message}"):
        load_config(AgentsConfig)


def test_documented_config_examples_load():
    guide = (ROOT / "docs/delegation.md").read_text()
    examples = re.findall(r"```yaml\n((?:agents|delegation):.*?)```", guide, re.DOTALL)
    assert len(examples) == 3
    for example in examples:
        write_atomic(paths.get_config_path(), example)
        assert load_config(AgentsConfig) != AgentsConfig()
