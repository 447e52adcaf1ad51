"""Predicts the writes of shell commands."""
