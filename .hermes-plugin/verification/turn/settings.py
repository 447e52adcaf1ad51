"""The settings that apply to one turn."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VerificationSettings:
    """The verification settings of a conversation."""

    directory: str
    """Where `test_command` runs."""
    test_command: str = ""
    """From the user's or a trusted project's settings."""
    test_timeout_seconds: float = 120
