"""Planning, scheduling and storing runs."""
