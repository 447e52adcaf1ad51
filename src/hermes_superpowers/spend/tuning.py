"""Proposes Hermes settings that would have lowered the cost of the user's own history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.gateway.accounting.queries import Period
from hermes_superpowers.hermes.config.change_plan import Change
from hermes_superpowers.hermes.config.yaml_text import get_config_value, read_config
from hermes_superpowers.hermes.history import read_usage
from hermes_superpowers.spend.periods import to_timestamps
from hermes_superpowers.spend.prefix import CHARACTERS_PER_TOKEN
from hermes_superpowers.spend.prefix_cost import PrefixCost, analyse_prefix
from hermes_superpowers.spend.savings import estimate_savings

MIN_HISTORY_CALLS = 10
MIN_TOOLSET_TOKENS = 100
DEFAULT_REVIEW_INTERVAL = 10
# The plugin's skills need the first four, and a context engine's tools restore what it has compacted.
REQUIRED_TOOLSETS = frozenset({"terminal", "file", "skills", "clarify", "context_engine"})
TOOLSET_LOSSES = frozendict(
    browser="Hermes cannot open or operate a web page in a browser.",
    code_execution="Hermes cannot batch tool calls in a Python script. It still runs Python in the terminal.",
    computer_use="Hermes cannot control the desktop.",
    connections="Hermes cannot connect apps or catalog MCP servers from a chat.",
    cronjob="You cannot schedule a job by asking for it. `hermes cron` and existing jobs still work.",
    delegation="Hermes cannot start subagents, so it executes and reviews plans in the main conversation.",
    image_gen="Hermes cannot generate images.",
    memory="Hermes cannot save new memories about you or your projects.",
    session_search="Hermes cannot search earlier conversations. You can still resume them.",
    todo="Hermes keeps no task list during a long task.",
    tts="Hermes cannot produce speech on request.",
    vision="Hermes cannot inspect an image file by itself.",
    web="Hermes cannot search the web or extract the text of a page.",
)


class LimitSetting(NamedTuple):
    value: int | bool
    reason: str
    loss: str
    is_interval: bool = False
    """A longer interval is cheaper, and 0 means never."""

    def is_stricter_than(self, current: Any) -> bool:
        """Return True if `value` is cheaper than the configured value `current`, which may be absent."""
        if isinstance(self.value, bool) or not isinstance(current, int):
            return bool(current != self.value)
        return 0 < current < self.value if self.is_interval else not 0 < current <= self.value


LIMIT_SETTINGS = frozendict(
    {
        "model.context_length": LimitSetting(
            64_000,
            "Every call resends the conversation. Hermes lets it reach 75% of a 200,000-token window "
            "whatever compression.threshold says; with this window it compacts at 54,400 tokens.",
            "A long conversation is summarized sooner, which drops detail.",
        ),
        "tool_output.max_bytes": LimitSetting(
            16_000,
            "A command's output, up to 50,000 characters by default, is resent with every later call.",
            "The middle of a long output is omitted. Its start and end are kept.",
        ),
        "file_read_max_chars": LimitSetting(
            30_000,
            "One read of 100,000 characters, the default limit, adds 25,000 tokens to every later call.",
            "A large file takes several reads.",
        ),
        "delegation.max_summary_chars": LimitSetting(
            6_000,
            "A subagent's summary stays in its parent's prompt.",
            "A long summary is truncated. The whole text is still saved to a file.",
        ),
        "tool_loop_guardrails.hard_stop_enabled": LimitSetting(
            True,
            "Small models repeat a failing call. By default Hermes only warns them, for up to 90 calls.",
            "A turn that keeps retrying a failing call is stopped.",
        ),
        "skills.creation_nudge_interval": LimitSetting(
            40,
            "After 10 tool calls Hermes resends the conversation, to look for a skill worth saving.",
            "Hermes saves skills of its own less often.",
            is_interval=True,
        ),
        "memory.nudge_interval": LimitSetting(
            40,
            "Every 10 turns Hermes resends the conversation, to look for something to remember.",
            "Hermes saves memories unprompted less often.",
            is_interval=True,
        ),
    }
)


@dataclass(frozen=True)
class Proposal:
    name: str
    """The config key or toolset, as `--skip` takes it."""
    kind: str
    """Either `toolset` or `setting`."""
    saving_tokens: int | None
    saving_usd: float | None
    """The saving over the history, or None without enough priced history."""
    loss: str


@dataclass
class TuningPlan:
    history_calls: int
    proposals: list[Proposal] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def to_change(self) -> Change:
        """Return the change to Hermes's config that applies every proposal."""
        note = "Restart Hermes. After a day of use, run `superpowers spend compare`."
        return Change("tune", self.settings, reasons=self.reasons, note=note)


