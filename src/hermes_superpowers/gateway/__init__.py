"""A loopback server that meters and caps model calls."""
