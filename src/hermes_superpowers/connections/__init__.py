"""The changes that each `superpowers connect` command makes to a Hermes home."""
