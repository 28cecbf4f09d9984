"""An agent's tool call: its command, the files that it edits, and its errors. Pure functions."""
