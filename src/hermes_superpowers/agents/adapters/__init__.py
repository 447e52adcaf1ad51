"""One adapter for each kind of agent: how to start it, and how to enforce an access level on it."""
