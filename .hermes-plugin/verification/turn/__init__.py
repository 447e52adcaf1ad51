"""The state of a turn in progress, and the decisions at its end."""
