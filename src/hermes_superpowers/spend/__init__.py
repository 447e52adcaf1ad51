"""Measures and reduces what Hermes costs."""
