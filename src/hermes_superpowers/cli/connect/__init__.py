"""`superpowers connect`, and the options and output that every change to Hermes's config shares."""

from hermes_superpowers.cli.connect.changes import DryRunFlag, ProfileOption, UndoFlag, apply_change
from hermes_superpowers.cli.connect.commands import app

__all__ = ["DryRunFlag", "ProfileOption", "UndoFlag", "app", "apply_change"]
