"""The interface of a check, which is a pure function from a trial's transcript to a result."""

import hashlib
import re
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hermes_superpowers.core.shell_script import build_fail_fast_script
from hermes_superpowers.core.yaml_loader import StrictModel
from hermes_superpowers.evals.evidence.model import MAX_OUTPUT_BYTES, CommandOutput
from hermes_superpowers.evals.evidence.transcript import Transcript

CheckKind = Literal["skill", "outcome"]
"""An arm without the skill cannot pass a `skill` check, so reports compare the two kinds separately."""


def _validate_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error}); put a backslash before punctuation") from error
    return pattern


def _validate_relative_path(path: str) -> str:
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts or not parsed.parts:
        raise ValueError(f"{path!r} is not inside the workspace; use a relative path without '..'")
    return parsed.as_posix()


Pattern = Annotated[str, AfterValidator(_validate_pattern)]
RelativePath = Annotated[str, AfterValidator(_validate_relative_path)]


@dataclass(frozen=True)
class CheckResult:
    """The result of evaluating one check."""

    passed: bool
    reason: str
    step_number: int | None = None
    """The step that decided the result."""
    is_final: bool = False
    """True if no later event can change the result."""
    is_vacuous: bool = False
    """True if the check passed only because the situation that it tests never arose."""
    passes_strictly: bool | None = None
    """For one of quorum's ordering checks, whether the strict version passes."""


class MissingEvidenceError(Exception):
    """The evidence lacks data that a check needs, as when the check was added after the run."""


@dataclass(frozen=True)
class Probe:
    """A shell command that runs in the workspace after Hermes has exited. Its output becomes evidence."""

    command: str
    files: dict[str, str] = field(default_factory=dict)
    """Files that exist only while the command runs."""
    timeout_seconds: float = 120
    max_output_bytes: int = MAX_OUTPUT_BYTES
    is_fail_fast: bool = False
    """Whether the command stops and fails at its first failing statement."""

    @property
    def script(self) -> str:
        """The shell text to run."""
        return build_fail_fast_script(self.command) if self.is_fail_fast else self.command

    @property
    def key(self) -> str:
        """The key of the output in stored evidence. A changed command makes old trials indeterminate."""
        digest = hashlib.sha256(repr(sorted(self.files.items())).encode()).hexdigest()[:12]
        return f"{self.command} # with files {digest}" if self.files else self.command

    def get_output(self, transcript: Transcript) -> CommandOutput:
        """Return the stored output. Raise MissingEvidenceError if the trial did not run this probe."""
        if self.key not in transcript.workspace.commands:
            raise MissingEvidenceError(f"`{self.command}` was not run in this trial; run the scenario again")
        return transcript.workspace.commands[self.key]


class Check(StrictModel):
    """The base of all checks. A subclass's docstring and fields are its entry in the reference."""

    name: ClassVar[str]
    kind: ClassVar[CheckKind] = "outcome"
    shorthand_field: ClassVar[str | None] = None
    """The field that `name: VALUE` sets."""

    @abstractmethod
    def evaluate(self, transcript: Transcript) -> CheckResult:
        """Return the result for `transcript`. Raise MissingEvidenceError if it cannot be decided."""

    @property
    def effective_kind(self) -> CheckKind:
        """`kind`, or for a composite check the kind that follows from its children."""
        return self.kind

    @property
    def label(self) -> str:
        fields: dict[str, Any] = self.model_dump(exclude_defaults=True, exclude={"files"})
        parts = [
            str(value) if key == self.shorthand_field else f"{key}={value}" for key, value in fields.items()
        ]
        return f"{self.name}: {', '.join(parts)}" if parts else self.name

    def list_probes(self) -> list[Probe]:
        """Return the commands whose output `evaluate` reads."""
        return []

    def list_path_globs(self) -> list[str]:
        """Return the globs of the files whose text `evaluate` reads."""
        return []

    def list_skills(self) -> list[str]:
        """Return the names of the skills that the check refers to."""
        return []


class CountCheck(Check):
    """The base of checks that compare a count with bounds."""

    shorthand_field = "exactly"

    at_least: int | None = Field(None, ge=0)
    """The lowest count that passes."""
    at_most: int | None = Field(None, ge=0)
    """The highest count that passes."""
    exactly: int | None = Field(None, ge=0)
    """The only count that passes."""

    @model_validator(mode="after")
    def _require_bound(self) -> Self:
        if self.at_least is None and self.at_most is None and self.exactly is None:
            raise ValueError("give a number, or at_least or at_most")
        return self

    def is_in_range(self, count: int) -> bool:
        """Return True if `count` satisfies every bound."""
        exceeds_maximum = self.at_most is not None and count > self.at_most
        return count >= (self.at_least or 0) and not exceeds_maximum and self.exactly in (None, count)
