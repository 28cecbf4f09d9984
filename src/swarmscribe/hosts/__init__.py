"""Coding agents' hooks, and installing them."""
