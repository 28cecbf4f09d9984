"""The gate's files in a repository's `.context/` folder: the log, the records and research data.

Their formats are those of opencode-orchestrator-kit ("the kit"), which may write them too.
"""

import codecs
import json
import os
import re
import signal
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar, get_args

import attrs
import cattrs
from attrs.validators import ge, in_, instance_of, lt, matches_re
from cattrs.gen import make_dict_structure_fn, override

from .._base.disk import is_inside, read_text, write_at_end, write_file
from .._base.failures import ConflictError, FormatError, NotFoundError, describe
from .._base.git import GitError, git
from .._base.locks import Lock
from .._base.text import normalise, one_line
from .rubric import (
    VERDICTS,
    Level,
    Outcome,
    Question,
    Result,
    Score,
    calibration_gap,
    check_confidence,
    question_text,
)

T = TypeVar("T")

_LOG = ".context/comprehension-log.md"
_RECORDS = ".context/comprehension"
_DATASET = ".context/research-dataset.jsonl"
_PROGRESS = ".context/progress.md"

HEADER = "# comprehension telemetry (one line per evaluation; no user answers)"
TASK_TYPES = ("bugfix", "feature", "test", "docs", "refactor", "other")
_SCHEMA_VERSION = 1

_MAX_LOG_BYTES = 256 * 1024 * 1024
_PATIENCE = 10.0
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}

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


def _questions(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(question_text, texts))


def _source(text: str) -> str:
    if text.lower() not in ("stored", "reconstructed"):
        raise ValueError(f"src must be stored or reconstructed, not {text!r:.40}")
    return text.lower()


def _is_confidence(instance: object, field: object, value: int | None) -> None:
    check_confidence(value)


@attrs.frozen(kw_only=True)
class _Verdict:
    """What every row and record has. A skip has no score, and any other verdict may lack one."""

    dci: Score | None
    outcome: Outcome
    user_conf: int | None = attrs.field(default=None, validator=_is_confidence)

    def __attrs_post_init__(self) -> None:
        if self.outcome not in VERDICTS or (self.outcome is Outcome.SKIPPED and self.dci):
            raise ValueError(
                f"the outcome {self.outcome} cannot have the score {self.dci or 'skipped'}"
            )


@attrs.frozen(kw_only=True)
class GateRow(_Verdict):
    at: datetime
    mode: Level = attrs.field(validator=in_((Level.LIGHT, Level.DEEP)))
    evaluator_conf: int | None = attrs.field(default=None, validator=_is_confidence)

    def __str__(self) -> str:
        at = self.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return (
            f"{at} mode={self.mode} DCI={self.dci or 'skipped'} "
            f"evaluator_conf={self.evaluator_conf or 'n/a'} outcome={self.outcome} "
            f"user_conf={self.user_conf or 'n/a'}"
        )


@attrs.frozen(kw_only=True)
class RecallRow(_Verdict):
    on: date
    plan: str = attrs.field(converter=plan_id)
    src: str = attrs.field(converter=_source)
    retry: bool
    evaluator_conf: int | None = attrs.field(default=None, validator=_is_confidence)

    def __str__(self) -> str:
        return (
            f"{self.on} | plan={self.plan} | type=dci1 | src={self.src} | retry={self.retry:d}"
            f" | user_conf={self.user_conf or 'n/a'}"
            f" | evaluator_conf={self.evaluator_conf or 'n/a'}"
            f" | DCI={self.dci or 'skipped'} | outcome={self.outcome}"
        )


@attrs.frozen(kw_only=True)
class Record(_Verdict):
    plan: str = attrs.field(converter=plan_id)
    evaluation_id: str | None = None
    """The kit's early records have none."""
    research_id: str | None = None
    questions: tuple[str, ...] = attrs.field(converter=_questions)
    on: date
    src: str = attrs.field(default="stored", converter=_source)

    def __str__(self) -> str:
        lines = [
            f"plan: {self.plan}",
            f"evaluation_id: {self.evaluation_id or 'n/a'}",
            f"research_id: {self.research_id or 'n/a'}",
            "questions:",
            *(f"- ? {question}" for question in self.questions),
            f"user_conf: {self.user_conf or 'n/a'}",
            f"dci: {self.dci or 'skipped'}",
            f"outcome: {self.outcome}",
            f"date: {self.on}",
            f"src: {self.src}",
        ]
        return "\n".join(lines) + "\n"


def _amount() -> int:
    return attrs.field(default=0, validator=[instance_of(int), ge(0)])


