"""Deciding what becomes of each candidate. The public names are a `Curator`'s decisions."""

from .curators import Create, Patch, Quarantine, Reject

__all__ = ["Create", "Patch", "Quarantine", "Reject"]
