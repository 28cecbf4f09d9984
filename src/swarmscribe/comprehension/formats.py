"""The log's rows and the records, as opencode-orchestrator-kit writes them. Pure functions."""

import re
from collections.abc import Iterable
from datetime import date, datetime

import attrs

from .._base.failures import FormatError
from .._base.text import normalise, one_line
from .rubric import VERDICTS, Level, Outcome, Score, check_confidence, question_text

HEADER = "# comprehension telemetry (one line per evaluation; no user answers)"
SOURCES = ("stored", "reconstructed")

_ROW_FIELD = re.compile(r"(?:^|(?<=[\s|]))(\w+)=")
_RECORD_FIELD = re.compile(r"(?:- )?\**([A-Za-z_ -]+?)\**\s*:(?:\*\*)?(.*)")
_QUESTION = re.compile(r"[-*]\s*\?(.*)")


def plan_id(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a plan's id is text, such as '0004', not {type(text).__name__}")
    if not re.fullmatch(r"\w([\w .,+#@()/-]{0,98}[\w)])?", text):
        raise ValueError(
            f"{text!r:.60} cannot be a plan's id: use letters, digits, '.', '_' and '-'"
        )
    return text


def _check(outcome: Outcome, score: Score | None, *confidences: int | None) -> None:
    """Refuse a skip with a score. Other verdicts may lack one, as in opencode-orchestrator-kit."""
    if outcome not in VERDICTS or (outcome is Outcome.SKIPPED and score is not None):
        raise ValueError(f"the outcome {outcome} cannot have the score {score or 'skipped'}")
    for confidence in confidences:
        check_confidence(confidence)


@attrs.frozen(kw_only=True)
class GateRow:
    at: datetime
    mode: Level = attrs.field(validator=attrs.validators.in_((Level.LIGHT, Level.DEEP)))
    score: Score | None
    evaluator_conf: int | None
    outcome: Outcome
    user_conf: int | None

    def __attrs_post_init__(self) -> None:
        _check(self.outcome, self.score, self.evaluator_conf, self.user_conf)

    def __str__(self) -> str:
        at = self.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return (
            f"{at} mode={self.mode} DCI={self.score or 'skipped'} "
            f"evaluator_conf={self.evaluator_conf or 'n/a'} outcome={self.outcome} "
            f"user_conf={self.user_conf or 'n/a'}"
        )


@attrs.frozen(kw_only=True)
class RecallRow:
    on: date
    plan: str = attrs.field(converter=plan_id)
    source: str = attrs.field(validator=attrs.validators.in_(SOURCES))
    retry: bool
    user_conf: int | None
    evaluator_conf: int | None
    score: Score | None
    outcome: Outcome

    def __attrs_post_init__(self) -> None:
        _check(self.outcome, self.score, self.evaluator_conf, self.user_conf)

    def __str__(self) -> str:
        return (
            f"{self.on} | plan={self.plan} | type=dci1 | src={self.source} | retry={self.retry:d}"
            f" | user_conf={self.user_conf or 'n/a'}"
            f" | evaluator_conf={self.evaluator_conf or 'n/a'}"
            f" | DCI={self.score or 'skipped'} | outcome={self.outcome}"
        )


def _questions(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(question_text, texts))


@attrs.frozen(kw_only=True)
class Record:
    plan: str = attrs.field(converter=plan_id)
    evaluation_id: str | None
    """Early records of opencode-orchestrator-kit have none."""
    research_id: str | None
    questions: tuple[str, ...] = attrs.field(converter=_questions)
    user_conf: int | None
    score: Score | None
    outcome: Outcome
    on: date
    source: str = attrs.field(validator=attrs.validators.in_(SOURCES))

    def __attrs_post_init__(self) -> None:
        _check(self.outcome, self.score, self.user_conf)

    def __str__(self) -> str:
        lines = [
            f"plan: {self.plan}",
            f"evaluation_id: {self.evaluation_id or 'n/a'}",
            f"research_id: {self.research_id or 'n/a'}",
            "questions:",
            *(f"- ? {question}" for question in self.questions),
            f"user_conf: {self.user_conf or 'n/a'}",
            f"dci: {self.score or 'skipped'}",
            f"outcome: {self.outcome}",
            f"date: {self.on}",
            f"src: {self.source}",
        ]
        return "\n".join(lines) + "\n"


def parse_row(line: str) -> GateRow | RecallRow:
    """Parse one row of the log.

    Early rows of opencode-orchestrator-kit have a single `conf=`. It is not read, since it could be
    the developer's confidence or the coach's.
    """
    when, *parts = (part.strip().strip("|").strip() for part in _ROW_FIELD.split(line))
    fields = {key.lower(): value for key, value in zip(parts[::2], parts[1::2], strict=True)}
    try:
        score, outcome = _score(fields["dci"]), Outcome(fields["outcome"].upper())
        user, evaluator = (_number(fields.get(key, "")) for key in ("user_conf", "evaluator_conf"))
        at = datetime.fromisoformat(when.removeprefix("- "))
        if fields.get("type", "").lower() == "dci1":
            return RecallRow(
                on=at.date(),
                plan=fields["plan"],
                source=fields["src"].lower(),
                retry=bool(("0", "1").index(fields["retry"])),
                user_conf=user,
                evaluator_conf=evaluator,
                score=score,
                outcome=outcome,
            )
        mode = Level(fields["mode"].upper())
        return GateRow(
            at=at, mode=mode, score=score, evaluator_conf=evaluator, outcome=outcome, user_conf=user
        )
    except (KeyError, ValueError) as error:
        raise _malformed(error) from None


def parse_record(text: str) -> Record:
    fields: dict[str, str] = {}
    questions = []
    for line in map(one_line, normalise(text).split("\n")):
        if question := _QUESTION.fullmatch(line):
            questions += [question[1]] * bool(question[1].strip())
        elif field := _RECORD_FIELD.fullmatch(line):
            key = re.sub("[ -]", "_", field[1].lower())
            fields.setdefault(key, field[2].strip().strip("\"'`"))
    try:
        return Record(
            plan=fields["plan"],
            evaluation_id=_given(fields.get("evaluation_id", "")),
            research_id=_given(fields.get("research_id", "")),
            questions=questions,
            user_conf=_number(fields.get("user_conf", "")),
            score=_score(fields["dci"]),
            outcome=Outcome(fields["outcome"].upper()),
            on=datetime.fromisoformat(fields["date"]).date(),
            source=fields.get("src", "stored").lower(),
        )
    except (KeyError, ValueError) as error:
        raise _malformed(error) from None


def _malformed(error: Exception) -> FormatError:
    return FormatError(
        f"it has no {error.args[0]}" if isinstance(error, KeyError) else error.args[0]
    )


def _given(text: str) -> str | None:
    return None if text.lower() in ("", "n/a") else text


def _number(text: str) -> int | None:
    return None if _given(text) is None else int(text)


def _score(text: str) -> Score | None:
    if (given := text.lower().removeprefix("dci=")) in ("skipped", "n/a"):
        return None
    points, _, available = given.partition("/")
    return Score(int(points), int(available or 0))
