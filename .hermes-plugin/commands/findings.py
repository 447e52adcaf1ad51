"""The result type of `hermes superpowers doctor`. The field names and level values are public JSON."""

from enum import StrEnum
from typing import NamedTuple


class FindingLevel(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAULT = "fault"


class DoctorFinding(NamedTuple):
    level: FindingLevel
    text: str
