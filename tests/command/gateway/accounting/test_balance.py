"""A reserve on the provider's balance."""

import pytest

from hermes_superpowers.gateway.accounting import balance
from support.gateway import MockResponse, call_model, fetch_response


def build_balance_settings(provider, **changes):
    location = {"url": f"{provider.origin}/account", "field": "data.credits", "minus": "data.used"}
    return {"balance": location | {"reserve_usd": 2} | changes}


def build_balance_script(amount):
    return lambda: MockResponse({"data": {"credits": amount, "used": "1"}})


def test_calls_stop_at_reserve_between_balance_refreshes(start_gateway, provider, key_settings):
    provider.account = build_balance_script(3.012)
    address = start_gateway(upstream=key_settings | build_balance_settings(provider, refresh_seconds=3600))
    responses = [call_model(address) for _ in range(4)]

    assert [response.status for response in responses] == [200, 200, 200, 402]
    assert "above a reserve of $2.00" in responses[-1].error["message"]
    assert provider.keys == ["Bearer dummy/key"] * 4
    assert fetch_response(address, "/budget").json["low"]


def test_increased_balance_is_detected(start_gateway, provider):
    provider.account = build_balance_script(3)
    address = start_gateway(upstream=build_balance_settings(provider, refresh_seconds=0))
    assert call_model(address).status == 402

    provider.account = build_balance_script(50)
    assert call_model(address).status == 200


@pytest.mark.parametrize(
    "account", [lambda: MockResponse({}, 500), build_balance_script("NaN"), build_balance_script(None)]
)
def test_unreadable_balance_refuses_calls(start_gateway, provider, account):
    provider.account = account
    response = call_model(start_gateway(upstream=build_balance_settings(provider)))

    assert response.status == 503
    assert "upstreams.main.balance" in response.error["message"]
    assert not provider.received


def test_stale_balance_expires(start_gateway, provider, monkeypatch):
    provider.account = build_balance_script(50)
    address = start_gateway(upstream=build_balance_settings(provider, refresh_seconds=0))
    call_model(address)
    provider.account = lambda: MockResponse({}, 500)
    assert call_model(address).status == 200

    monkeypatch.setattr(balance, "MAX_STALE_SECONDS", -1)
    provider.account = build_balance_script(50)
    call_model(address)
    provider.account = lambda: MockResponse({}, 500)
    assert call_model(address).status == 503


def test_balance_can_have_separate_key(start_gateway, provider, key_settings, monkeypatch):
    monkeypatch.setenv("MANAGEMENT_KEY", "dummy-management")
    provider.account = lambda: (
        build_balance_script(50)() if "management" in provider.keys[-1] else MockResponse({}, 403)
    )
    assert (
        "balance.api_key_env"
        in call_model(start_gateway(upstream=key_settings | build_balance_settings(provider))).error[
            "message"
        ]
    )

    settings = build_balance_settings(provider, api_key_env="MANAGEMENT_KEY")
    assert call_model(start_gateway(upstream=key_settings | settings)).status == 200
    assert provider.keys[1:] == ["Bearer dummy-management", "Bearer dummy/key"]
