"""Deciding what becomes of each candidate. The public names are a `Curator`'s decisions."""

from .curators import Create, Fold, Patch, Quarantine, Reject

__all__ = ["Create", "Fold", "Patch", "Quarantine", "Reject"]
