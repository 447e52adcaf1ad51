"""Rules for the writes of individual programs."""
