"""Where entries are shelved, and the ledger of every change to them."""
