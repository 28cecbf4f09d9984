"""Lets the agents of a swarm keep what they learn."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._base.extras import MissingExtraError
    from ._base.failures import (
        BusyError,
        ConflictError,
        FormatError,
        ModelError,
        NewerFormatError,
        NotFoundError,
        Reason,
        StorageError,
        SwarmscribeError,
        UnavailableError,
    )
    from ._base.git import GitError
    from .candidates.document import dumps, loads
    from .candidates.kinds import Heuristic, Skill, ToolRecipe
    from .candidates.model import Candidate
    from .candidates.registry import candidate_kind
    from .curation.curators import Curator
    from .curation.model_curator import ModelCurator
    from .entries.changes import Change, ChangeAction, Report
    from .entries.entry import Entry, Status
    from .recall.advice import Advice
    from .recall.briefing import Briefing, Hit
    from .scribe.proposals import proposal_schema
    from .scribe.results import Dropped, Written
    from .store.fingerprint import repo_fingerprint
    from .swarm.library import Library
    from .swarm.run import Run
    from .swarm.scribe import Scribe
    from .swarm.settings import Settings
    from .swarm.task import Task
    from .swarm.wave_report import WaveReport
    from .trials.figures import Arm, Evaluation, Evidence, Interval

__all__ = [
    "Advice",
    "Arm",
    "Briefing",
    "BusyError",
    "Candidate",
    "Change",
    "ChangeAction",
    "ConflictError",
    "Curator",
    "Dropped",
    "Entry",
    "Evaluation",
    "Evidence",
    "FormatError",
    "GitError",
    "Heuristic",
    "Hit",
    "Interval",
    "Library",
    "MissingExtraError",
    "ModelCurator",
    "ModelError",
    "NewerFormatError",
    "NotFoundError",
    "Reason",
    "Report",
    "Run",
    "Scribe",
    "Settings",
    "Skill",
    "Status",
    "StorageError",
    "SwarmscribeError",
    "Task",
    "ToolRecipe",
    "UnavailableError",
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
    "._base.extras": ("MissingExtraError",),
    "._base.failures": (
        "BusyError",
        "ConflictError",
        "FormatError",
        "ModelError",
        "NewerFormatError",
        "NotFoundError",
        "Reason",
        "StorageError",
        "SwarmscribeError",
        "UnavailableError",
    ),
    "._base.git": ("GitError",),
    ".candidates.document": ("dumps", "loads"),
    ".candidates.kinds": ("Heuristic", "Skill", "ToolRecipe"),
    ".candidates.model": ("Candidate",),
    ".candidates.registry": ("candidate_kind",),
    ".curation.curators": ("Curator",),
    ".curation.model_curator": ("ModelCurator",),
    ".entries.changes": ("Change", "ChangeAction", "Report"),
    ".entries.entry": ("Entry", "Status"),
    ".recall.advice": ("Advice",),
    ".recall.briefing": ("Briefing", "Hit"),
    ".scribe.proposals": ("proposal_schema",),
    ".scribe.results": ("Dropped", "Written"),
    ".store.fingerprint": ("repo_fingerprint",),
    ".swarm.library": ("Library",),
    ".swarm.run": ("Run",),
    ".swarm.scribe": ("Scribe",),
    ".swarm.settings": ("Settings",),
    ".swarm.task": ("Task",),
    ".swarm.wave_report": ("WaveReport",),
    ".trials.figures": ("Arm", "Evaluation", "Evidence", "Interval"),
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
