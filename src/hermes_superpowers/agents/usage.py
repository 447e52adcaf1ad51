"""The tokens and cost of a job."""

from operator import not_
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_TokenCount = Annotated[int, BeforeValidator(lambda value: int(value or 0)), Field(exclude_if=not_)]


class JobUsage(BaseModel):
    """Usage as the agent reports it. The field names are stored JSON keys, and a zero is left out."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    input_tokens: _TokenCount = 0
    output_tokens: _TokenCount = 0
    cache_read_tokens: _TokenCount = 0
    cache_write_tokens: _TokenCount = 0
    context_tokens: _TokenCount = 0
    """The size of the session's context at the end of the job."""
    cost_usd: Annotated[float, Field(exclude_if=not_)] = 0
