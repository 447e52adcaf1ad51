"""Static facts about a project: its file types and its test command."""
