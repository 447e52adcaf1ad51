"""Reading Hermes's `config.yaml`, and changing it reversibly."""
