"""Notice when an agent is stuck in a loop, try one safe recovery, and verify it or escalate."""

import lazy_loader as _lazy_loader

# `__init__.pyi` lists the public names. Each loads on first use, so that
# the hook, which only observes, does not load the recovery.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
