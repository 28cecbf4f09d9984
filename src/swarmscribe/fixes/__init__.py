"""Learning, from tool calls alone, how agents get past errors."""
