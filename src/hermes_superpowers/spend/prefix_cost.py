"""What the fixed prefix cost over a profile's history, by toolset, and how often each toolset was used."""

import re
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hermes_superpowers.gateway.accounting.queries import Period
from hermes_superpowers.hermes.history import SessionUsage, iter_tool_calls, read_usage
from hermes_superpowers.hermes.install import find_hermes
from hermes_superpowers.spend.periods import to_timestamps
from hermes_superpowers.spend.prefix import CHARACTERS_PER_TOKEN, PlatformPrefix, measure_prefixes
from hermes_superpowers.spend.rates import RateEstimator, compute_token_cost

# Names that Hermes 0.19.0 recorded, and that later versions use for the same tools.
_RENAMED_TOOLS = frozendict(todo="todo_list", process="process_manage", cronjob="cronjob_manage")


@dataclass
class PrefixPart:
    tokens: int = 0
    usd: float = 0
    tool_calls: int | None = None
    """None for a part that is not a toolset."""


@dataclass
class PlatformCost:
    prefix: PlatformPrefix
    calls: int = 0
    unpriced_calls: int = 0
    usd_per_token: float = 0
    """What one token of the prefix cost over all priced calls."""


@dataclass
class PrefixCost:
    platforms: dict[str, PlatformCost]
    tool_calls: Counter[str] = field(default_factory=Counter)
    """By tool name, on every platform."""

    @property
    def calls(self) -> int:
        return sum(platform.calls for platform in self.platforms.values())

    @property
    def unpriced_calls(self) -> int:
        return sum(platform.unpriced_calls for platform in self.platforms.values())

    @property
    def tokens(self) -> int:
        """The size of the prefix on the platform with the most calls."""
        return max(self.platforms.values(), key=lambda platform: platform.calls).prefix.tokens

    @property
    def usd(self) -> float:
        return sum(platform.prefix.tokens * platform.usd_per_token for platform in self.platforms.values())

    def count_toolset_calls(self, name: str, tools: list[str]) -> int:
        """Return how often the toolset `name`, which provides `tools`, was called."""
        # Tools named after their toolset, such as `browser_click`, differ between Hermes versions.
        return sum(
            count
            for tool, count in self.tool_calls.items()
            if tool in tools or _RENAMED_TOOLS.get(tool) in tools or tool.startswith(f"{name}_")
        )

    def list_parts(self) -> dict[str, PrefixPart]:
        """Return the system prompt and each toolset that has a schema, most expensive first."""
        parts: dict[str, PrefixPart] = {}
        for platform in sorted(self.platforms.values(), key=lambda platform: platform.calls):
            toolsets = platform.prefix.toolsets
            sizes = {name: toolset.characters for name, toolset in toolsets.items() if toolset.characters}
            for name, characters in {
                **sizes,
                "(system prompt)": platform.prefix.system_prompt_characters,
            }.items():
                part = parts.setdefault(name, PrefixPart())
                part.tokens = characters // CHARACTERS_PER_TOKEN
                part.usd += part.tokens * platform.usd_per_token
                part.tool_calls = (
                    self.count_toolset_calls(name, toolsets[name].tools) if name in sizes else None
                )
        return dict(sorted(parts.items(), key=lambda item: (-item[1].usd, -item[1].tokens)))

    def to_json(self) -> dict[str, Any]:
        """Return the `prefix` field of `spend report --json`."""
        totals = {
            "tokens": self.tokens,
            "usd": self.usd,
            "calls": self.calls,
            "unpriced": self.unpriced_calls,
        }
        return {**totals, "by_toolset": {name: asdict(part) for name, part in self.list_parts().items()}}


def analyse_prefix(hermes: Path | None, home: Path, period: Period) -> PrefixCost | None:
    """Price today's prefix over the main-loop calls of `home` in `period`. Return None if there are none.

    `hermes` is the program, or None for the one on PATH. Raise UserError if it is missing or fails.
    """
    usage = [row for row in read_usage(home, *to_timestamps(period)) if row.is_main_loop and row.calls]
    if not usage:
        return None
    prefixes = measure_prefixes(find_hermes(hermes), home, {row.source for row in usage})
    cost = PrefixCost({name: PlatformCost(prefix) for name, prefix in prefixes.items()})
    estimator = RateEstimator()
    for row in usage:
        # The terminal UI and one-shots have sources of their own, and use the toolsets of `cli`.
        _add_usage(cost.platforms.get(row.source) or cost.platforms["cli"], row, estimator)
    for name, arguments in iter_tool_calls(home, *to_timestamps(period)):
        cost.tool_calls.update({name, *_list_nested_tools(name, arguments)})
    return cost


def _add_usage(platform: PlatformCost, row: SessionUsage, estimator: RateEstimator) -> None:
    platform.calls += row.calls
    if (rates := estimator.estimate_rates(row)) is None:
        platform.unpriced_calls += row.calls
        return
    # A session whose prompts were smaller than today's prefix paid for only a part of it.
    prefix_count = min(row.calls, row.prompt_tokens / platform.prefix.tokens)
    platform.usd_per_token += prefix_count * compute_token_cost(row, rates, platform.prefix.tokens)


def _list_nested_tools(name: str, arguments: str) -> list[str]:
    if name == "tool_call":
        return re.findall(r"""["']name\\?["']: ?\\?["'](\w+)""", arguments)
    return re.findall(r"web_search|web_extract", arguments) if name == "execute_code" else []
