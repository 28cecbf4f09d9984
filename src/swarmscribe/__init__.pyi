from ._base.failures import (
    BusyError as BusyError,
    ConflictError as ConflictError,
    FormatError as FormatError,
    MissingExtraError as MissingExtraError,
    ModelError as ModelError,
    NewerFormatError as NewerFormatError,
    NotFoundError as NotFoundError,
    Reason as Reason,
    StorageError as StorageError,
    SwarmscribeError as SwarmscribeError,
    UnavailableError as UnavailableError,
)
from ._base.git import GitError as GitError
from .candidates.document import dumps as dumps, loads as loads
from .candidates.model import (
    Candidate as Candidate,
    Heuristic as Heuristic,
    Skill as Skill,
    ToolRecipe as ToolRecipe,
    candidate_kind as candidate_kind,
)
from .curation.curators import Curator as Curator, ModelCurator as ModelCurator
from .entries.changes import Change as Change, ChangeAction as ChangeAction, Report as Report
from .entries.entry import Entry as Entry, Status as Status
from .fixes.costs import RecurringError as RecurringError
from .recall.advice import Advice as Advice
from .recall.briefing import Briefing as Briefing, Hit as Hit
from .scribe.proposals import proposal_schema as proposal_schema
from .scribe.queue import Dropped as Dropped, Written as Written
from .store.location import repo_fingerprint as repo_fingerprint
from .swarm.library import Library as Library
from .swarm.run import Run as Run
from .swarm.scribe import Scribe as Scribe
from .swarm.settings import Settings as Settings
from .swarm.task import Task as Task
from .swarm.waves import WaveReport as WaveReport
from .trials.evidence import (
    Arm as Arm,
    Evaluation as Evaluation,
    Evidence as Evidence,
    Interval as Interval,
)
