import pytest

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.runs.models import ModelSelection
from support.authoring import invoke_eval, invoke_eval_json

DRY_RUN = ("run", "root-cause", "--dry-run", "--arm", "none", "--arm", "ours")


def test_dry_run_estimates_without_key_request_or_stored_run(serve_model):
    provider = serve_model(lambda _: pytest.fail("a model was called"))
    options = (
        *DRY_RUN,
        "--base-url",
        provider.url,
        "--api-key-env",
        "UNSET",
        "--model",
        "a",
        "--price",
        "3,15,0.3",
    )

    one = invoke_eval_json(*options)
    many = invoke_eval_json(*options, "--repeat", 93)
    two_models = invoke_eval_json(*options, "--model", "b", "--price", "b=6,30,0.6")

    assert (one["trials"], many["trials"], two_models["trials"]) == (2, 186, 4)
    assert (one["detectable_difference"], many["detectable_difference"]) == (None, 0.2)
    assert 0.1 < one["min_usd"] < 0.2 < 2 < one["max_usd"] < 10
    assert many["max_usd"] == pytest.approx(93 * one["max_usd"])
    assert two_models["min_usd"] == pytest.approx(3 * one["min_usd"])
    text = invoke_eval(*options, "--repeat", 93, "--max-usd", 5).stdout
    assert all(part in text for part in ("186 trials", " to $", "20 percentage points", "early, at $5.00"))
    assert not provider.received
    assert not (paths.get_state_directory() / "evals").exists()


def test_dry_run_names_model_without_price():
    text = invoke_eval(*DRY_RUN, "--model", "unlisted", "--base-url", "https://provider.invalid/v1").stdout
    assert "no price for unlisted" in text
    assert "too few trials" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--price", "1,2", "--price", "3,4"), "would replace"),
        (("--price", "bigg=1,2"), "did you mean 'big'"),
    ],
)
def test_price_that_would_be_dropped_is_rejected(options, message):
    with pytest.raises(UserError, match=message):
        invoke_eval(*DRY_RUN, "--model", "big", "--base-url", "https://provider.invalid/v1", *options)


@pytest.mark.parametrize("api", ["messages", "responses", None])
def test_api_option_selects_api_of_upstream(api):
    config = ModelSelection(agent="m", base_url="https://provider.invalid/v1", api=api).build_gateway_config()
    assert config.get_api_name("m") == (api or "chat")
