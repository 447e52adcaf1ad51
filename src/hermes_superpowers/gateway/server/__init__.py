"""The HTTP server: request handling, admission and the lifecycle of a call."""
