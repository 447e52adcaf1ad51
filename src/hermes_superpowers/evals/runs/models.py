"""The models of a run, and the gateway configuration that serves them."""

import os
from collections.abc import Sequence
from typing import Any

from pydantic import Field, ValidationError

from hermes_superpowers.core.config import load_config
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.evals.evidence.model import StoredModel
from hermes_superpowers.evals.runs.arms import Arm
from hermes_superpowers.evals.trial.metering import SCRIPTED_MODEL
from hermes_superpowers.gateway.apis import ApiName
from hermes_superpowers.gateway.config import GatewayConfig

_COMMAND_LINE_UPSTREAM = "eval"

type PriceRates = dict[str, str]


class ModelSelection(StoredModel):
    """The model options of a run. It contains no key."""

    agent: str | None = None
    """None selects the scripted model. An arm's own model overrides it."""
    user: str | None = None
    judge: str | None = None
    script: str | None = None
    base_url: str | None = None
    api: ApiName | None = None
    """The API at `base_url`. None means Chat Completions."""
    api_key_env: str | None = None
    price: PriceRates | None = None
    """The price of each agent model that `model_prices` omits."""
    model_prices: dict[str, PriceRates] = Field(default_factory=dict)

    @property
    def live_models(self) -> list[str]:
        return [name for name in (self.agent, self.user, self.judge) if name]

    def select_for_arm(self, arm: Arm) -> ModelSelection:
        """Return the selection that the trials of `arm` use."""
        return self.model_copy(update={"agent": arm.model or self.agent})

    def build_gateway_config(self) -> GatewayConfig:
        """Return a config with these models, from the options or the user's config, and the user's caps.

        Raise UserError if a model is unknown or an option is invalid.
        """
        user_config = load_config(GatewayConfig) if self.live_models else GatewayConfig()
        keys = {alias: key for key, model in user_config.models.items() for alias in (key, *model.aliases)}
        models: dict[str, Any] = {
            SCRIPTED_MODEL: {"upstream": SCRIPTED_MODEL, "price": {"input": 0, "output": 0}}
        }
        upstreams: dict[str, Any] = {}
        for name in self.live_models:
            # The agent's model is at `base_url`. So are the user's and the judge's, unless configured.
            if self.base_url and (name == self.agent or name not in keys):
                key, model = name, {"upstream": _COMMAND_LINE_UPSTREAM}
                upstreams[_COMMAND_LINE_UPSTREAM] = self.model_dump(
                    include={"base_url", "api", "api_key_env"}
                )
            elif name in keys:
                key = keys[name]
                model = user_config.models[key].model_dump(exclude={"cheaper"})  # a trial uses only one model
                upstreams |= {
                    k: value for k, value in user_config.upstreams.items() if k == model["upstream"]
                }
            else:
                raise UserError(
                    "Give --base-url, or a model of config.yaml: "
                    + format_unknown_name_error("model", name, keys)
                )
            price = self.model_prices.get(name) or (self.price if name == self.agent else None)
            models.setdefault(key, model | ({"price": price} if price else {}))
        model_caps = {key: usd for key, usd in user_config.caps.models.items() if key in models}
        caps = user_config.caps.model_copy(update={"models": model_caps})
        try:
            return GatewayConfig.model_validate(
                {"upstreams": upstreams, "models": models, "caps": caps, "gateway": user_config.gateway}
            )
        except ValidationError as error:
            problem = error.errors()[0]  # the full error would quote a key that was given by mistake
            location = ".".join(map(str, problem["loc"][2:]))
            raise UserError(f"{location}: {problem['msg'].removeprefix('Value error, ')}") from None

    def validate_options(self, arms: Sequence[Arm], *, needs_key: bool) -> None:
        """Raise UserError if the options conflict, or if `needs_key` is true and the key is not exported."""
        if not self.live_models and (self.base_url or self.api or self.api_key_env or self.price):
            raise UserError(
                "--base-url, --api, --api-key-env and --price describe a live model. Name it with --model."
            )
        if self.agent and self.script:
            raise UserError("--script selects a scripted model. Omit either it or --model.")
        names = {*self.live_models, *(arm.model for arm in arms if arm.model)}
        for name in self.model_prices.keys() - names:
            raise UserError(f"--price: {format_unknown_name_error('model', name, names)}")
        for arm in arms:
            self.select_for_arm(arm).build_gateway_config()
        if self.api and not self.base_url:
            raise UserError("--api describes --base-url. For a configured model, set `api` on its upstream.")
        if needs_key and self.api_key_env and not os.environ.get(self.api_key_env):
            raise UserError(f"{self.api_key_env} is not set. Export the provider's key under that name.")


def parse_prices(specs: Sequence[str]) -> tuple[PriceRates | None, dict[str, PriceRates]]:
    """Return the default price and the price of each model, from `[MODEL=]INPUT,OUTPUT[,CACHE_READ]` values.

    Raise UserError if a model, or the default, has two prices.
    """
    prices: dict[str, PriceRates] = {}
    for spec in specs:
        model, _, rates = spec.rpartition("=")
        if model in prices:
            raise UserError(
                f"--price {spec} would replace another --price. Write each as MODEL=INPUT,OUTPUT."
            )
        prices[model] = dict(zip(("input", "output", "cache_read"), rates.split(",", 2), strict=False))
    return prices.pop("", None), prices
