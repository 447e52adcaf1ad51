"""Claude Code as a model backend."""
