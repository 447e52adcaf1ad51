"""Programs that are copied into the sandbox, so they import only the standard library."""
