"""Questions, answers and scores, and the rules that make a result of them. Pure functions."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum

import attrs

from .._base.arguments import several
from .._base.redaction import redact
from .._base.text import one_line, visible

_PASS_MARK = 0.75
_SURE = 3
"""A coach's confidence under this makes a result that does not pass ambiguous."""


class Level(StrEnum):
    """How thoroughly the developer is questioned on a change.

    Attributes:
        NONE: Nothing is asked, as when only documents, comments or layout changed.
        LIGHT: A few questions are asked, for a small and ordinary change.
        DEEP: More questions are asked, for a large or risky change.
    """

    NONE = "NONE"
    LIGHT = "LIGHT"
    DEEP = "DEEP"


class Dimension(StrEnum):
    """The kind of understanding that a question tests.

    Attributes:
        FLOW: What the code does, step by step.
        RATIONALE: Why the change was made in this way.
        PREDICTION: What happens with a given input.
        LOCALIZATION: Where to look for a fault.
    """

    FLOW = "FLOW"
    RATIONALE = "RATIONALE"
    PREDICTION = "PREDICTION"
    LOCALIZATION = "LOCALIZATION"


class Outcome(StrEnum):
    """How a session ended. The first four members are verdicts, which are written to the log.

    Attributes:
        PASS: The answers passed at the first attempt.
        RETRY: The answers passed at the second attempt, or after a second coach scored them.
        FAIL: The answers did not pass.
        SKIPPED: The developer chose to skip the evaluation.
        NONE: Nothing was asked, since the level was `Level.NONE`.
        DISABLED: Nothing was asked, since the configuration turns the gate off.
        CONTROL: Nothing was asked, since research mode put the task in its control group, slot A.
    """

    PASS = "PASS"
    RETRY = "RETRY"
    FAIL = "FAIL"
    SKIPPED = "SKIPPED"
    NONE = "NONE"
    DISABLED = "DISABLED"
    CONTROL = "CONTROL"


VERDICTS = tuple(Outcome)[:4]


def question_text(text: str) -> str:
    if not (line := one_line(redact(visible(text)), 2000)):
        raise ValueError("a question cannot be blank")
    return line


def _dimension(name: str) -> Dimension:
    return Dimension(name.strip().upper())


def _numbers(numbers: Iterable[int]) -> tuple[int, ...]:
    return tuple(numbers)


@attrs.frozen
class Question:
    """A question for the developer on a change.

    Attributes:
        text: The question. It is put on one line and cut to 2,000 characters, and credentials are
            redacted.
        dimension: The kind of understanding that it tests. It may be given by name.
        symbols: The names from `Material.symbols` that it is about. They choose the code against
            which the answer is scored.

    Raises:
        ValueError: The text is blank, or the dimension is unknown.
    """

    text: str = attrs.field(converter=question_text)
    dimension: Dimension = attrs.field(converter=_dimension)
    symbols: tuple[str, ...] = attrs.field(default=(), converter=several)


@attrs.frozen(kw_only=True)
class Material:
    """Everything that a coach sees of a change when it writes questions.

    Attributes:
        goal: What the change is for, as it was given to `begin`.
        files: The paths of all the changed files.
        text: The shortened diff, as in `Slice.text`.
        symbols: The names of the functions, classes and other symbols in the text. The changed ones
            come first, and the related ones follow.
    """

    goal: str
    files: tuple[str, ...]
    text: str
    symbols: tuple[str, ...]


@attrs.frozen(kw_only=True)
class Answer:
    """Everything that a coach sees of one answer when it scores it.

    Attributes:
        question: The question that was asked.
        text: The developer's answer. It is left out of `repr()`, and is never written to a file.
        code: The lines of the shortened diff for the symbols that the question names. If it names
            none, those of the first three symbols are used.
    """

    question: Question
    text: str = attrs.field(repr=False)
    code: str


@attrs.frozen
class Evaluation:
    """A coach's scores for the developer's answers.

    Attributes:
        scores: One score for each answer, in order. It is 0 for wrong, 1 for partly right and 2 for
            right.
        confidence: How sure the coach is of the scores, from 1 to 5, or None if it does not say.
        ambiguous: The positions, counted from 0, of the answers that the coach could not judge.
        hint: A sentence to show the developer before a retry. If it is empty or quotes a line of
            the code, a standard hint is shown instead.
        self_scored: Whether the developer gave the scores. Such scores never go to a second coach.

    Raises:
        ValueError: A score, a position or the confidence is out of range.
        TypeError: `hint` is not text.
    """

    scores: tuple[int, ...] = attrs.field(converter=_numbers)
    confidence: int | None = attrs.field(default=None, kw_only=True)
    ambiguous: tuple[int, ...] = attrs.field(default=(), converter=_numbers, kw_only=True)
    hint: str = attrs.field(default="", kw_only=True, validator=attrs.validators.instance_of(str))
    self_scored: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for score in self.scores:
            _check_whole("a score", score, (0, 1, 2))
        for place in self.ambiguous:
            _check_whole("the place of an ambiguous answer", place, range(len(self.scores)))
        check_confidence(self.confidence)


