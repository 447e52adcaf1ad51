"""Steps that Hermes runs unattended, each with a command that decides whether it passed."""
