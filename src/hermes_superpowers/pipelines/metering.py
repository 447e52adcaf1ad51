"""Routes the model calls of a step, applies its budget, and measures their cost."""

import math
from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from hermes_superpowers.connections.routing import PLACEHOLDER_KEY, ProfileRouter, is_connected
from hermes_superpowers.core.config import load_config
from hermes_superpowers.gateway.accounting.ledger import Ledger, get_ledger_path
from hermes_superpowers.gateway.accounting.queries import UsageTotal
from hermes_superpowers.gateway.config import GatewayConfig, HttpUpstream
from hermes_superpowers.hermes.history import open_database, read_usage
from hermes_superpowers.pipelines.definition import Pipeline, PipelineStep
from hermes_superpowers.pipelines.profile import PipelineProfile
from hermes_superpowers.pipelines.records import PipelineRun, StepRecord
from hermes_superpowers.spend.report import sum_usage
lazy from hermes_superpowers.gateway.server.lifecycle import serve_in_thread


class SessionRoute(NamedTuple):
    """What one session needs to reach its model."""

    settings: dict[str, Any]
    """Values for dotted keys of Hermes's config."""
    variables: dict[str, str]
    is_metered: bool


class StepCost(NamedTuple):
    """The cost of all attempts of a step in one run."""

    usd: Decimal
    unpriced_calls: int
    unmetered_calls: int = 0
    """Calls that Hermes recorded and the gateway did not."""


class StepMeter(Protocol):
    def open_route(self, run: PipelineRun, step: PipelineStep) -> AbstractContextManager[SessionRoute]:
        """Provide the route for one session of `step`. Raise UserError if a key is missing."""

    def measure_cost(self, run: PipelineRun, record: StepRecord) -> StepCost:
        """Return the cost so far of the step with `record`."""


class DirectMeter:
    """Hermes calls its own provider, and its own records give the cost."""

    def __init__(self, pipeline: Pipeline, profile: PipelineProfile) -> None:
        self._pipeline = pipeline
        self._profile = profile

    def open_route(self, run: PipelineRun, step: PipelineStep) -> AbstractContextManager[SessionRoute]:
        model = step.model or self._pipeline.model
        return nullcontext(SessionRoute({"model.default": model} if model else {}, {}, is_metered=False))

    def measure_cost(self, run: PipelineRun, record: StepRecord) -> StepCost:
        usage = _read_hermes_usage(self._profile, record)
        return StepCost(usage.usd, usage.unpriced)


class GatewayMeter:
    """Each session gets its own gateway, which uses the user's ledger and caps."""

    def __init__(self, pipeline: Pipeline, profile: PipelineProfile, hermes: Path) -> None:
        self._pipeline = pipeline
        self._profile = profile
        self._config = load_config(GatewayConfig)
        self._router = ProfileRouter(hermes, profile.base_home, profile.config, self._config)
        self._model_keys = {
            step.name: self._router.select_model(step.model or pipeline.model)
            for step in pipeline.steps
            if step.prompt
        }

    @contextmanager
    def open_route(self, run: PipelineRun, step: PipelineStep) -> Generator[SessionRoute]:
        bucket = get_bucket_name(run, step.name)
        budgets = [step.budget_usd]
        if self._pipeline.budget_usd is not None:
            other_steps_usd = sum(record.usd for record in run.steps if record.name != step.name)
            budgets.append(max(self._pipeline.budget_usd - other_steps_usd, Decimal(0)))

        def apply_budget(config: GatewayConfig) -> GatewayConfig:
            caps = [cap for cap in (*budgets, config.caps.bucket_usd) if cap is not None]
            return config.with_bucket_cap(bucket, min(caps)) if caps else config

        self._config = load_config(GatewayConfig)  # the user may have lowered a cap during an earlier step
        # Without the real keys, a call that bypassed the gateway could not be billed.
        upstreams = [entry for entry in self._config.upstreams.values() if isinstance(entry, HttpUpstream)]
        key_names = self._profile.environment.keys() & {upstream.api_key_env for upstream in upstreams}
        with serve_in_thread(
            apply_budget(self._config),
            ledger=get_ledger_path(),
            reload_config=lambda: apply_budget(load_config(GatewayConfig)),
        ) as address:
            model_key = self._model_keys[step.name]
            routing = self._router.route_profile(self._profile.home, address.for_bucket(bucket), model_key)
            variables = {**dict.fromkeys(key_names, PLACEHOLDER_KEY), **routing.variables}
            yield SessionRoute(routing.settings, variables, is_metered=True)

    def measure_cost(self, run: PipelineRun, record: StepRecord) -> StepCost:
        with Ledger(get_ledger_path()) as ledger:
            metered = ledger.get_total(bucket=get_bucket_name(run, record.name))
        unmetered_calls = max(_read_hermes_usage(self._profile, record).calls - metered.calls, 0)
        return StepCost(metered.usd, metered.unpriced + unmetered_calls, unmetered_calls)


def get_bucket_name(run: PipelineRun, step_name: str) -> str:
    """Return the ledger bucket of one step of `run`. Its cap is the step's budget, which survives a kill."""
    return f"pipeline:{run.state_name}:{run.id}:{step_name}"


def create_meter(pipeline: Pipeline, profile: PipelineProfile, hermes: Path) -> StepMeter:
    """Return the meter for `pipeline`. Raise UserError if it needs a model that the gateway does not have."""
    if pipeline.has_budget or is_connected(profile.base_home):
        return GatewayMeter(pipeline, profile, hermes)
    return DirectMeter(pipeline, profile)


def _read_hermes_usage(profile: PipelineProfile, record: StepRecord) -> UsageTotal:
    with open_database(profile.home) as database:
        # A Hermes that failed before its first session leaves a database without that table.
        has_sessions = database and database.execute("PRAGMA table_info(sessions)").fetchone()
    return sum_usage(read_usage(profile.home, record.started, math.inf) if has_sessions else [])
