"""Facts about the project that save the model a request: its files and the tests related to a change."""
