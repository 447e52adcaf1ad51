"""Detection of tests that were deleted, skipped or stripped of assertions."""
