"""What the built-in curator can tell from a lesson's text. All of it is pure functions."""
