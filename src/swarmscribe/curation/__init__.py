"""Deciding what becomes of each queued candidate."""
