"""The pipeline file. The field names are its keys."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, ValidationInfo, model_validator

from hermes_superpowers.core.yaml_loader import StrictModel, load_yaml
from hermes_superpowers.gateway.config import Usd


def _normalize_name(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise ValueError(f"{text!r} cannot be a name; use up to 40 of a-z, 0-9, '-' and '_'")
    return name


def _validate_text(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("give some text, without NUL characters")
    return text


def _convert_boolean_to_command(value: Any) -> Any:
    """YAML parses the shell commands `true` and `false` as booleans."""
    return str(value).lower() if isinstance(value, bool) else value


PipelineName = Annotated[str, AfterValidator(_normalize_name)]
# The text is passed to a program as one argument, whose length the system limits.
ArgumentText = Annotated[str, Field(max_length=25_000), AfterValidator(_validate_text)]
TimeoutSeconds = Annotated[float, Field(gt=0, le=86_400)]


class PipelineStep(StrictModel):
    """Hermes works on the prompt, then the gate decides."""

    name: PipelineName
    """Unique in the pipeline."""
    prompt: ArgumentText | None = None
    """The task for one Hermes session. Without it, only the gate runs."""
    gate: Annotated[ArgumentText, BeforeValidator(_convert_boolean_to_command)]
    """Shell commands that must all exit 0. Exit 75 means "try later", and any other fails the attempt."""
    retries: int = Field(1, ge=0, le=20)
    """The number of further attempts after a failure. Each is told why the previous one failed."""
    budget_usd: Usd | None = None
    """The most that all attempts of the step may cost in one run."""
    model: str | None = None
    """Default: the pipeline's."""
    timeout_seconds: TimeoutSeconds = 1800
    """The timeout of each Hermes session."""
    gate_timeout_seconds: TimeoutSeconds = 600
    """The timeout of each run of the gate."""

    @property
    def fingerprint(self) -> str:
        """A stored hash of what the step does, which excludes its limits."""
        return hashlib.sha256(repr((self.name, self.prompt, self.gate)).encode()).hexdigest()[:16]


class Pipeline(StrictModel):
    """Steps that run in order, in one directory."""

    name: PipelineName = ""
    """Names the Hermes profile, the spend and the timer. Default: the file's name without its extension."""
    workdir: Path = Path()
    """Where Hermes and the gates run, relative to the file."""
    model: str | None = None
    """Default: the one that Hermes uses."""
    budget_usd: Usd | None = None
    """The most that one run may cost."""
    approvals: Annotated[
        Literal["deny", "allow"],
        BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value),
    ] = "deny"
    """Whether to run the commands for which Hermes would ask a person's approval."""
    hermes: dict[str, JsonValue] = Field(default_factory=dict)
    """Hermes settings that override yours, for this pipeline alone."""
    steps: list[PipelineStep] = Field(min_length=1, max_length=200)
    """The steps, in the order in which they run."""

    @model_validator(mode="before")
    @classmethod
    def _apply_file_defaults(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict) or not info.context:
            return data
        path: Path = info.context["path"].resolve()
        name = data.get("name") or re.sub(r"[^\w-]+", "-", path.stem)
        workdir = (path.parent / Path(str(data.get("workdir") or ".")).expanduser()).resolve()
        return data | {"name": name, "workdir": workdir}

    @model_validator(mode="after")
    def _validate_steps_and_workdir(self) -> Self:
        names = [step.name for step in self.steps]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two steps are named {name!r}; rename one")
        if not self.workdir.is_dir():
            raise ValueError(f"workdir {self.workdir} is not a directory; create it, or correct the path")
        return self

    @property
    def has_budget(self) -> bool:
        return self.budget_usd is not None or any(step.budget_usd is not None for step in self.steps)


def load_pipeline(path: Path) -> Pipeline:
    """Read the pipeline in `path`. Raise UserError if it is unreadable or invalid."""
    return load_yaml(path, Pipeline)
