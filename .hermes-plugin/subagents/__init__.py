"""The briefs and results of Hermes's subagents."""
