"""What Hermes and the pipeline plugin record about one session."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError


class PluginLoadedEvent(BaseModel):
    type: Literal["loaded"] = "loaded"


class ToolBlockedEvent(BaseModel):
    type: Literal["blocked"] = "blocked"
    tool_name: str
    reason: str


class ProviderErrorEvent(BaseModel):
    type: Literal["provider_error"] = "provider_error"
    status: int | None
    """The HTTP status, or None if there was no response."""
    message: str
    error_type: str | None = None
    error_code: str | None = None
    """`error.code` in the response, which for the gateway's refusals names the cap."""


type SessionEvent = PluginLoadedEvent | ToolBlockedEvent | ProviderErrorEvent


class OneShotReport(BaseModel):
    """The keys of Hermes's `--usage-file` that say how the session ended."""

    completed: bool | None = None
    failed: bool = False
    failure: str | None = None
    api_calls: int | None = None


def read_events(path: Path) -> list[SessionEvent]:
    """Return the events in `path`, except a last line that was cut short when Hermes was killed."""
    adapter = TypeAdapter[SessionEvent](Annotated[SessionEvent, Field(discriminator="type")])
    return list(map(adapter.validate_json, path.read_bytes().split(b"\n")[:-1]))


def read_report(path: Path) -> OneShotReport | None:
    """Return the report in `path`, or None if it is missing or incomplete."""
    try:
        return OneShotReport.model_validate_json(path.read_bytes())
    except OSError, ValidationError:
        return None
