"""Estimates what each limit of `tune` would have saved, from the sizes of stored messages."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from hermes_superpowers.hermes.history import MessageSummary, SessionUsage, iter_messages, read_usage
from hermes_superpowers.spend.prefix import CHARACTERS_PER_TOKEN
from hermes_superpowers.spend.rates import RateEstimator, compute_token_cost

COMPACTION_SHARE = 0.85
IDENTICAL_CALLS_BEFORE_STOP = 5
_OUTPUT_LIMIT_KEYS = frozendict(
    terminal="tool_output.max_bytes",
    read_file="file_read_max_chars",
    delegate_task="delegation.max_summary_chars",
)


def estimate_savings(
    home: Path, since: float, current: Mapping[str, int], proposed: Mapping[str, int]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the prompt tokens and the USD that each `proposed` setting would have saved since `since`.

    `current` has the review intervals in effect. Each setting is estimated alone, and the extra requests
    that it may cause are not subtracted, so a figure is an upper bound.
    """
    usage: dict[str, SessionUsage] = {}
    for row in sorted(read_usage(home, since, math.inf), key=attrgetter("is_main_loop", "calls")):
        usage[row.own_session] = row
    estimator = RateEstimator()
    tokens: dict[str, float] = defaultdict(float)
    usd: dict[str, float] = defaultdict(float)
    for session, messages in groupby(iter_messages(home, since), key=attrgetter("session")):
        if session in usage and (row := usage[session]).calls:
            rates = estimator.estimate_rates(row)
            token_cost = compute_token_cost(row, rates, math.inf) if rates else 0
            for key, saved_tokens in _replay_session(list(messages), row, current, proposed).items():
                tokens[key] += saved_tokens
                usd[key] += saved_tokens * token_cost
    return tokens, usd


def _replay_session(
    messages: list[MessageSummary], row: SessionUsage, current: Mapping[str, int], proposed: Mapping[str, int]
) -> dict[str, float]:
    """Return the prompt tokens that each setting would have removed from the requests of one session."""
    saved: dict[str, float] = defaultdict(float)
    excess: dict[str, float] = defaultdict(float)
    conversation_sizes: list[float] = []
    conversation_tokens = 0.0
    for message in messages:
        if message.is_compaction:
            conversation_tokens = 0
            excess.clear()
        elif message.role == "assistant":
            conversation_sizes.append(conversation_tokens)
            for key, excess_tokens in excess.items():
                saved[key] += excess_tokens
        elif limit_key := _OUTPUT_LIMIT_KEYS.get(message.tool_name or ""):
            excess[limit_key] += max(0, message.characters - proposed[limit_key]) / CHARACTERS_PER_TOKEN
        conversation_tokens += message.characters / CHARACTERS_PER_TOKEN

    average_prompt = row.prompt_tokens / row.calls
    prefix_tokens = max(0, average_prompt - sum(conversation_sizes) / (len(conversation_sizes) or 1))
    threshold = COMPACTION_SHARE * proposed["model.context_length"]
    saved["model.context_length"] = sum(
        max(0, prefix_tokens + size - threshold) for size in conversation_sizes
    )
    saved["tool_loop_guardrails.hard_stop_enabled"] = average_prompt * _count_repeated_calls(messages)
    if row.is_main_loop:
        roles = Counter(message.role for message in messages)
        for key, count in (
            ("skills.creation_nudge_interval", row.calls),
            ("memory.nudge_interval", roles["user"]),
        ):
            # Hermes starts at most one review in a turn.
            before, after = (
                min(roles["user"], count // (values[key] or math.inf)) for values in (current, proposed)
            )
            saved[key] = average_prompt * max(0, before - after)
    return saved


def _count_repeated_calls(messages: list[MessageSummary]) -> int:
    """Count the identical consecutive tool calls past `IDENTICAL_CALLS_BEFORE_STOP`."""
    runs = groupby(message.tool_calls for message in messages if message.role == "assistant")
    return sum(max(0, len(list(run)) - IDENTICAL_CALLS_BEFORE_STOP) for calls, run in runs if calls)
