"""Finding, reading and serving skills."""
