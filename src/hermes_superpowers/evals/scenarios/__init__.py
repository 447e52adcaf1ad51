"""Defining, finding, creating and validating scenarios."""
