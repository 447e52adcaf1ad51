"""Stored turn records, and their presentation to the user."""
