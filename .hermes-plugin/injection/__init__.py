"""What the plugin adds to model requests."""
