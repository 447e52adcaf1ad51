"""A trial's gateway applies the user's current caps."""

from hermes_superpowers.core import paths
from hermes_superpowers.evals.trial.metering import TrialGateway
from hermes_superpowers.evals.trial.model_client import ModelCallError
from hermes_superpowers.gateway.backends.scripted import Reply
from hermes_superpowers.gateway.config import GatewayConfig
from support.tools import wait_until


def test_cap_lowered_during_trial_stops_requests(serve_model):
    provider = serve_model(lambda _: Reply('{"ok": true}'))
    model = {"upstream": "main", "price": {"input": 1, "output": 2}}
    config = {
        "upstreams": {"main": {"base_url": provider.url}},
        "models": {"m": model},
        "caps": {"daily_usd": 50},
    }
    gateway = TrialGateway(GatewayConfig.model_validate(config), "test")
    with gateway.serve(script=None) as address:
        client = gateway.create_client(address, "m", "trial")

        def get_end_reason():
            try:
                client.request_json("Answer.", "Hello")
            except ModelCallError as error:
                return error.end_reason
            return None

        assert get_end_reason() is None
        paths.get_config_path().parent.mkdir(exist_ok=True)
        paths.get_config_path().write_text("caps: {daily_usd: 0}\n")
        assert wait_until(get_end_reason, timeout_seconds=30) == "spending cap"
    assert gateway.read_cost_usd("trial") > gateway.read_cost_usd("harness") == 0
