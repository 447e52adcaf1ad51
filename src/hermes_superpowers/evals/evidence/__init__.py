"""What a trial records, and the views derived from it."""
