"""Candidates and their markdown form. Nothing here reads or writes a file."""
