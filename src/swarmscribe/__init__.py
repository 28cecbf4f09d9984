"""Lets the agents of a swarm keep what they learn."""

import lazy_loader as _lazy_loader

# `__init__.pyi` lists the public names. Each loads on first use, so that
# a short-lived process pays only for the part that it calls.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
