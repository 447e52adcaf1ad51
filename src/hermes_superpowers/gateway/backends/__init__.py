"""The backends that answer model calls."""
