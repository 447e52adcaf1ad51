"""Only the `on_demand` entry point, whose module path is stored in installed provider plugins."""