@attrs.frozen(kw_only=True)
class Usage:
    """What a task cost, for research mode to record. Only your code can know these figures.

    Attributes:
        task_type: One of `bugfix`, `feature`, `test`, `docs`, `refactor` and `other`.
        duration_min: How many minutes the task took.
        agent_calls: How many calls to agents it took.
        input_tokens: How many tokens the models read.
        output_tokens: How many tokens the models wrote.
        tokens_source: Whether the token counts are `estimated` or `exact`.
        bugfix_ref: For a bug fix, the earlier plan that it refers to, as `plan=ID`.

    Raises:
        ValueError: An amount is out of range, or a text is not one of the allowed values.
        TypeError: A count is not an integer.
    """

    task_type: str = attrs.field(default="other", validator=in_(TASK_TYPES))
    duration_min: float = attrs.field(default=0, validator=[ge(0), lt(10**9)])
    agent_calls: int = _amount()
    input_tokens: int = _amount()
    output_tokens: int = _amount()
    tokens_source: str = attrs.field(default="estimated", validator=in_(("estimated", "exact")))
    bugfix_ref: str = attrs.field(default="", validator=matches_re(r"(plan=[\w.-]+)?"))


# Reading.


def parse_row(line: str) -> GateRow | RecallRow:
    """Parse one row of the log.

    The kit's early rows have a single `conf=`. It is not read, since it could be the developer's
    confidence or the coach's.
    """
    when, *parts = (part.strip().strip("|").strip() for part in _ROW_FIELD.split(line))
    fields = {key.lower(): value for key, value in zip(parts[::2], parts[1::2], strict=True)}
    fields["at"] = fields["date"] = when.removeprefix("- ")
    if fields.get("type", "").lower() == "dci1":
        return _structure(fields, RecallRow)
    return _structure(fields, GateRow)


def parse_record(text: str) -> Record:
    fields: dict[str, str] = {}
    questions = []
    for line in map(one_line, normalise(text).split("\n")):
        if question := _QUESTION.fullmatch(line):
            questions += [question[1]] * bool(question[1].strip())
        elif field := _RECORD_FIELD.fullmatch(line):
            key = re.sub("[ -]", "_", field[1].lower())
            fields.setdefault(key, field[2].strip().strip("\"'`"))
    return _structure({**fields, "questions": questions}, Record)


def _structure(fields: dict[str, Any], cls: type[T]) -> T:
    try:
        return _from_text.structure(fields, cls)
    except KeyError as error:
        raise FormatError(f"it has no {error.args[0]}") from None
    except ValueError as error:
        raise FormatError(error.args[0]) from None


def _score(text: str, _: object) -> Score | None:
    if (given := text.lower().removeprefix("dci=")) in ("skipped", "n/a"):
        return None
    points, _, available = given.partition("/")
    return Score(int(points), int(available or 0))


def _flag(text: str, _: object) -> bool:
    if text not in ("0", "1"):
        raise ValueError(f"retry must be 0 or 1, not {text!r:.40}")
    return text == "1"


def _optional(text: str, wanted: Any) -> object:
    return None if text.lower() in ("", "n/a") else get_args(wanted)[0](text)


# Every value in these files is text, which the package's strict converter would refuse.
_from_text = cattrs.Converter(detailed_validation=False)
_from_text.register_structure_hook(Score | None, _score)
_from_text.register_structure_hook(bool, _flag)
_from_text.register_structure_hook(int | None, _optional)
_from_text.register_structure_hook(str | None, _optional)
_from_text.register_structure_hook(Outcome, lambda text, _: Outcome(text.upper()))
_from_text.register_structure_hook(Level, lambda text, _: Level(text.upper()))
_from_text.register_structure_hook(date, lambda text, _: datetime.fromisoformat(text).date())
_from_text.register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text))
_from_text.register_structure_hook_factory(
    lambda cls: cls in (RecallRow, Record),
    lambda cls: make_dict_structure_fn(cls, _from_text, on=override(rename="date")),
)


def read_log(top: Path) -> tuple[list[GateRow | RecallRow], dict[int, str]]:
    """The good rows, and what is wrong with each malformed one, by its line number."""
    rows, malformed = [], {}
    for number, line in enumerate(_lines(top / _LOG), 1):
        try:
            if line.strip() and not line.lstrip().startswith("#"):
                rows.append(parse_row(line))
        except FormatError as error:
            malformed[number] = str(error)
    return rows, malformed


def records(top: Path, problems: list[str]) -> list[Record]:
    """All the readable records, oldest first.

    Subfolders are searched too, since the kit once kept one for each plan.
    """
    found = []
    for path in sorted((top / _RECORDS).rglob("[!.]*.md")):
        try:
            record = _read_record(path)
            made = (record.evaluation_id or "")[: len("ev-YYYYMMDD-HHMMSS")]
            found.append(((record.on, made, path.stat().st_mtime_ns), record))
        except FormatError as error:
            problems.append(str(error))
    return [record for _, record in sorted(found, key=lambda pair: pair[0])]


