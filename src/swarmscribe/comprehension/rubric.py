"""Questions, answers and scores. Pure functions."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum

import attrs

from .._base.arguments import several
from .._base.redaction import redact
from .._base.text import one_line, visible

PASS_MARK = 0.75
SURE = 3
"""A coach's confidence under this makes a result that does not pass ambiguous."""


class Level(StrEnum):
    NONE = "NONE"
    LIGHT = "LIGHT"
    DEEP = "DEEP"


class Dimension(StrEnum):
    FLOW = "FLOW"
    RATIONALE = "RATIONALE"
    PREDICTION = "PREDICTION"
    LOCALIZATION = "LOCALIZATION"


class Outcome(StrEnum):
    """The first four are verdicts, and are logged. With the others, nothing was asked."""

    PASS = "PASS"
    RETRY = "RETRY"
    FAIL = "FAIL"
    SKIPPED = "SKIPPED"
    NONE = "NONE"
    DISABLED = "DISABLED"
    CONTROL = "CONTROL"
    """Research mode's slot A."""


VERDICTS = tuple(Outcome)[:4]


def check_whole(name: str, value: object, allowed: Sequence[int]) -> None:
    if type(value) is not int or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(str, allowed))}, not {value!r:.40}")


def check_confidence(value: object) -> None:
    if value is not None:
        check_whole("a confidence", value, range(1, 6))


@attrs.frozen
class Score:
    """A DCI. Its `str()` is like `3/4`."""

    points: int
    available: int

    def __attrs_post_init__(self) -> None:
        check_whole("the points available", self.available, (2, 4, 6, 8))
        check_whole("the score", self.points, range(self.available + 1))

    def __str__(self) -> str:
        return f"{self.points}/{self.available}"


def calibration_gap(user_conf: int, score: int, available: int) -> int:
    """How far the developer's confidence, 1 to 5, is above the score on the same scale."""
    check_whole("user_conf", user_conf, range(1, 6))
    Score(score, available)
    return user_conf - (10 * score + available) // (2 * available)


def question_text(text: str) -> str:
    if not (line := redact(one_line(visible(text), 2000))):
        raise ValueError("a question cannot be blank")
    return line


def _dimension(name: str) -> Dimension:
    return Dimension(name.strip().upper())


def _numbers(numbers: Iterable[int]) -> tuple[int, ...]:
    return tuple(numbers)


@attrs.frozen
class Question:
    text: str = attrs.field(converter=question_text)
    dimension: Dimension = attrs.field(converter=_dimension)
    symbols: tuple[str, ...] = attrs.field(default=(), converter=several)


@attrs.frozen(kw_only=True)
class Material:
    """All that a coach sees when it asks."""

    goal: str
    files: tuple[str, ...]
    text: str
    symbols: tuple[str, ...]


@attrs.frozen(kw_only=True)
class Answer:
    """All that a coach sees of one question when it evaluates."""

    question: Question
    text: str = attrs.field(repr=False)
    code: str
    """The slice's lines of the symbols that the question names."""


@attrs.frozen
class Evaluation:
    scores: tuple[int, ...] = attrs.field(converter=_numbers)
    """0, 1 or 2 for each answer."""
    confidence: int | None = attrs.field(default=None, kw_only=True)
    ambiguous: tuple[int, ...] = attrs.field(default=(), converter=_numbers, kw_only=True)
    """The places, from 0, of the answers that could not be judged."""
    hint: str = attrs.field(default="", kw_only=True, validator=attrs.validators.instance_of(str))
    self_scored: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for score in self.scores:
            check_whole("a score", score, (0, 1, 2))
        for place in self.ambiguous:
            check_whole("the place of an ambiguous answer", place, range(len(self.scores)))
        check_confidence(self.confidence)


def is_skip(text: str) -> bool:
    return re.search(r"(?i)\bskip\s+comprehension\b", text) is not None


def by_dimension(questions: Sequence[Question], scores: Sequence[int]) -> list[int]:
    """A dimension with several questions has the lowest of their scores."""
    lowest: dict[Dimension, int] = {}
    for question, score in zip(questions, scores, strict=True):
        lowest[question.dimension] = min(score, lowest.get(question.dimension, 2))
    return list(lowest.values())


def total(questions: Sequence[Question], scores: Sequence[int]) -> Score:
    points = by_dimension(questions, scores)
    return Score(sum(points), 2 * len(points))


def passes(questions: Sequence[Question], scores: Sequence[int]) -> bool:
    points = by_dimension(questions, scores)
    return 0 not in points and sum(points) >= PASS_MARK * 2 * len(points)


def settled_scores(evaluation: Evaluation) -> list[int]:
    """An answer that could not be judged earns no more than one that is partly right."""
    return [min(s, 1) if n in evaluation.ambiguous else s for n, s in enumerate(evaluation.scores)]


def doubts(questions: Sequence[Question], evaluation: Evaluation, *, critical: bool) -> list[int]:
    """Of a result that does not pass, the answers on which a second opinion could make it pass."""
    scores = evaluation.scores
    unsure = (evaluation.confidence or SURE) < SURE
    places = [
        place
        for place, score in enumerate(scores)
        if place in evaluation.ambiguous or (unsure and score < 2) or (critical and score == 1)
    ]
    at_best = [2 if place in places else score for place, score in enumerate(scores)]
    return places if passes(questions, at_best) and not evaluation.self_scored else []
