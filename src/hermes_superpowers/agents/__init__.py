"""Delegation: one job runner with two drivers, behind the command line and an MCP server."""
