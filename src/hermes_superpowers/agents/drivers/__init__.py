"""The protocols through which agents are driven."""
