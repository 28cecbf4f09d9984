"""Storing entries, changing their status, and the ledger of every such change."""
