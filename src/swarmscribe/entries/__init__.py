"""Entries and changes to them, as frozen values and in their stored forms."""
