"""Check that a person understands the change that agents made."""

from .coaches import Coach, ModelCoach, SelfCoach
from .config import Config, load_config
from .files import Usage
from .retest import begin_recall, recorded_outcome
from .rubric import (
    Answer,
    Dimension,
    Evaluation,
    Level,
    Material,
    Outcome,
    Question,
    Result,
    Score,
    calibration_gap,
)
from .session import Session, Step, begin
from .slicer import Slice, slice_diff

__all__ = [
    "Answer",
    "Coach",
    "Config",
    "Dimension",
    "Evaluation",
    "Level",
    "Material",
    "ModelCoach",
    "Outcome",
    "Question",
    "Result",
    "Score",
    "SelfCoach",
    "Session",
    "Slice",
    "Step",
    "Usage",
    "begin",
    "begin_recall",
    "calibration_gap",
    "load_config",
    "recorded_outcome",
    "slice_diff",
]
