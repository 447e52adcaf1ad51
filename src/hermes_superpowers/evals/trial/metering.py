"""A trial's own gateway, which holds the key, enforces the caps and records the cost."""

import secrets
from collections.abc import Generator
from contextlib import contextmanager
from decimal import Decimal
from typing import Literal

from hermes_superpowers.core import paths
from hermes_superpowers.core.config import load_config
from hermes_superpowers.evals.trial.model_client import ModelClient
from hermes_superpowers.gateway.accounting.ledger import Ledger, get_ledger_path
from hermes_superpowers.gateway.address import GatewayAddress
from hermes_superpowers.gateway.apis import APIS
from hermes_superpowers.gateway.backends.scripted import Script, ScriptedBackend
from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.gateway.server.lifecycle import serve_in_thread

SCRIPTED_MODEL = "scripted"
"""The name of the scripted model, and of its upstream."""

CostCategory = Literal["trial", "harness"]
"""`trial` is the agent's model. `harness` is the user model and the judge model."""


class TrialGateway:
    """A gateway with `config` whose calls are charged to `bucket`."""

    def __init__(self, config: GatewayConfig, bucket: str) -> None:
        self._config = config
        self._bucket = bucket
        self._session_suffix = secrets.token_hex(6)
        # Live calls count against the user's caps. Scripted calls use a separate ledger.
        self._ledger_path = (
            get_ledger_path() if config.upstreams else paths.get_cache_directory() / "scripted.db"
        )

    @contextmanager
    def serve(self, script: Script) -> Generator[GatewayAddress]:
        """Serve during the block, with `script` as the scripted model. On exit every call is settled."""
        backends = {SCRIPTED_MODEL: ScriptedBackend(script)}
        reload_config = self._apply_lowered_caps if self._config.upstreams else None
        with serve_in_thread(
            self._config, ledger=self._ledger_path, backends=backends, reload_config=reload_config
        ) as address:
            yield address

    def create_client(self, address: GatewayAddress, model: str, category: CostCategory) -> ModelClient:
        """Return a client for `model`, which is a key or an alias, whose cost counts towards `category`."""
        key = next(key for key, entry in self._config.models.items() if model in (key, *entry.aliases))
        labels = {"X-Superpowers-Bucket": self._bucket, "X-Superpowers-Session": self._get_session(category)}
        return ModelClient(address, model, APIS[self._config.get_api_name(key)], labels)

    def read_cost_usd(self, category: CostCategory) -> float | None:
        """Return the settled cost of `category`, or None if one of its calls has no price."""
        with Ledger(self._ledger_path) as ledger:
            total = ledger.get_total(session=self._get_session(category))
        return None if total.unpriced else float(total.usd)

    def _apply_lowered_caps(self) -> GatewayConfig:
        """Return the config with each cap that config.yaml now sets lower. A worker's file can raise none."""
        caps, user_caps = self._config.caps, load_config(GatewayConfig).caps
        limits = {
            name: _get_lowest(getattr(caps, name), getattr(user_caps, name))
            for name in ("total_usd", "monthly_usd", "daily_usd", "bucket_usd")
        }
        model_keys = self._config.models.keys() & {*caps.models, *user_caps.models}
        models = {key: _get_lowest(caps.models.get(key), user_caps.models.get(key)) for key in model_keys}
        return self._config.model_copy(update={"caps": caps.model_copy(update={**limits, "models": models})})

    def _get_session(self, category: CostCategory) -> str:
        return f"{category}-{self._session_suffix}"


def _get_lowest(*limits: Decimal | None) -> Decimal | None:
    return min((limit for limit in limits if limit is not None), default=None)
