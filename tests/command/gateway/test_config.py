import re

import pytest

from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.config import GatewayConfig
from support.gateway import MODEL, write_config
from support.tools import ROOT


def build_upstreams(**keys):
    return {"upstreams": {"main": {"base_url": "https://a.example/v1"} | keys}}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"caps": {"daily": 5}}, "did you mean 'daily_usd'"),
        ({"caps": {"daily_usd": -1}}, "caps.daily_usd"),
        ({"caps": {"daily_usd": "5,50"}}, "caps.daily_usd"),
        ({"caps": {"daily_usd": "NaN"}}, "caps.daily_usd"),
        ({"caps": {"models": {"typo": 1}}}, "unknown model 'typo'"),
        ({"models": {"m": MODEL | {"cheaper": "m"}}}, "models.m.cheaper"),
        ({"models": {"m": MODEL | {"aliases": ["m"]}}}, "already names a model"),
        ({"models": {"m": MODEL | {"extra_body": {"model": "dear"}}}}, "cannot set model"),
        (build_upstreams(base_url="a.example/v1"), "upstreams.main.base_url: must be an absolute URL"),
        (build_upstreams(api="anthropic"), "upstreams.main.api"),
        (
            build_upstreams(api="messages")
            | {"models": {"m": MODEL | {"cheaper": "c"}, "c": {"upstream": "other"}}},
            "must use the same `api`",
        ),
        (build_upstreams(kind="claude"), "did you mean 'claude-cli'"),
        (build_upstreams(kind="claude-cli"), "upstreams.main.base_url: unknown key"),
        (build_upstreams(base_url="https://me:dummy@a.example"), "credentials"),
        (build_upstreams(api_key_env="dummy-key"), "name of a variable"),
        (build_upstreams(api_key_env="KEY", api_key_command=["x"]), "not both"),
    ],
)
def test_config_error_names_key(config, message):
    write_config(config)
    with pytest.raises(UserError, match=re.escape(message)) as caught:
        load_config(GatewayConfig)
    assert "dummy" not in str(caught.value).replace(str(paths.get_config_path()), "")


def test_documented_examples_are_valid():
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/gateway.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        write_config({})
        paths.get_config_path().write_text(example)
        assert load_config(GatewayConfig) != GatewayConfig()
