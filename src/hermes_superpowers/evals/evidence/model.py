"""The stored record of a trial: its model requests, its terminal output and its workspace.

Each alias is a key of `evidence.json`, and stays as it is when its field is renamed.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.apis.chat import extract_text

MAIN_AGENT = "main"
AUXILIARY_AGENT = "auxiliary"
"""The agent name of requests that Hermes makes for itself, such as the summary at a compaction."""

MAX_OUTPUT_BYTES = 20_000
"""The default limit on a command's stored output. The end of the output is kept."""

EndReason = Literal["finished", "decided", "step limit", "spending cap", "refused", "provider error", "error"]
"""`refused` means that every call will be rejected, as with an invalid key or an empty account."""
RUN_STOPPING_REASONS: tuple[EndReason, ...] = ("spending cap", "refused")
RETRYABLE_REASONS: tuple[EndReason, ...] = (*RUN_STOPPING_REASONS, "provider error")


class TrialError(Exception):
    """The harness, the fixture or the provider failed, so the trial is indeterminate."""

    def __init__(self, message: str, end_reason: EndReason = "error") -> None:
        super().__init__(message)
        self.end_reason = end_reason


class StoredModel(BaseModel):
    """A record that is built by field name, and is read and written by alias."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, defer_build=True, validate_by_name=True, serialize_by_alias=True
    )


class CommandOutput(StoredModel):
    """The result of a shell command in the sandbox."""

    exit_code: int | None = Field(alias="status")
    """None if the command timed out."""
    output: str


class TrialStep(StoredModel):
    """One model request and its reply, in the Chat Completions format. Steps are numbered from 1."""

    number: int
    agent: str
    """`main`, `subagent-N` or `auxiliary`."""
    timestamp: float = Field(alias="at")
    message_indexes: list[int] = Field(alias="messages")
    """Indexes into `Evidence.messages`, which stores each distinct message once."""
    toolset_index: int = Field(alias="tools")
    """An index into `Evidence.toolsets`."""
    options: JsonObject
    """The request's other fields."""
    changed_paths: list[str] = Field(alias="changed")
    """The files that changed between the previous request and this one."""
    reply: JsonObject | None = None
    """The assistant message. None if the call failed, or if the trial stopped before it was sent."""
    error: str | None = None
    usage: JsonObject = {}

    @property
    def text(self) -> str:
        return extract_text((self.reply or {}).get("content"))

    @property
    def tool_calls(self) -> list[JsonObject]:
        return (self.reply or {}).get("tool_calls") or []

    @property
    def token_count(self) -> int:
        return sum(self.usage.get(key) or 0 for key in ("prompt_tokens", "completion_tokens"))


class CheckoutSnapshot(StoredModel):
    """The state of the checkout that contains the agent's work."""

    worktree: str | None = None
    """The path of that checkout relative to the main one, if it is a linked git worktree."""
    files: list[str] = []
    contents: dict[str, str] = {}
    """The text of the files that checks name, then of changed files, then of others, up to a size limit."""
    diff: str = ""
    commands: dict[str, CommandOutput] = {}
    """The output of each probe, by `Probe.key`."""


class UserTurn(StoredModel):
    """One input from the simulated user."""

    step_count: int = Field(alias="after")
    """The number of steps before this input."""
    kind: Literal["message", "answer", "approval"]
    text: str
    """For an approval, `allow` or `deny`."""


class TerminalOutput(StoredModel):
    """The text that appeared on the terminal since the user's previous input."""

    step_count: int
    """The number of steps before it was captured."""
    text: str


class CriterionResult(StoredModel):
    """The judge model's decision on one prose criterion."""

    criterion: str
    is_met: bool = Field(alias="met")
    reason: str = Field(alias="why")


class Evidence(StoredModel):
    """Everything that checks read. `run_trial` assembles it from the results of a trial's phases."""

    format: Literal[1] = 1
    skills: dict[str, str] = {}
    """The body of each installed skill, by the name that checks use."""
    messages: list[JsonObject] = []
    toolsets: list[list[JsonObject]] = []
    steps: list[TrialStep] = []
    turns: list[UserTurn] = []
    terminal_outputs: list[TerminalOutput] | None = None
    """None if the release that ran the trial did not record them."""
    final_changed_paths: list[str] = Field(default=[], alias="changed_last")
    """The files that changed after the last request."""
    workspace_before: CheckoutSnapshot = Field(default=CheckoutSnapshot(), alias="before")
    workspace_after: CheckoutSnapshot = Field(default=CheckoutSnapshot(), alias="after")
    criterion_results: list[CriterionResult] = Field(default=[], alias="opinions")
    judge_error: str | None = None
    screen: str = ""
    """The last screen."""
    end_reason: EndReason = Field(default="finished", alias="ended")
    error: str | None = None
    """The first failure of the harness, the fixture or the provider."""
    duration_seconds: float = Field(default=0, alias="seconds")
    cost_usd: float | None = None
    """The cost of the agent's model. None if its price is unknown."""
    harness_cost_usd: float | None = Field(default=0, alias="staff_cost_usd")
    """The cost of the user model and the judge model."""
    hermes_version: str | None = None
    image: str | None = None
