"""A client of the Claude Code CLI, shared by delegation and the model backend."""
