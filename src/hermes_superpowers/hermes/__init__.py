"""Finding, configuring and reading Hermes. Nothing here imports it."""
