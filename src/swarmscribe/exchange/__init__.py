"""Moving entries into and out of a library: import, export, sync and copy."""