def record_named(top: Path, id: str) -> Record | None:
    """The record whose file has an evaluation's id as its name, if there is one."""
    path = top / _RECORDS / f"{id}.md"
    return _read_record(path) if re.fullmatch(r"ev-[\w-]+", id) and path.exists() else None


def _read_record(path: Path) -> Record:
    try:
        return parse_record(read_text(path))
    except (FormatError, OSError) as error:
        raise FormatError(f"{path} cannot be read: {describe(error)}") from None


def _lines(path: Path) -> list[str]:
    try:
        return re.split("\r\n|\r|\n", read_text(path, _MAX_LOG_BYTES))
    except FileNotFoundError:
        return []


def summarise(
    rows: Sequence[GateRow | RecallRow], records: Sequence[Record]
) -> dict[str, float | None]:
    """The figures of `swarmscribe comprehend stats`."""
    gates = [row for row in rows if isinstance(row, GateRow)]
    recalls = [row for row in rows if isinstance(row, RecallRow)]
    judged = [row for row in gates if row.outcome is not Outcome.SKIPPED]
    gaps = [
        calibration_gap(row.user_conf, row.dci.points, row.dci.available)
        for row in gates
        if row.dci and row.user_conf
    ]
    kept = []
    for row in recalls:
        # A recall's row names no evaluation, so it is compared with its plan's last earlier score.
        earlier = [r.dci for r in records if r.plan == row.plan and r.on <= row.on and r.dci]
        if row.dci and earlier and (then := earlier[-1].points / earlier[-1].available):
            kept.append(row.dci.points / row.dci.available / then)
    return {
        "evaluations": len(gates),
        "skipped": len(gates) - len(judged),
        "pass_rate": _mean([row.outcome is not Outcome.FAIL for row in judged]),
        "mean_calibration_gap": _mean(gaps),
        "recalls": len(recalls),
        "retention": _mean(kept),
    }


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


# Writing.


@attrs.frozen
class GateWriter:
    """Writes what came of one task at the gate."""

    top: Path
    plan: str | None
    usage: Usage
    research_id: str | None
    """It is None unless research mode is on."""

    def takes_slot_a(self) -> bool:
        """Whether it is the turn of the control group. If so, the task is recorded at once.

        The check and the write share one lock, so that two tasks never take the same turn.
        """
        if self.research_id is None:
            return False
        with _writing(self.top):
            if control := _next_slot(self.top) == "A":
                self._add_task_event(Result(outcome=Outcome.CONTROL))
        return control

    def save(self, result: Result, questions: Sequence[Question]) -> Result:
        """Write what a result calls for, and return it with the id of its record."""
        if result.outcome in VERDICTS or (result.outcome is Outcome.NONE and self.research_id):
            with _writing(self.top):
                if result.outcome in VERDICTS:
                    result = self._add_verdict(result, questions)
                if self.research_id:
                    self._add_task_event(result)
        return result

    def _add_verdict(self, result: Result, questions: Sequence[Question]) -> Result:
        now, verdict = datetime.now(UTC), _verdict_of(result)
        row = GateRow(at=now, mode=result.level, evaluator_conf=result.evaluator_conf, **verdict)
        add_row(self.top, row)
        if self.plan is None:
            return result
        record = Record(
            plan=self.plan,
            evaluation_id=new_id("ev"),
            research_id=self.research_id,
            questions=[question.text for question in questions],
            on=now.date(),
            **verdict,
        )
        path = _inside(self.top, f"{_RECORDS}/{record.evaluation_id}.md")
        write_file(path, str(record), private=False, replace=False)
        return attrs.evolve(result, evaluation_id=record.evaluation_id)

    def _add_task_event(self, result: Result) -> None:
        control, usage = result.outcome is Outcome.CONTROL, self.usage
        _add_event(
            self.top,
            "task",
            self.research_id,
            plan=self.plan or "n/a",
            slot="A" if control else "B",
            task_type=usage.task_type,
            gate_type="n/a" if control else result.level,
            duration_min=usage.duration_min,
            agent_calls=usage.agent_calls,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            user_confidence=result.user_conf or "n/a",
            evaluator_confidence=result.evaluator_conf or "n/a",
            dci_immediate=f"DCI={result.score}" if result.score else "n/a",
            retries=int(result.retried),
            skipped=result.outcome is Outcome.SKIPPED,
            bugfix_ref=usage.bugfix_ref,
            tokens_source=usage.tokens_source,
        )


