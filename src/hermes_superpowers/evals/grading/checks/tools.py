"""Checks on the tool calls of the agent and its subagents, and on their cost."""

import itertools
import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from hermes_superpowers.core.money import format_usd
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.core.yaml_loader import StrictModel
from hermes_superpowers.evals.evidence.model import AUXILIARY_AGENT, MAIN_AGENT
from hermes_superpowers.evals.evidence.transcript import Transcript, TranscriptToolCall
from hermes_superpowers.evals.grading.checks.base import (
    Check,
    CheckResult,
    CountCheck,
    MissingEvidenceError,
    Pattern,
)
from hermes_superpowers.hermes.tool_names import TOOL_NAMES, get_canonical_tool_name


def _validate_tool_name(name: str) -> str:
    if get_canonical_tool_name(name) not in TOOL_NAMES and not name.startswith("mcp_"):
        raise ValueError(format_unknown_name_error("tool", name, TOOL_NAMES))
    return name


def _format_argument(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class CallPattern(StrictModel):
    tool: Annotated[str, AfterValidator(_validate_tool_name)]
    """One of Hermes's tools, or an MCP tool (`mcp_...`)."""
    args: dict[str, Pattern] = Field(default_factory=dict)
    """A regular expression for each argument. `"*"` searches all of them at once."""
    by: Literal["anyone", "main", "subagent"] = "anyone"
    """The agent that made the call."""
    result: Pattern | None = None
    """A regular expression for the result that the model received."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, data: Any) -> Any:
        return {"tool": data} if isinstance(data, str) else data

    def matches_call(self, call: TranscriptToolCall) -> bool:
        """Return True if the tool, agent and arguments of `call` all match."""
        values = {"*": call.arguments, **call.arguments}
        return (
            get_canonical_tool_name(call.name) == get_canonical_tool_name(self.tool)
            and self.by in ("anyone", "main" if call.agent == MAIN_AGENT else "subagent")
            and (self.result is None or bool(re.search(self.result, call.result_text)))
            and all(
                key in values and re.search(pattern, _format_argument(values[key]))
                for key, pattern in self.args.items()
            )
        )


class ToolCalled(Check, CallPattern):
    """The model called the tool with matching arguments."""

    name = "tool-called"
    shorthand_field = "tool"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        for call in filter(self.matches_call, transcript.tool_calls):
            return CheckResult(True, f"{call.agent} called {call.name}", call.step_number, is_final=True)
        return CheckResult(False, f"none of the {len(transcript.tool_calls)} calls matched")


class ToolNotCalled(ToolCalled):
    """The model made no such call. A blocked call counts as made."""

    name = "tool-not-called"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        called = super().evaluate(transcript)
        is_vacuous = not transcript.tool_calls
        return CheckResult(not called.passed, called.reason, called.step_number, called.is_final, is_vacuous)


class ToolOrder(Check):
    """Each entry matches a call, and its first match is in a later step than that of the previous entry."""

    name = "tool-order"
    shorthand_field = "calls"

    calls: list[CallPattern] = Field(min_length=2)
    """Tool names, or entries with the keys of `tool-called`."""

    def evaluate(self, transcript: Transcript) -> CheckResult:
        numbers = [
            next((call.step_number for call in transcript.tool_calls if pattern.matches_call(call)), None)
            for pattern in self.calls
        ]
        for index, (previous_number, number) in enumerate(itertools.pairwise(numbers), 1):
            if number and (previous_number is None or previous_number >= number):
                reason = f"entry {index + 1} ({self.calls[index].tool}) did not wait for entry {index}"
                return CheckResult(False, reason, number, is_final=True)
        if None in numbers:
            index = numbers.index(None)
            return CheckResult(False, f"no call matched entry {index + 1} ({self.calls[index].tool})")
        return CheckResult(
            True, f"in order, at steps {', '.join(map(str, numbers))}", numbers[-1], is_final=True
        )


class Subagents(CountCheck):
    """The number of subagents that ran, counted from their own requests."""

    name = "subagents"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        names = transcript.subagents
        step_number = next((step.number for step in transcript.steps if [step.agent] == names[-1:]), None)
        passed = self.is_in_range(len(names))
        maximum = self.at_most if self.exactly is None else self.exactly
        is_final = passed if maximum is None else len(names) > maximum
        return CheckResult(passed, f"{len(names)} ran", step_number, is_final)


class Compactions(CountCheck):
    """The number of times that Hermes replaced part of the conversation with a summary."""

    name = "compactions"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        steps = transcript.evidence.steps
        auxiliary_numbers = {step.number for step in steps if step.agent == AUXILIARY_AGENT}
        numbers = [
            step.number
            for previous, step in itertools.pairwise(step for step in steps if step.agent == MAIN_AGENT)
            if auxiliary_numbers.intersection(range(previous.number, step.number))
            and not set(previous.message_indexes) <= set(step.message_indexes)
        ]
        passed = self.is_in_range(len(numbers))
        return CheckResult(passed, f"there were {len(numbers)}", max(numbers, default=None))


class BlockedWrites(CountCheck):
    """The number of calls that the plugin's gate blocked."""

    name = "holds"
    kind = "skill"

    def evaluate(self, transcript: Transcript) -> CheckResult:
        numbers = [call.step_number for call in transcript.tool_calls if call.is_blocked]
        return CheckResult(
            self.is_in_range(len(numbers)), f"{len(numbers)} blocked", max(numbers, default=None)
        )


class MaxSteps(Check):
    """There were at most this many model requests, including those of subagents."""

    name = "max-steps"
    shorthand_field = "steps"

    steps: int = Field(gt=0)

    def evaluate(self, transcript: Transcript) -> CheckResult:
        reason = f"{len(transcript.steps)} steps"
        if excess_steps := transcript.steps[self.steps :]:
            return CheckResult(False, reason, excess_steps[0].number, is_final=True)
        return CheckResult(True, reason)


class MaxTokens(Check):
    """The input and output tokens of all requests total at most this many."""

    name = "max-tokens"
    shorthand_field = "tokens"

    tokens: int = Field(gt=0)

    def evaluate(self, transcript: Transcript) -> CheckResult:
        token_count = 0
        for step in transcript.evidence.steps:
            if step.reply and not step.usage:
                raise MissingEvidenceError(f"the provider reported no usage at step {step.number}")
            token_count += step.token_count
            if token_count > self.tokens:
                return CheckResult(False, f"{transcript.token_count:,} tokens", step.number, is_final=True)
        return CheckResult(True, f"{token_count:,} tokens")


class MaxCost(Check):
    """The agent's model cost at most this many USD, according to the gateway's ledger."""

    name = "max-cost"
    shorthand_field = "usd"

    usd: float = Field(ge=0)

    def evaluate(self, transcript: Transcript) -> CheckResult:
        cost_usd = transcript.evidence.cost_usd
        if cost_usd is None:
            raise MissingEvidenceError("the model has no known price; give it a `price` in config.yaml")
        return CheckResult(cost_usd <= self.usd, format_usd(cost_usd), len(transcript.evidence.steps) or None)
