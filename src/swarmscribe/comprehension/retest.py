"""Recall: asking about a change again, weeks later. It never starts by itself."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import attrs

from .._base.disk import StrPath, read_text, work_tree, write_file
from .._base.failures import ConflictError, NotFoundError, log
from .._base.git import commit_id
from .._base.redaction import redact
from . import changes, files, plans, research
from .config import FILE, Config, load_config
from .formats import RecallRow, Record
from .rubric import Dimension, Level, Outcome, Question
from .session import Coaches, Result, Session, Setup
from .slicer import Slice, cut


class Listed(NamedTuple):
    """An evaluation, or a completed plan that has none."""

    plan: str
    record: Record | None


def listing(top: Path, problems: list[str]) -> list[Listed]:
    evaluated = [Listed(record.plan, record) for record in files.records(top, problems)]
    known = {item.plan for item in evaluated}
    others = [
        Listed(id, None)
        for id, path in plans.completed(top).items()
        if known.isdisjoint((id, path.stem))
    ]
    return sorted(evaluated + others, key=lambda item: item.plan)


def recorded_outcome(repo: StrPath, plan: str) -> Outcome | None:
    """Look up the outcome of a plan's latest evaluation.

    It reads the records in the work tree, and passes over any that cannot be read. It does not read
    the log, so a later recall does not change the outcome.

    Args:
        repo: A folder of the repository.
        plan: The plan's id, as it was given to `begin`.

    Returns:
        The outcome, or None if the plan has no record.
    """
    found = [r for r in files.records(work_tree(Path(repo).absolute()), []) if r.plan == plan]
    return found[-1].outcome if found else None


def select(top: Path, choice: str) -> Listed:
    if (
        re.fullmatch(r"ev-[\w-]+", choice)
        and (path := top / files.RECORDS / f"{choice}.md").exists()
    ):
        record = files.read_record(path)
        return Listed(record.plan, record)
    problems: list[str] = []
    listed = listing(top, problems)
    for problem in problems:
        log.warning("%s", problem)
    number = re.fullmatch(r"#?([1-9]\d{0,8})", choice)
    numbered = listed[int(number[1]) - 1 : int(number[1])] if number else []
    named = [
        item
        for item in listed
        if item.plan == choice.removeprefix("plan=")
        or (item.record and item.record.evaluation_id == choice)
    ]
    if numbered and named and numbered != named:
        raise ConflictError(
            f"{choice} is both a number and a plan: say '#{choice}' or plan={choice}"
        )
    if len(found := numbered or named) > 1:
        raise ConflictError(f"{choice} has {len(found)} evaluations: choose by number or by id")
    if not found:
        raise NotFoundError(f"{choice!r:.80} is no number, evaluation or plan on the list")
    return found[0]


def begin_recall(
    repo: StrPath,
    choice: str,
    *,
    commits: str | None = None,
    coach: Coaches = None,
    config: Config | None = None,
) -> Session:
    """Start a recall, which checks whether the developer still understands an earlier change.

    It repeats the recorded questions. If there are none, it makes questions from the plan's file.
    The code is read only after the answers are given.

    Args:
        repo: A folder of the repository.
        choice: What to ask about. It is an evaluation's id, a number from the list that
            `swarmscribe comprehend recall --list` prints, or the id of a plan that is on that list
            once. Write `#4` or `plan=4` where both could be meant.
        commits: The change, as `BASE..HEAD`. With None, it is the commits whose messages name the
            plan.
        coach: One coach, or a mapping from the names of model tiers to coaches. With None, your
            code is the coach, and calls `Session.score`.
        config: The configuration. With None, it is read by `load_config`.

    Returns:
        The session, which waits for answers.

    Raises:
        NotFoundError: `choice` matches nothing, or the plan has neither questions nor a file.
        ConflictError: `choice` matches several items, or the configuration turns recall off.
        FormatError: The chosen record or the plan's file cannot be read.
        ValueError: `commits` is not a range.
        GitError: An end of the range is not a commit.
    """
    top = work_tree(Path(repo).absolute())
    settings = config or load_config(top)
    if not settings.recall.enabled:
        raise ConflictError(f"recall.enabled is false in {FILE}")
    ends = None if commits is None else _ends(top, commits)
    plan, record = select(top, choice.strip())
    paths = plans.completed(top)
    path = paths.get(plan) or next((p for p in paths.values() if p.stem == plan), None)
    text = read_text(path) if path else ""
    stored = list(map(Question, record.questions, cycle(Dimension))) if record else []
    if not stored and path is None:
        raise NotFoundError(f"plan {plan} has no stored questions, and no file in {plans.FOLDER}")

    def load() -> Slice:
        notices: list[str] = []
        found = changes.read(top, *ends, notices) if ends else plans.change_of(top, plan, notices)
        if found:
            return cut(found, settings.context, notices)
        lines = [line for part in plans.parts(text).values() for line in part]
        known = "\n".join(redact("\n".join(lines)).split("\n")[: settings.context.maxDiffLines])
        if not known:
            raise NotFoundError(
                f"no commit names plan {plan}, so nothing can be checked: give a range"
            )
        notice = f"no commit names plan {plan}, so only the plan can be checked: give a range"
        return Slice(text=known, warnings=(notice,), _code={"the plan": known})

    def save(result: Result, questions: Sequence[Question]) -> Result:
        if result.outcome is Outcome.SKIPPED:
            result = attrs.evolve(result, user_conf=None)
        row = RecallRow(
            on=datetime.now(UTC).date(),
            plan=plan,
            source="stored" if stored else "reconstructed",
            retry=result.retried,
            user_conf=result.user_conf,
            evaluator_conf=result.evaluator_conf,
            score=result.score,
            outcome=result.outcome,
        )
        with files.writing(top):
            files.add_row(top, row)
            if record and record.research_id and settings.research.enabled:
                research.add_recall(top, record.research_id, result)
            write_file(files.inside(top, files.PROGRESS), _progress(row, record), private=False)
        return attrs.evolve(result, evaluation_id=record.evaluation_id if record else None)

    questions = stored or plans.questions(plan, text, settings.deep.questions)
    level = Level.DEEP if len(questions) > settings.light.questions else Level.LIGHT
    return Session(Setup(settings, level, "", coach, load, save), questions)


def _ends(top: Path, commits: str) -> tuple[str, str]:
    base, dots, head = commits.replace("...", "..").partition("..")
    if not (base and dots):
        raise ValueError(f"{commits!r:.80} is not a range, such as main~3..main")
    return commit_id(top, base), commit_id(top, head or "HEAD")


def _progress(row: RecallRow, record: Record | None) -> str:
    lines = [
        "# Progress",
        "",
        "- State: the recall is complete, and none is in progress.",
        f"- Plan: {row.plan}",
        f"- Evaluation: {(record and record.evaluation_id) or 'n/a'}",
        f"- Recalled on {row.on}: {row.outcome}, DCI={row.score or 'skipped'}",
    ]
    return "\n".join(lines) + "\n"
