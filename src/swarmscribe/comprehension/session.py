"""One evaluation, a step at a time, and `begin`, which starts one on a change."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from .._base.arguments import several
from .._base.disk import StrPath
from .._base.failures import ConflictError
from .._base.git import top_level
from .._base.redaction import redact
from .._base.text import normalise, one_line, shorten, visible
from . import rubric
from .coaches import Coach
from .config import Config, load_config
from .files import GateWriter, Usage, new_id, plan_id
from .rubric import (
    Answer,
    Dimension,
    Evaluation,
    Level,
    Material,
    Outcome,
    Question,
    Result,
)
from .slicer import Slice, slice_diff

Coaches = Coach | Mapping[str, Coach] | None

_MAX_ANSWER = 20_000
_HINTS = {
    Dimension.FLOW: "Follow one input through the change, in order.",
    Dimension.RATIONALE: "Think of what would go wrong without the change.",
    Dimension.PREDICTION: "Pick one unusual input, and work out its result.",
    Dimension.LOCALIZATION: "Name the place that you would open first.",
}


class Step(StrEnum):
    """What a `Session` waits for. A session that has a coach waits only for answers.

    Attributes:
        QUESTIONS: It waits for the questions, through `Session.ask`.
        ANSWERS: It waits for the developer's answers, through `Session.answer`.
        SCORES: It waits for the scores, through `Session.score`.
        DONE: It has ended, and `Session.result` is set.
    """

    QUESTIONS = "questions"
    ANSWERS = "answers"
    SCORES = "scores"
    DONE = "done"


class SessionSetup(NamedTuple):
    """What differs between a session of the gate and a recall."""

    config: Config
    level: Level
    goal: str
    coaches: Coaches
    load: Callable[[], Slice]
    save: Callable[[Result, Sequence[Question]], Result]


class Session:
    """Made by `begin` or `begin_recall`. It takes one evaluation from questions to a result.

    `Session.step` says which call it waits for. A call at the wrong step, or with wrong values,
    raises and changes nothing.

    Nothing is written before the verdict, and the answers are never written. The call that reaches
    the verdict saves it, and raises `BusyError`, `FormatError` or `OSError` if the files are
    locked, lie outside the repository or cannot be written. The session has ended even then.
    """

    def __init__(self, setup: SessionSetup, questions: Sequence[Question] = ()) -> None:
        self._setup, self._questions = setup, tuple(questions)
        self._step = Step.ANSWERS if questions else Step.QUESTIONS
        self._slice: Slice | None = None
        self._answers: tuple[Answer, ...] = ()
        self._scores: list[int] = []
        self._doubted: list[int] = []
        self._hint, self._retried = "", False
        self._user_conf: int | None = None
        self._result: Result | None = None

    def __repr__(self) -> str:
        return f"<Session, {self._setup.level}, at {self._step}>"

    @property
    def step(self) -> Step:
        """What the session waits for."""
        return self._step

    @property
    def level(self) -> Level:
        """How thoroughly the developer is questioned."""
        return self._setup.level

    @property
    def slice(self) -> Slice:
        """The shortened diff. In a recall, it is empty until the questions are answered."""
        return self._slice or Slice()

    @property
    def material(self) -> Material:
        """The change as a coach sees it. Write the questions from this if you are the coach."""
        cut = self.slice
        symbols = cut.symbols + cut.related
        return Material(goal=self._setup.goal, files=cut.files, text=cut.text, symbols=symbols)

    @property
    def count(self) -> int:
        """How many questions to ask."""
        config = self._setup.config
        return (config.deep if self.level is Level.DEEP else config.light).questions

    @property
    def tier(self) -> str:
        """The name of the model tier, such as `TIER_FAST`, that should ask or score next."""
        config = self._setup.config
        if self._doubted:
            return config.deep.escalationTier
        return (config.deep if self.level is Level.DEEP else config.light).modelTier

    @property
    def questions(self) -> tuple[Question, ...]:
        """The questions for the developer. It is empty until they have been given."""
        return self._questions

    @property
    def hint(self) -> str:
        """The hint to show when the developer has to answer again. It is empty until then."""
        return self._hint

    @property
    def to_score(self) -> tuple[Answer, ...]:
        """The answers that wait for a score. In an escalation, these are only the ones in doubt."""
        return tuple(self._answers[n] for n in self._doubted) or self._answers

    @property
    def result(self) -> Result | None:
        """The result, or None until the session has ended."""
        return self._result

    def ask(self, questions: Sequence[Question]) -> None:
        """Give the session its questions, if you are the coach.

        Args:
            questions: The questions. Any past `Session.count` are dropped.

        Raises:
            ConflictError: The session is not at `Step.QUESTIONS`.
            ValueError: There is no question, or an item is not a `Question`.
        """
        self._expect(Step.QUESTIONS)
        if not questions or not all(isinstance(question, Question) for question in questions):
            raise ValueError("give at least one Question")
        self._questions, self._step = tuple(questions[: self.count]), Step.ANSWERS

    def answer(self, answers: Sequence[str], *, confidence: int | None = None) -> None:
        """Give the developer's answers. If the session has a coach, it scores them at once.

        Args:
            answers: One answer for each question, in order. If any contains the words
                `skip comprehension`, the session is skipped.
            confidence: How sure the developer is, from 1 to 5. The first value that is given
                counts, so a retry does not change it.

        Raises:
            ConflictError: The session is not at `Step.ANSWERS`.
            ValueError: The number of answers is wrong, one has over 20,000 characters, the
                confidence is out of range, or no coach is given for the tier.
            NotFoundError: In a recall, neither commits nor the plan's text can be found to check
                the answers against.
            ModelError: The model of a `ModelCoach` failed. `Session.resume` tries again.
        """
        self._expect(Step.ANSWERS)
        texts = [normalise(text) for text in several(answers)]
        rubric.check_confidence(confidence)
        if not (skips := any(map(rubric.is_skip, texts))):
            if len(texts) != len(self._questions):
                raise ValueError(
                    f"there are {len(self._questions)} questions, and {len(texts)} answers"
                )
            if max(map(len, texts)) > _MAX_ANSWER:
                raise ValueError(f"an answer is past the limit of {_MAX_ANSWER:,} characters")
        self._user_conf = self._user_conf or confidence
        if skips:
            return self.skip()
        self._slice = self._slice or self._setup.load()
        self._answers = tuple(
            Answer(question=question, text=text, code=self._code(question))
            for question, text in zip(self._questions, texts, strict=True)
        )
        self._step = Step.SCORES
        return self.resume()

    def score(self, evaluation: Evaluation) -> None:
        """Give the scores, if you are the coach.

        The session then ends, waits for the developer to answer again, or waits for a second
        opinion on the answers in doubt. `Session.step` says which.

        Args:
            evaluation: The evaluation of the answers in `Session.to_score`.

        Raises:
            ConflictError: The session is not at `Step.SCORES`.
            ValueError: The number of scores differs from the number of those answers.
        """
        self._expect(Step.SCORES)
        if len(evaluation.scores) != len(self.to_score):
            raise ValueError(
                f"{len(self.to_score)} answers need a score, not {len(evaluation.scores)}"
            )
        questions, config = self._questions, self._setup.config
        scores = rubric.settled_scores(evaluation)
        if self._doubted:
            second = dict(zip(self._doubted, scores, strict=True))
            scores = [second.get(place, score) for place, score in enumerate(self._scores)]
        self._scores = scores
        if rubric.passes(questions, scores):
            return self._finish(Outcome.RETRY if self._retried else Outcome.PASS, evaluation)
        if self._retried or not config.evaluation.maxRetries:
            return self._finish(Outcome.FAIL, evaluation)
        may_escalate = config.evaluation.escalateOnAmbiguity
        doubted = rubric.doubts(
            questions, evaluation, critical=may_escalate and self.slice._critical
        )
        if doubted and not may_escalate:
            return self._finish(Outcome.FAIL, evaluation)
        self._retried = True
        coaches = self._setup.coaches
        if doubted and (not isinstance(coaches, Mapping) or config.deep.escalationTier in coaches):
            self._doubted = doubted
        else:
            self._hint, self._answers, self._step = self._hint_from(evaluation), (), Step.ANSWERS
        return None

    def skip(self) -> None:
        """End the session at any step, and record the outcome `Outcome.SKIPPED`.

        Raises:
            ConflictError: The session has already ended.
        """
        if self._step is Step.DONE:
            raise ConflictError("this evaluation has ended")
        self._finish(Outcome.SKIPPED, None)

    def resume(self) -> None:
        """Have the coach try its step again after it has raised an error.

        It does nothing if the session has no coach, waits for answers, or has ended.

        Raises:
            ModelError: The model of a `ModelCoach` failed.
            ValueError: No coach is given for the tier, or the coach returned no questions or the
                wrong number of scores.
        """
        coaches = self._setup.coaches
        while coaches is not None and self._step in (Step.QUESTIONS, Step.SCORES):
            coach = coaches.get(self.tier) if isinstance(coaches, Mapping) else coaches
            if coach is None:
                raise ValueError(f"no coach is given for the tier {self.tier}")
            if self._step is Step.QUESTIONS:
                self.ask(coach.ask(self.material, self.count))
            elif (evaluation := coach.evaluate(self.to_score)) is None:
                self.skip()
            else:
                self.score(evaluation)

    def _expect(self, step: Step) -> None:
        if self._step is not step:
            raise ConflictError(f"this evaluation is at the step {self._step}, not {step}")

    def _code(self, question: Question) -> str:
        """The code that a question is about.

        A stored question, or a model's, may name its symbols only in its text, so that is searched
        too.
        """
        code = self.slice._code
        short = {name: name.rpartition(".")[2] for name in self.slice.symbols + self.slice.related}
        words = set(re.findall(r"\w+", question.text))
        named = (
            [name for name in code if name in question.symbols]
            or [name for name in short if short[name] in question.symbols or short[name] in words]
            or list(code)[:3]
        )
        lines = "\n".join(code[name] for name in named).split("\n")
        return "\n".join(lines[: self._setup.config.context.maxDiffLines])

    def _hint_from(self, evaluation: Evaluation) -> str:
        hint = shorten(visible(evaluation.hint), 300)
        rows = (one_line(row[1:]) for answer in self._answers for row in answer.code.split("\n"))
        if hint and not any(len(row) > 11 and row in hint for row in rows):
            return hint
        return _HINTS[self._questions[self._scores.index(min(self._scores))].dimension]

    def _finish(self, outcome: Outcome, evaluation: Evaluation | None) -> None:
        own = bool(evaluation and evaluation.self_scored)
        self._end(
            Result(
                outcome=outcome,
                level=self.level,
                score=rubric.total(self._questions, self._scores) if evaluation else None,
                user_conf=self._user_conf,
                evaluator_conf=None if own or not evaluation else evaluation.confidence,
                retried=self._retried,
                escalated=bool(self._doubted),
                self_scored=own,
            )
        )

    def _end(self, result: Result) -> None:
        # Ended before it is saved, so that no failure to write can lead to a second row.
        self._step, self._answers, self._doubted, self._result = Step.DONE, (), [], result
        self._result = self._setup.save(result, self._questions)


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
    writer = GateWriter(top, plan, usage or Usage(), new_id("res") if studied else None)
    session = Session(SessionSetup(config, chosen, redact(goal), coach, lambda: cut, writer.save))
    session._slice = cut
    if not config.enabled:
        session._end(Result(outcome=Outcome.DISABLED))
    elif writer.takes_slot_a():
        session._end(Result(outcome=Outcome.CONTROL))
    elif chosen is Level.NONE:
        session._end(Result(outcome=Outcome.NONE))
    session.resume()
    return session


def reveal(session: Session) -> None:
    """Load the code of a session that withholds it until the answers are given."""
    session._slice = session._setup.load()
