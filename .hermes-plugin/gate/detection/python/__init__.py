"""Predicts the writes of Python code."""