@attrs.frozen
class Score:
    """The total score of an evaluation, which is reported as DCI.

    Its `str()` is like `3/4`.

    Attributes:
        points: The points that were earned.
        available: The most that could be earned, which is 2 for each dimension that was asked
            about.

    Raises:
        ValueError: `available` is not 2, 4, 6 or 8, or `points` is not from 0 to `available`.
    """

    points: int
    available: int

    def __attrs_post_init__(self) -> None:
        _check_whole("the points available", self.available, (2, 4, 6, 8))
        _check_whole("the score", self.points, range(self.available + 1))

    def __str__(self) -> str:
        return f"{self.points}/{self.available}"


@attrs.frozen(kw_only=True)
class Result:
    """The result of a session. Its `str()` is a line to report.

    Attributes:
        outcome: How the session ended.
        level: The level at which the developer was questioned.
        score: The total score, or None if the session was skipped or nothing was asked.
        user_conf: The developer's confidence, from 1 to 5, or None if they gave none.
        evaluator_conf: The confidence of the coach that scored last, from 1 to 5. It is None if the
            coach gave none, or if the developer gave the scores.
        retried: Whether the one retry was used, by the developer or by an escalation.
        escalated: Whether answers in doubt went to a second coach.
        self_scored: Whether the developer gave the scores.
        evaluation_id: The id of the record that was written or, in a recall, of the record that was
            recalled. It is None if there is no record.
    """

    outcome: Outcome
    level: Level = Level.NONE
    score: Score | None = None
    user_conf: int | None = None
    evaluator_conf: int | None = None
    retried: bool = False
    escalated: bool = False
    self_scored: bool = False
    evaluation_id: str | None = None

    def __str__(self) -> str:
        parts = [f"comprehension={self.outcome}"]
        if self.score:
            parts += [f"DCI={self.score}", f"evaluator_conf={self.evaluator_conf or 'n/a'}"]
        if self.score and self.user_conf:
            gap = calibration_gap(self.user_conf, self.score.points, self.score.available)
            parts += [f"user_conf={self.user_conf}", f"calibration_gap={gap}"]
        return " ".join(
            [*parts, *["(self-scored)"] * self.self_scored, *["(escalated)"] * self.escalated]
        )


def calibration_gap(user_conf: int, score: int, available: int) -> int:
    """Measure how far the developer's confidence is above what their score supports.

    Args:
        user_conf: The developer's confidence, from 1 to 5.
        score: The points that they earned.
        available: The most that they could earn, which is 2, 4, 6 or 8.

    Returns:
        The value of `user_conf - round(5 * score / available)`, with halves rounded up. It is
        positive if the developer was too confident.

    Raises:
        ValueError: An argument is not a whole number in its range.
    """
    _check_whole("user_conf", user_conf, range(1, 6))
    Score(score, available)
    return user_conf - (10 * score + available) // (2 * available)


def is_skip(text: str) -> bool:
    return re.search(r"(?i)\bskip\s+comprehension\b", text) is not None


def total(questions: Sequence[Question], scores: Sequence[int]) -> Score:
    points = _by_dimension(questions, scores)
    return Score(sum(points), 2 * len(points))


def passes(questions: Sequence[Question], scores: Sequence[int]) -> bool:
    points = _by_dimension(questions, scores)
    return 0 not in points and sum(points) >= _PASS_MARK * 2 * len(points)


def settled_scores(evaluation: Evaluation) -> list[int]:
    """An answer that could not be judged earns no more than one that is partly right."""
    return [min(s, 1) if n in evaluation.ambiguous else s for n, s in enumerate(evaluation.scores)]


def doubts(questions: Sequence[Question], evaluation: Evaluation, *, critical: bool) -> list[int]:
    """The positions of the answers in doubt, if full marks for them would turn a fail into a pass.

    The list is empty if a second opinion could not help, or if the developer gave the scores.
    """
    scores = evaluation.scores
    unsure = (evaluation.confidence or _SURE) < _SURE
    places = [
        place
        for place, score in enumerate(scores)
        if place in evaluation.ambiguous or (unsure and score < 2) or (critical and score == 1)
    ]
    at_best = [2 if place in places else score for place, score in enumerate(scores)]
    return places if passes(questions, at_best) and not evaluation.self_scored else []


def _by_dimension(questions: Sequence[Question], scores: Sequence[int]) -> list[int]:
    """A dimension with several questions has the lowest of their scores."""
    lowest: dict[Dimension, int] = {}
    for question, score in zip(questions, scores, strict=True):
        lowest[question.dimension] = min(score, lowest.get(question.dimension, 2))
    return list(lowest.values())


def check_confidence(value: object) -> None:
    if value is not None:
        _check_whole("a confidence", value, range(1, 6))


def _check_whole(name: str, value: object, allowed: Sequence[int]) -> None:
    if type(value) is not int or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(str, allowed))}, not {value!r:.40}")
