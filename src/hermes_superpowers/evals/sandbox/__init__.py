"""The runner's side of the sandboxes."""
