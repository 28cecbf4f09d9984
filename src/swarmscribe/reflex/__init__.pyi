from .capabilities import Capability as Capability, is_read_only as is_read_only
from .guard import Reflex as Reflex
from .loops import Level as Level, Trigger as Trigger
from .records import (
    Action as Action,
    Attempt as Attempt,
    Choice as Choice,
    Comparison as Comparison,
    Cycle as Cycle,
    Decision as Decision,
    Diagnosis as Diagnosis,
    Failure as Failure,
    Label as Label,
    Outcome as Outcome,
    Verification as Verification,
)
from .recovery import CommandVerifier as CommandVerifier
from .signals import Signal as Signal
