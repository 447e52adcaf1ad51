"""Creating scenarios from templates, commits and sessions."""
