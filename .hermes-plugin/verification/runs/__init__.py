"""Recognition of test runs in shell commands and in their output."""
