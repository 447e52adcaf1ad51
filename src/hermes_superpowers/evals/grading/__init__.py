"""Checks and verdicts, which are pure functions of evidence."""
