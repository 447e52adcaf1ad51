"""Selection of Hermes's provider settings for a gateway config that the user wrote."""

import json
import os

import pytest
import yaml

from hermes_superpowers.connections.hermes_probe import HermesRoute, ProbedRequest, ProviderDescription
from hermes_superpowers.connections.routing import SAVED_PROVIDER, ProfileRouter, plan_routing, select_model
from hermes_superpowers.core import processes
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread
from hermes_superpowers.hermes.config.edits import ABSENT, apply_settings
from hermes_superpowers.hermes.config.yaml_text import read_config
from support.control import use_hermes_outside_home
from support.scripts import reply_in_order

ADDRESS = GatewayAddress.on_port(8788, "dummy")
PROVIDERS = {
    name: ProviderDescription(
        auth_type=auth_type, base_url=base_url, key_variables=[f"{name.upper()}_API_KEY"]
    )
    for name, auth_type, base_url in [
        ("openrouter", "api_key", "https://openrouter.ai/api/v1"),
        ("deepseek", "api_key", "https://api.deepseek.com/v1"),
        ("nous", "oauth_device_code", "https://inference-api.nousresearch.com/v1"),
    ]
}
OPENROUTER_URL = "https://openrouter.ai/api/v1/chat/completions"
OPENROUTER_ROUTE = HermesRoute(
    provider="openrouter",
    request=ProbedRequest(
        url=OPENROUTER_URL, model="lab/large", key_header="authorization", key="sk-or-v1-dummy"
    ),
    providers=PROVIDERS,
)
HERMES_CONFIG = {"model": {"provider": "openrouter", "default": "lab/large", "context_length": 1_000_000}}


def plan_for_upstream(base_url, config=HERMES_CONFIG, variables=(), route=OPENROUTER_ROUTE, **model):
    gateway = GatewayConfig(
        upstreams={"main": {"base_url": base_url}},
        models={"m": {"upstream": "main", "id": "lab/small", **model}},
    )
    return plan_routing(route, config, gateway, "m", ADDRESS, variables)


def test_select_model_prefers_the_current_model_and_never_guesses():
    models = GatewayConfig(
        models={"large": {"upstream": "main"}, "small": {"upstream": "main", "id": "x/s"}}
    ).models

    assert select_model(models, None, "x/s") == "small"
    with pytest.raises(UserError, match="large, small"):
        select_model(models, None, "other")
    with pytest.raises(UserError, match="unknown gateway model"):
        select_model(models, "medium", "x/s")
    with pytest.raises(UserError, match="has no models"):
        select_model({}, None)


@pytest.mark.parametrize(("context_length", "expected"), [(None, ABSENT), (70_000, 70_000)])
def test_another_model_of_the_same_provider_replaces_the_context_length(context_length, expected):
    routing = plan_for_upstream("https://openrouter.ai/api/v1/", context_length=context_length)
    assert routing.settings == {"model.default": "lab/small", "model.context_length": expected}
    assert routing.variables == {"OPENROUTER_API_KEY": "sk-or-v1-supplied-by-the-gateway"}


def test_provider_routing_keeps_the_provider_in_front_of_an_unknown_upstream():
    config = HERMES_CONFIG | {"provider_routing": {"data_collection": "deny"}}
    routing = plan_for_upstream("https://relay.example/v1", config)
    assert "model.provider" not in routing.settings
    assert routing.upstream_names[OPENROUTER_URL] == "main"


@pytest.mark.parametrize(
    ("variables", "expected"), [(["DEEPSEEK_API_KEY"], "deepseek"), ([], SAVED_PROVIDER)]
)
def test_upstream_of_another_provider_uses_its_profile_if_hermes_has_its_key(variables, expected):
    routing = plan_for_upstream("https://api.deepseek.com/v1", variables=variables)
    assert routing.settings["model.provider"] == expected
    assert OPENROUTER_URL not in routing.upstream_names


def test_expired_login_is_reported_and_not_replaced_by_a_custom_provider():
    with pytest.raises(UserError, match="no valid login for its provider 'nous'"):
        plan_for_upstream(PROVIDERS["nous"].base_url, route=HermesRoute(provider="nous", providers=PROVIDERS))


def test_profile_router_reaches_a_model_on_each_api(hermes, serve_model, monkeypatch, home, tmp_path):
    provider, unused = serve_model(reply_in_order()), serve_model(reply_in_order())
    base_home = use_hermes_outside_home(monkeypatch, home, unused.url)
    apis = {"messages": "/v1/messages", "responses": "/v1/responses"}
    gateway = GatewayConfig(
        upstreams={api: {"base_url": provider.url, "api": api} for api in apis},
        models={api: {"upstream": api, "id": f"lab-{api}"} for api in apis},
    )
    router = ProfileRouter(hermes, base_home, read_config(base_home), gateway)

    with serve_in_thread(gateway, ledger=tmp_path / "ledger.db") as address:
        for api in apis:
            routing = router.route_profile(
                tmp_path / api, address.for_bucket("a:b"), router.select_model(api)
            )
            config = apply_settings(read_config(base_home), routing.settings)
            (tmp_path / api / "config.yaml").write_text(yaml.safe_dump(config))
            variables = {**os.environ, **routing.variables, "HERMES_HOME": str(tmp_path / api)}
            assert "Done." in processes.check_output(
                [hermes, "-z", "Hi"], env=variables, cwd=home, timeout=240
            )

    assert [(item.path, item.body["model"]) for item in provider.received] == [
        (path, f"lab-{api}") for api, path in apis.items()
    ]
    assert "supplied-by" not in json.dumps([item.headers for item in provider.received])
    assert not unused.received
