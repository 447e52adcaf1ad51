"""Running jobs and storing their records."""
