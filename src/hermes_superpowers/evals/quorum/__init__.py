"""Runs scenarios in the format of quorum, the eval lab of obra/superpowers."""
