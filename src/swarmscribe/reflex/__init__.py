"""Notice when an agent is stuck in a loop, try one safe recovery, and verify it or escalate."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from .capabilities import Capability
from .guard import Reflex
from .signals import Level, Signal, Trigger

if TYPE_CHECKING:
    from .read_only import is_read_only
    from .records import (
        Action,
        Attempt,
        Choice,
        Comparison,
        Cycle,
        Decision,
        Diagnosis,
        Failure,
        Label,
        Outcome,
        Verification,
    )
    from .verifier import CommandVerifier

__all__ = [
    "Action",
    "Attempt",
    "Capability",
    "Choice",
    "CommandVerifier",
    "Comparison",
    "Cycle",
    "Decision",
    "Diagnosis",
    "Failure",
    "Label",
    "Level",
    "Outcome",
    "Reflex",
    "Signal",
    "Trigger",
    "Verification",
    "is_read_only",
]

if not TYPE_CHECKING:  # The names for a recovery load on first use, since a hook only observes.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = {"is_read_only": ".read_only", "CommandVerifier": ".verifier"}.get(name, ".records")
        return getattr(_import_module(home, __name__), name)

    def __dir__() -> list[str]:
        return sorted({*__all__, *globals()})
