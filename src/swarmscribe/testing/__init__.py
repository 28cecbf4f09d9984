"""Help for your own tests. `candidates` and `check_kind` need the extra `swarmscribe[testing]`.

This is also a pytest plugin, which you may have imported before pytest does: PYTEST_DONT_REWRITE.
"""

from .kinds import candidates, check_kind
from .strict import set_strict

__all__ = ["candidates", "check_kind", "set_strict"]

pytest_plugins = ["swarmscribe.testing.plugin"]
