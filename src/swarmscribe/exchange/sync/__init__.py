"""Reconciling a library with a folder that a team shares through git."""
