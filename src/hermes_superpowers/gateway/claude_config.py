"""An upstream of kind `claude-cli` in `config.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from hermes_superpowers.core.yaml_loader import StrictModel

VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class ClaudeUpstream(StrictModel):
    """The user's own Claude Code, with whatever login it has."""

    kind: Literal["claude-cli"] = "claude-cli"
    command: tuple[str, ...] = ()
    """The program, or a list with its first arguments. Default: `claude` on PATH or a usual location."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set for Claude Code, such as `CLAUDE_CONFIG_DIR`."""
    pass_env: tuple[VariableName, ...] = ()
    """Names of the gateway's variables to pass on, such as `ANTHROPIC_API_KEY`. Each must be set."""
    ignore_inherited: bool = False
    """Serve although the gateway has an Anthropic key or endpoint that is not passed on."""
    telemetry: bool = False
    """Let Claude Code send its telemetry and fetch feature flags, which can add models to its list."""
    idle_timeout: float = Field(300, gt=0, le=86_400)
    """Seconds without output from Claude Code after which a call is ended."""

    @field_validator("command", "pass_env", mode="before")
    @classmethod
    def _wrap_single_value(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value
