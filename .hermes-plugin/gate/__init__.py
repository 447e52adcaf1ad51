"""The write gate."""