@attrs.frozen
class RecallWriter:
    """Writes what came of one recall. The record that is recalled, if any, stays as it is."""

    top: Path
    plan: str
    record: Record | None
    research: bool

    def save(self, result: Result, questions: Sequence[Question]) -> Result:
        """Write a result, and return it with the id of the record that was recalled."""
        record, skipped = self.record, result.outcome is Outcome.SKIPPED
        result = attrs.evolve(
            result,
            user_conf=None if skipped else result.user_conf,
            evaluation_id=record.evaluation_id if record else None,
        )
        row = RecallRow(
            on=datetime.now(UTC).date(),
            plan=self.plan,
            src="stored" if record and record.questions else "reconstructed",
            retry=result.retried,
            evaluator_conf=result.evaluator_conf,
            **_verdict_of(result),
        )
        progress = (
            "# Progress\n\n"
            "- State: the recall is complete, and none is in progress.\n"
            f"- Plan: {row.plan}\n"
            f"- Evaluation: {result.evaluation_id or 'n/a'}\n"
            f"- Recalled on {row.on}: {row.outcome}, DCI={row.dci or 'skipped'}\n"
        )
        with _writing(self.top):
            add_row(self.top, row)
            if record and record.research_id and self.research:
                _add_event(
                    self.top,
                    "recall",
                    record.research_id,
                    dci_delayed=f"DCI={result.score}" if result.score else "n/a",
                    evaluator_confidence=result.evaluator_conf or "n/a",
                    retries=int(result.retried),
                    skipped=skipped,
                )
            write_file(_inside(self.top, _PROGRESS), progress, private=False)
        return result


def repair(top: Path, number: int, text: str) -> None:
    """Replace one malformed row, and no other byte."""
    try:
        row = parse_row(text)
    except FormatError as error:
        raise FormatError(f"the new row is malformed too: {error}") from None
    with _writing(top):
        if not 0 < number <= len(_lines(top / _LOG)):
            raise NotFoundError(f"{_LOG} has no line {number}")
        _, malformed = read_log(top)
        if number not in malformed:
            raise ConflictError(f"line {number} is not a malformed row, so it stays as it is")
        data = (path := _inside(top, _LOG)).read_bytes()
        encoding = _ENCODINGS.get(data[:2], "latin-1")  # Latin-1 keeps every byte as it is.
        lines = re.split("(\r\n|\r|\n)", data.decode(encoding, "surrogatepass"))
        new = str(row) if encoding != "latin-1" else str(row).encode().decode(encoding)
        lines[2 * (number - 1)] = new  # Every other item is a line end.
        write_file(path, "".join(lines).encode(encoding, "surrogatepass"), private=False)


def new_id(prefix: str) -> str:
    return f"{prefix}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(16).hex()}"


def add_row(top: Path, row: GateRow | RecallRow) -> None:
    _append(top, _LOG, str(row), header=HEADER)


def _verdict_of(result: Result) -> dict[str, Any]:
    return {"dci": result.score, "outcome": result.outcome, "user_conf": result.user_conf}


def _next_slot(top: Path) -> str:
    """Research mode's tasks take turns without the gate, in slot A, and with it, in slot B."""
    for line in reversed(_lines(top / _DATASET)):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return {"A": "B", "B": "A"}[json.loads(line)["slot"]]
    return "A"


def _add_event(top: Path, event: str, id: str | None, **fields: object) -> None:
    head = {"event": event, "schema_version": _SCHEMA_VERSION, "research_id": id}
    line = head | {"date": str(datetime.now(UTC).date())} | fields
    _append(top, _DATASET, json.dumps(line, separators=(",", ":")))


def _append(top: Path, name: str, line: str, *, header: str = "") -> None:
    """Add a line in the file's own encoding and line ends. Call it inside `_writing`.

    Only the file's first and last bytes are read.
    """
    path = _inside(top, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        start = file.read(4)
        encoding = _ENCODINGS.get(start[:2], "utf-8")
        file.seek(max(0, size - 4))
        ending = file.read(4).decode(encoding, "ignore").lstrip("\ufeff")
        end = "\r\n" if ending.endswith("\r\n") else "\n"
        if size <= 4 and not ending.strip():
            line = header + end * bool(header) + line
        elif not ending.endswith("\n"):
            line = end + line
        if write_at_end(file.fileno(), data := (line + end).encode(encoding)) != len(data):
            file.truncate(size)
            raise OSError(f"only part of a line could be added to {path}; the disk may be full")


@contextmanager
def _writing(top: Path) -> Iterator[None]:
    """Hold the lock on the gate's files, and put off Ctrl-C until everything is written."""
    try:
        lock = top / git(top, "rev-parse", "--git-path", "swarmscribe.lock")
    except GitError:
        lock = Path(tempfile.gettempdir(), f"swarmscribe-{top.stat().st_ino}.lock")
    with Lock(str(lock), patience=_PATIENCE):
        if not hasattr(signal, "pthread_sigmask"):
            yield
            return
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _inside(top: Path, name: str) -> Path:
    if not is_inside(path := top / name, top):
        raise FormatError(f"{name} is a link that leads out of the repository")
    return path
