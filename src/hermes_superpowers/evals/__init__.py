"""The eval lab: runs scenarios on the real Hermes REPL and judges the evidence."""
