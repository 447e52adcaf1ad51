"""The interface to Hermes: registration, hooks and feature detection."""
