"""`eval run --dry-run`: the size, cost and statistical power of a run. It calls no model."""

import math
from collections.abc import Sequence
from decimal import Decimal

from hermes_superpowers.core.money import format_usd
from hermes_superpowers.evals.evidence.model import StoredModel
from hermes_superpowers.evals.runs.arms import Arm
from hermes_superpowers.evals.runs.models import ModelSelection
from hermes_superpowers.evals.scenarios.model import Scenario
from hermes_superpowers.evals.statistics import compute_detectable_difference
from hermes_superpowers.gateway.accounting.charges import compute_token_cost
from hermes_superpowers.gateway.accounting.ledger import Tokens
from hermes_superpowers.gateway.config import Price
from hermes_superpowers.gateway.server.routes import build_routes

PREFIX_TOKENS = 15_000
"""Hermes's tool schemas and system prompt, which every request repeats."""
MIN_REQUESTS, MAX_REQUESTS = 3, 30
"""The assumed range of requests for a scenario with one user turn."""
_ASSUMPTIONS = (
    f"The range assumes {MIN_REQUESTS} to {MAX_REQUESTS} requests for each user turn, up to max_steps, "
    f"each with Hermes's prefix of {PREFIX_TOKENS:,} tokens. Only the low end assumes prompt caching."
)


class RunEstimate(StoredModel):
    """The output of `--dry-run`."""

    trials: int
    trials_per_arm: int
    arms: list[str]
    scenarios: list[str]
    min_usd: float | None
    max_usd: float | None
    """Both are None if a model's price is unknown."""
    unpriced_models: list[str]
    assumptions: str
    detectable_difference: float | None
    """The smallest difference in pass rate between two arms that the run is 80% likely to detect. None
    if it has one arm, or cannot detect any."""

    def format_text(self, cap_usd: float | None) -> str:
        """Return the estimate as sentences. `cap_usd` is the value of `--max-usd`."""
        lines = [f"{self.trials} trials: {self.trials_per_arm} for each arm ({', '.join(self.arms)})."]
        if self.min_usd is None or self.max_usd is None:
            lines.append(f"Cost: unknown, with no price for {', '.join(self.unpriced_models)}. Give --price.")
        else:
            lines.append(
                f"Cost: {format_usd(self.min_usd)} to {format_usd(self.max_usd)}. {self.assumptions}"
            )
        if cap_usd is not None and self.max_usd and cap_usd < self.max_usd:
            lines.append(f"--max-usd may stop the run early, at {format_usd(cap_usd)}.")
        if self.detectable_difference:
            difference = (
                f"{self.detectable_difference * 100:.0f} percentage points of pass rate, with 80% power."
            )
        elif len(self.arms) > 1:
            difference = "none, as there are too few trials. Increase --repeat or add scenarios."
        else:
            difference = "none, as there is only one arm. Add --skill, --arm or another --model."
        return "\n".join([*lines, f"Smallest detectable difference: {difference}", "No model was called."])


def estimate_run(
    scenarios: Sequence[Scenario], arms: Sequence[Arm], models: ModelSelection, repeat: int
) -> RunEstimate:
    """Return the estimate for `repeat` trials of each of `scenarios` on each of `arms`."""
    min_usd = max_usd = Decimal(0)
    unpriced_models: set[str] = set()
    for arm in arms:
        selection = models.select_for_arm(arm)
        routes = build_routes(selection.build_gateway_config())
        prices = {name: price for name in selection.live_models if (price := routes[name].current_price)}
        unpriced_models |= set(selection.live_models) - prices.keys()
        for scenario in scenarios:
            turn_count = len(scenario.user) or 5  # a quorum story has no fixed turns
            min_count, max_count = (
                min(count * turn_count, scenario.max_steps) for count in (MIN_REQUESTS, MAX_REQUESTS)
            )
            if price := prices.get(selection.agent or ""):
                min_usd += _estimate_conversation(price, min_count, 300, 100, is_cached=True)
                max_usd += _estimate_conversation(price, max_count, 1500, 600, is_cached=False)
            if scenario.persona and (price := prices.get(selection.user or "")):
                max_usd += _estimate_conversation(price, 2 * turn_count, 0, 200, is_cached=False)
            if scenario.criteria and (price := prices.get(selection.judge or "")):
                max_usd += _estimate_conversation(price, 2, 0, 600, is_cached=False)
    return RunEstimate(
        trials=repeat * len(scenarios) * len(arms),
        trials_per_arm=repeat * len(scenarios),
        arms=[arm.name for arm in arms],
        scenarios=[scenario.name for scenario in scenarios],
        min_usd=None if unpriced_models else float(min_usd * repeat),
        max_usd=None if unpriced_models else float(max_usd * repeat),
        unpriced_models=sorted(unpriced_models),
        assumptions=_ASSUMPTIONS if models.live_models else "The model is scripted, so the run is free.",
        detectable_difference=compute_detectable_difference(
            [repeat] * len(scenarios), math.comb(len(arms), 2)
        ),
    )


def _estimate_conversation(
    price: Price, request_count: int, growth_tokens: int, output_tokens: int, *, is_cached: bool
) -> Decimal:
    total = Decimal(0)
    for index in range(request_count):
        prompt = PREFIX_TOKENS + index * growth_tokens
        cached = prompt - growth_tokens if is_cached and index else 0
        total += compute_token_cost(price, Tokens(prompt=prompt, output=output_tokens, cache_read=cached))
    return total
