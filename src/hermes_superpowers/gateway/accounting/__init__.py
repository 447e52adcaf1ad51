"""What a call costs: prices, usage, reservations, caps and the ledger."""
