"""Starting the gate on a change, and writing its verdict."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import attrs

from .._base.disk import StrPath
from .._base.git import top_level
from .._base.redaction import redact
from . import files, research
from .config import Config, load_config
from .formats import GateRow, Record, plan_id
from .research import Usage
from .rubric import VERDICTS, Level, Outcome, Question
from .session import Coaches, Result, Session, Setup
from .slicer import Slice, slice_diff


def begin(
    repo: StrPath = ".",
    base: str = "HEAD",
    head: str | None = None,
    *,
    goal: str = "",
    plan: str | None = None,
    level: str | None = None,
    coach: Coaches = None,
    usage: Usage | None = None,
    config: Config | None = None,
) -> Session:
    """Start to check whether a developer understands a change.

    Args:
        repo: A folder of the git repository.
        base: The revision from which the change starts.
        head: The revision at which it ends. With None, it ends at the work tree, and includes
            uncommitted and untracked files.
        goal: What the change is for, for the coach to read.
        plan: The id of the plan that the change carries out, such as `0004`. Only an evaluation
            with a plan gets a record, which `begin_recall` and `recorded_outcome` read.
        level: `NONE`, `LIGHT` or `DEEP`, to override the level that the gate would choose.
        coach: One coach for every step, or a mapping from the names of model tiers to coaches. With
            None, your code is the coach, and calls `Session.ask` and `Session.score`.
        usage: What the task cost. It is recorded only in research mode.
        config: The configuration. With None, it is read by `load_config`.

    Returns:
        The session, which waits for questions or, with a coach, for answers. If there is nothing to
        ask, it already has its result.

    Raises:
        GitError: `repo` is not in a git repository, or a revision is unknown.
        ValueError: `plan` or `level` is not valid, or `coach` lacks the tier that has to ask.
        TypeError: `plan` is not text.
        ModelError: The model of a `ModelCoach` failed.
        BusyError: In research mode, another process kept the gate's files locked for too long.
    """
    top = top_level(repo)
    config, plan = config or load_config(top), None if plan is None else plan_id(plan)
    override = None if level is None else Level(level.upper())
    cut = slice_diff(top, base, head, config=config) if config.enabled else Slice()
    chosen = cut.level
    if chosen is not Level.NONE and config.mode != "adaptive":
        chosen = Level(config.mode.upper())
    chosen = override or chosen
    studied = config.enabled and config.research.enabled
    writer = _Writer(top, plan, files.new_id("res") if studied else None, usage or Usage())
    session = Session(Setup(config, chosen, redact(goal), coach, lambda: cut, writer.save))
    session._slice = cut
    if not config.enabled:
        session._end(Result(outcome=Outcome.DISABLED))
    elif writer.takes_slot_a():
        session._end(Result(outcome=Outcome.CONTROL))
    elif chosen is Level.NONE:
        session._end(Result(outcome=Outcome.NONE))
    session.resume()
    return session


@attrs.frozen
class _Writer:
    top: Path
    plan: str | None
    research_id: str | None
    usage: Usage

    def takes_slot_a(self) -> bool:
        """Whether it is the turn of the control group. If so, the task is recorded at once.

        The check and the write share one lock, so that two tasks never take the same turn.
        """
        if self.research_id is None:
            return False
        with files.writing(self.top):
            if control := research.next_slot(self.top) == "A":
                self._study(Result(outcome=Outcome.CONTROL))
        return control

    def save(self, result: Result, questions: Sequence[Question]) -> Result:
        if result.outcome in VERDICTS or (result.outcome is Outcome.NONE and self.research_id):
            with files.writing(self.top):
                if result.outcome in VERDICTS:
                    result = self._log(result, questions)
                self._study(result)
        return result

    def _log(self, result: Result, questions: Sequence[Question]) -> Result:
        now = datetime.now(UTC)
        row = GateRow(
            at=now,
            mode=result.level,
            score=result.score,
            evaluator_conf=result.evaluator_conf,
            outcome=result.outcome,
            user_conf=result.user_conf,
        )
        files.add_row(self.top, row)
        if self.plan is None:
            return result
        record = Record(
            plan=self.plan,
            evaluation_id=files.new_id("ev"),
            research_id=self.research_id,
            questions=[question.text for question in questions],
            user_conf=result.user_conf,
            score=result.score,
            outcome=result.outcome,
            on=now.date(),
            source="stored",
        )
        files.add_record(self.top, record)
        return attrs.evolve(result, evaluation_id=record.evaluation_id)

    def _study(self, result: Result) -> None:
        if self.research_id:
            research.add_task(self.top, self.research_id, self.plan, self.usage, result)
