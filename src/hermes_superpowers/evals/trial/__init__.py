"""Running one scenario once on one arm."""