def plan_tuning(hermes: Path | None, home: Path, period: Period, skip: Sequence[str]) -> TuningPlan:
    """Return the proposals for `home`, from its history in `period`, without those named in `skip`.

    With fewer than `MIN_HISTORY_CALLS` calls, every limit is proposed and no toolset is removed. `hermes` is
    the program, or None for the one on PATH. Raise UserError if a name in `skip` is unknown.
    """
    config = read_config(home)
    usage = read_usage(home, *to_timestamps(period))
    plan = TuningPlan(sum(row.calls for row in usage))
    known_names = {*LIMIT_SETTINGS, *TOOLSET_LOSSES}
    if plan.history_calls < MIN_HISTORY_CALLS:
        plan.notices.append(
            f"The history has {plan.history_calls} model calls. At least {MIN_HISTORY_CALLS} are needed to "
            "estimate savings and to find unused toolsets."
        )
    else:
        try:
            if cost := analyse_prefix(hermes, home, period):
                known_names.update(*(platform.prefix.toolsets for platform in cost.platforms.values()))
                _propose_toolsets(plan, cost, config, {*skip, *_list_toolsets_in_use(home)})
        except UserError as error:
            plan.notices.append(f"Toolsets were not examined: {error}")
    for name in sorted(set(skip) - known_names):
        raise UserError(format_unknown_name_error("setting or toolset", name, known_names))
    _propose_limits(plan, home, period, config, skip)
    plan.proposals.sort(key=lambda proposal: (-(proposal.saving_usd or 0), -(proposal.saving_tokens or 0)))
    return plan


def _list_toolsets_in_use(home: Path) -> Iterator[str]:
    # Hermes saves memories in background reviews, which leave no tool call in the history.
    if any(path.stat().st_size for path in home.glob("memories/*.md")):
        yield "memory"


def _propose_toolsets(plan: TuningPlan, cost: PrefixCost, config: JsonObject, kept: set[str]) -> None:
    savings: dict[str, tuple[int, float]] = {}
    losses: dict[str, str] = {}
    for platform_name, platform in cost.platforms.items():
        toolsets = platform.prefix.toolsets
        unused = [
            name
            for name, toolset in toolsets.items()
            if toolset.is_builtin
            and name not in REQUIRED_TOOLSETS | kept
            and toolset.characters >= MIN_TOOLSET_TOKENS * CHARACTERS_PER_TOKEN
            and not cost.count_toolset_calls(name, toolset.tools)
        ]
        # A scheduled job may need a tool that it has not used yet, and nobody would see it fail.
        if not unused or not platform.calls or platform_name == "cron":
            continue
        key = f"platform_toolsets.{platform_name}"
        configured = get_config_value(config, key)
        markers = ["no_mcp"] if isinstance(configured, list) and "no_mcp" in configured else []
        plan.settings[key] = [*(name for name in toolsets if name not in unused), *markers]
        plan.reasons[key] = f"Omits {', '.join(unused)}: sent with every request, and never called."
        for name in unused:
            tokens = toolsets[name].characters // CHARACTERS_PER_TOKEN
            saved_tokens, usd = savings.get(name, (0, 0))
            savings[name] = saved_tokens + tokens * platform.calls, usd + tokens * platform.usd_per_token
            losses[name] = TOOLSET_LOSSES.get(name, f"Hermes cannot call {', '.join(toolsets[name].tools)}.")
    is_priced = cost.unpriced_calls < cost.calls
    for name, (saved_tokens, usd) in savings.items():
        plan.proposals.append(
            Proposal(name, "toolset", saved_tokens, usd if is_priced else None, losses[name])
        )


def _propose_limits(
    plan: TuningPlan, home: Path, period: Period, config: JsonObject, skip: Sequence[str]
) -> None:
    values = {key: get_config_value(config, key) for key in LIMIT_SETTINGS}
    current = {
        key: value if isinstance(value, int) else DEFAULT_REVIEW_INTERVAL for key, value in values.items()
    }
    proposed = {key: setting.value for key, setting in LIMIT_SETTINGS.items()}
    tokens, usd = estimate_savings(home, to_timestamps(period)[0], current, proposed)
    has_history = plan.history_calls >= MIN_HISTORY_CALLS
    for key, setting in LIMIT_SETTINGS.items():
        if key not in skip and setting.is_stricter_than(values[key]) and (tokens.get(key) or not has_history):
            plan.settings[key], plan.reasons[key] = setting.value, setting.reason
            saved_tokens, saved_usd = (round(tokens[key]), usd[key] or None) if has_history else (None, None)
            plan.proposals.append(Proposal(key, "setting", saved_tokens, saved_usd, setting.loss))
