"""Observation of the files that a turn changed."""
