"""Notice when an agent is stuck in a loop, try one safe recovery, and verify it or escalate."""

from .._base.front import attach as _attach

# `__init__.pyi` lists the public names. Each loads on first use, so that
# the hook, which only observes, does not load the recovery.
__getattr__, __dir__ = _attach(__name__, __file__)
