"""Verification: a record of what each turn changed and tested, built from observation alone."""
