"""`/superpowers` and `hermes superpowers`."""
