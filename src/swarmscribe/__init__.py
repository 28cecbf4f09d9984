"""Lets the agents of a swarm keep what they learn."""

from ._base.front import attach as _attach

# `__init__.pyi` lists the public names. Each loads on first use, so that
# a short-lived process pays only for the part that it calls.
__getattr__, __dir__ = _attach(__name__, __file__)
