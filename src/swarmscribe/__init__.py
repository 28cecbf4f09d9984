"""Lets the agents of a swarm keep what they learn."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._base.failures import Reason, SwarmscribeError
    from .candidates.document import dumps, loads
    from .candidates.kinds import Heuristic, Skill, ToolRecipe
    from .candidates.model import Candidate
    from .candidates.registry import candidate_kind
    from .curation.model_curator import ModelCurator
    from .entries.changes import Change, Report
    from .entries.entry import Entry, Status
    from .recall.briefing import Briefing, Hit
    from .scribe.proposals import proposal_schema
    from .scribe.results import Dropped, Written
    from .scribe.writer import Scribe
    from .store.fingerprint import repo_fingerprint
    from .swarm.library import Library
    from .swarm.run import Run
    from .swarm.task import Task
    from .swarm.wave import WaveReport

__all__ = [
    "Briefing",
    "Candidate",
    "Change",
    "Dropped",
    "Entry",
    "Heuristic",
    "Hit",
    "Library",
    "ModelCurator",
    "Reason",
    "Report",
    "Run",
    "Scribe",
    "Skill",
    "Status",
    "SwarmscribeError",
    "Task",
    "ToolRecipe",
    "WaveReport",
    "Written",
    "candidate_kind",
    "dumps",
    "loads",
    "proposal_schema",
    "repo_fingerprint",
]

# Names load on first use, so that a short-lived process pays only for the part that it calls.
_HOMES = {
    "._base.failures": ("Reason", "SwarmscribeError"),
    ".candidates.document": ("dumps", "loads"),
    ".candidates.kinds": ("Heuristic", "Skill", "ToolRecipe"),
    ".candidates.model": ("Candidate",),
    ".candidates.registry": ("candidate_kind",),
    ".entries.entry": ("Entry", "Status"),
    ".curation.model_curator": ("ModelCurator",),
    ".entries.changes": ("Change", "Report"),
    ".recall.briefing": ("Briefing", "Hit"),
    ".scribe.proposals": ("proposal_schema",),
    ".scribe.results": ("Dropped", "Written"),
    ".scribe.writer": ("Scribe",),
    ".store.fingerprint": ("repo_fingerprint",),
    ".swarm.library": ("Library",),
    ".swarm.run": ("Run",),
    ".swarm.task": ("Task",),
    ".swarm.wave": ("WaveReport",),
}

if not TYPE_CHECKING:  # A visible __getattr__ would let type checkers accept any misspelt name.

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(_import_module(module, __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
