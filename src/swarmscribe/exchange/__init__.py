"""Moving entries into and out of a library: import, export and copy."""
