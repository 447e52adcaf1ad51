"""The interfaces for delegation: the MCP server and the terminal."""
