"""Helpers for your own tests. `candidates` and `check_kind` need the extra `testing`.

This module is also a pytest plugin, with the fixture `swarmscribe_run`. The marker
PYTEST_DONT_REWRITE keeps pytest from warning if you import the module before pytest does.
"""

from .kinds import candidates, check_kind
from .strict import set_strict

__all__ = ["candidates", "check_kind", "set_strict"]

pytest_plugins = ["swarmscribe.testing.plugin"]
