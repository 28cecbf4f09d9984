"""Research mode: tasks take turns with and without the gate, and each adds an event."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import attrs
from attrs.validators import ge, in_, instance_of, lt, matches_re

from . import files
from .rubric import Outcome
from .session import Result

SCHEMA_VERSION = 1
TASK_TYPES = ("bugfix", "feature", "test", "docs", "refactor", "other")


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


def next_slot(top: Path) -> str:
    for line in reversed(files.log_lines(top, files.DATASET)):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return {"A": "B", "B": "A"}[json.loads(line)["slot"]]
    return "A"


def add_task(top: Path, id: str, plan: str | None, usage: Usage, result: Result) -> None:
    control = result.outcome is Outcome.CONTROL
    _add(
        top,
        "task",
        id,
        plan=plan or "n/a",
        slot="A" if control else "B",
        task_type=usage.task_type,
        gate_type="n/a" if control else result.level,
        duration_min=usage.duration_min,
        agent_calls=usage.agent_calls,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        user_confidence=result.user_conf or "n/a",
        evaluator_confidence=result.evaluator_conf or "n/a",
        dci_immediate=_dci(result),
        retries=int(result.retried),
        skipped=result.outcome is Outcome.SKIPPED,
        bugfix_ref=usage.bugfix_ref,
        tokens_source=usage.tokens_source,
    )


def add_recall(top: Path, id: str, result: Result) -> None:
    _add(
        top,
        "recall",
        id,
        dci_delayed=_dci(result),
        evaluator_confidence=result.evaluator_conf or "n/a",
        retries=int(result.retried),
        skipped=result.outcome is Outcome.SKIPPED,
    )


def _dci(result: Result) -> str:
    return f"DCI={result.score}" if result.score else "n/a"


def _add(top: Path, event: str, id: str, **fields: object) -> None:
    head = {"event": event, "schema_version": SCHEMA_VERSION, "research_id": id}
    line = head | {"date": str(datetime.now(UTC).date())} | fields
    files.append(top, files.DATASET, json.dumps(line, separators=(",", ":")))
