"""Evaluating an entry by pairs of runs of one task, with it and without it.

If the entry makes no difference, a pair in which only one run passes is as likely to favour either
arm. So a bet on those pairs is fair, and the evaluation may stop as soon as one has won.
"""

import json
import math
import os
import random
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import attrs

from .._base import arguments
from .._base.failures import ChangedError, FormatError, NotFoundError
from .._base.text import digest
from ..entries.changes import ChangeAction
from ..entries.entry import Entry, Status, evidence_key
from ..library import lifecycle, shelves
from ..library.ledger import Editor
from ..recall.briefing import Draft
from ..recall.cards import Card
from ..recall.catalog import Offer
from ..store import paths
from ..store.interface import Store
from .betting import MAX_IMBALANCE, VERDICT_WEALTH, boundary, have_reached
from .enrolment import ArmDecision, Enrolment, are_twins, decision
from .evidence import EffectFound, Evaluation, Interval
from .records import RECORD_FORMAT, EvidenceRecord

STAKES = (0.35, 0.5, 0.65, 0.8)
HOPELESS = 5
"""An evaluation gives up once it has this many pairs, if every run so far has crashed."""

DEFAULT_RUNS = 300
"""By default there are as many rounds as make this many runs."""
MAX_DEFAULT_ROUNDS = 10


class RunResult(NamedTuple):
    """The outcome and cost of one run."""

    passed: bool | None
    """None if the runner crashed."""
    cost: float | None = None


class PairCounts(NamedTuple):
    """The number of pairs so far that ended in each way."""

    better: int = 0
    worse: int = 0
    same: int = 0
    crashed_with: int = 0
    """The pairs in which only the run with the entry crashed."""
    crashed_without: int = 0
    crashed_both: int = 0

    def counting(self, with_it: RunResult, without: RunResult) -> "PairCounts":
        field = _FIELDS.get((with_it.passed, without.passed), "same")
        return self._replace(**{field: getattr(self, field) + 1})

    @property
    def missing(self) -> int:
        return self.crashed_with + self.crashed_without + self.crashed_both

    @property
    def is_hopeless(self) -> bool:
        return self.crashed_both == sum(self) >= HOPELESS

    @property
    def excess_crashes(self) -> int:
        return abs(self.crashed_with - self.crashed_without)

    @property
    def is_balanced(self) -> bool:
        error = math.sqrt(self.crashed_with + self.crashed_without)
        return self.excess_crashes <= MAX_IMBALANCE * error


_FIELDS: dict[tuple[bool | None, bool | None], str] = {
    (True, False): "better",
    (False, True): "worse",
    **dict.fromkeys([(None, True), (None, False)], "crashed_with"),
    **dict.fromkeys([(True, None), (False, None)], "crashed_without"),
    (None, None): "crashed_both",
}


def verdict(score: PairCounts) -> EffectFound:
    """Each crash that one arm has beyond the other's counts as a pair against the verdict."""
    if not score.is_balanced:
        return ""
    if _has_won(score.better, score.worse + score.excess_crashes, 0, 0):
        return "helps"
    return "harms" if _has_won(score.worse, score.better + score.excess_crashes, 0, 0) else ""


def default_rounds(tasks: int) -> int:
    return min(MAX_DEFAULT_ROUNDS, math.ceil(DEFAULT_RUNS / 2 / tasks))


def may_stop(score: PairCounts, *, is_round_over: bool) -> bool:
    # Whether crashes fall on one arm shows only once every task has had its turn.
    return ((is_round_over or not score.missing) and bool(verdict(score))) or score.is_hopeless


def _has_won(wins: int, losses: int, ties: int, effect: float) -> bool:
    """Whether a bettor who says that the effect is more than `effect` has reached the goal."""
    counts = {1: wins, -1: losses, 0: ties}
    logs = [
        sum(n * math.log1p(stake * (d - effect) / (1 + abs(effect))) for d, n in counts.items())
        for stake in STAKES
    ]
    return have_reached(logs, VERDICT_WEALTH)


def summary(
    name: str, pairs: Sequence[tuple[RunResult, RunResult]], tasks: int, runs: int, problem: str
) -> Evaluation:
    """`tasks` is the size of a round, and `problem` is the latest crash in words."""
    score = PairCounts()
    for pair in pairs:
        score = score.counting(*pair)
    costs = [a.cost - b.cost for a, b in pairs if a.cost is not None and b.cost is not None]
    return Evaluation(
        name=name,
        verdict=verdict(score),
        why=_why(score, any(result.passed for pair in pairs for result in pair), problem),
        rounds=math.ceil(len(pairs) / tasks),
        runs=runs,
        pairs=len(pairs) - score.missing,
        better=score.better,
        worse=score.worse,
        missing=score.missing,
        effect=_effect(score.better, score.worse, score.same),
        cost_difference_usd=_mean(costs),
    )


def _why(score: PairCounts, has_a_pass: bool, problem: str) -> str:
    why = (
        f"Of {sum(score) - score.missing} pairs, {score.better} passed only with it and "
        f"{score.worse} only without it."
    )
    if score.missing:
        with_it, without = (
            score.crashed_both + n for n in (score.crashed_with, score.crashed_without)
        )
        why += f" The runner crashed {with_it} times with it and {without} times without it"
        why += "." if score.is_balanced else ", which blocks a verdict."
        why += problem and f" The last crash was: {problem}"
    elif not has_a_pass:
        why += " No run passed at all, so check the runner."
    elif not verdict(score):
        why += " That could be chance. It does not show that the entry has no effect."
    return why


def _effect(better: int, worse: int, same: int) -> Interval | None:
    if not (pairs := better + worse + same):
        return None
    estimate = (better - worse) / pairs
    low = boundary(lambda effect: _has_won(better, worse, same, effect))
    high = -boundary(lambda effect: _has_won(worse, better, same, effect))
    return Interval(estimate, min(low, estimate), max(high, estimate))


def _mean(values: Sequence[float]) -> Interval | None:
    if (freedom := len(values) - 1) < 1:
        return None
    # Student's t at 97.5%, to within 2%.
    quantile = 1.96 + 2.4 / freedom + 2.6 / freedom**2 + 5.75 / freedom**4
    mean, error = statistics.fmean(values), statistics.stdev(values) / math.sqrt(len(values))
    return Interval(mean, mean - quantile * error, mean + quantile * error)


class Pair(NamedTuple):
    number: int
    task: str
    arms: tuple[bool, bool]
    """Whether each of its two runs gets the entry, in the order in which they are made."""


class EvaluationLog:
    """The saved runs of one evaluation, which is identified by the entry's text and the tasks."""

    def __init__(self, store: Store, key: str, tasks: Sequence[str], *, restart: bool) -> None:
        self._store, self._tasks = store, tasks
        self.log = f"{paths.EVALUATIONS}/{digest(key, *tasks)}.jsonl"
        self._seed = ""
        self.results: dict[tuple[int, bool], RunResult] = {}
        """By the pair's number, and by whether the run had the entry."""
        for line in () if restart else store.tail(self.log)[0]:
            with suppress(ValueError, LookupError, TypeError):  # A kill may have torn the line.
                self._take(**json.loads(line))
        self._seed = self._seed or os.urandom(8).hex()

    def _take(
        self, *, seed: str, pair: int, offered: bool, passed: object, cost_usd: float, **_: object
    ) -> None:
        if seed != self._seed:  # A new seed means that the evaluation was restarted.
            self._seed, self.results = str(seed), {}
        cost = arguments.dollars("cost_usd", cost_usd)
        self.results[int(pair), bool(offered)] = RunResult(
            None if passed is None else bool(passed), cost
        )

    def pairs(self, rounds: int) -> Iterator[Pair]:
        """Each round has every task once. The order of tasks and of arms is random."""
        luck, size = random.Random(self._seed), len(self._tasks)
        for start in range(0, rounds * size, size):
            for number, task in enumerate(luck.sample(self._tasks, size), start):
                is_first = luck.random() < 0.5
                yield Pair(number, task, (is_first, not is_first))

    def add(self, number: int, offered: bool, result: RunResult) -> None:
        line = {"format": RECORD_FORMAT, "seed": self._seed, "pair": number, "offered": offered}
        line |= {"passed": result.passed, "cost_usd": result.cost}
        self._store.append(self.log, json.dumps(line, separators=(",", ":")))
        self.results[number, offered] = result


def write_down(editor: Editor, entry: Entry, found: Evaluation, apply: bool) -> None:
    """Put the result in the ledger and, with `apply`, change the entry's status.

    The last crash is left out, since its message may quote a task.
    """
    figures = attrs.asdict(found, filter=lambda field, _: field.name not in ("name", "why"))
    why = (
        f"{found.verdict or 'undecided'}: of {found.pairs} pairs, {found.better} passed only with "
        f"it and {found.worse} only without it; {found.missing} more are missing"
    )
    figures["key"] = evidence_key(entry)
    editor.commit(ChangeAction.EVALUATED, entry.name, why, evaluation=figures)
    if not apply:
        return
    with suppress(ChangedError, FormatError, NotFoundError):  # It is not, or no longer, in use.
        old = shelves.find(editor.store, entry.name, (paths.CANON,))
        if evidence_key(old.entry) != evidence_key(entry):
            return
        why = f"an evaluation found that it {why}"
        if found.verdict == "harms":
            lifecycle.quarantine(editor, entry.name, why, harms=True)
        elif found.verdict == "helps" and old.entry.status is Status.TRIAL:
            lifecycle.reshelve(editor, ChangeAction.PROVEN, why, old, lifecycle.proven(old.entry))


@attrs.define(kw_only=True, eq=False, slots=False)
class PairedEnrolment(Enrolment):
    """The enrolment of one run of a pair, in which no coin is tossed and nothing is recorded.

    The entry's twins are kept from both runs, and every other entry is offered to both.
    """

    offer: Offer
    is_offered: bool

    def assign(self, draft: Draft, *, has_the_notes: bool = False) -> Draft:
        card = self.offer.card
        self.state.decisions.append(decision(card, self.is_offered))
        others = [offer for offer in draft.offers if offer.card.digest != card.digest]
        draft = super().assign(draft._replace(offers=others))
        return draft._replace(offers=[self.offer, *draft.offers]) if self.is_offered else draft

    def _decide(self, cards: Sequence[Card]) -> list[ArmDecision]:
        return [decision(card, not are_twins(card, self.offer.card)) for card in cards]

    def _record(self, record: EvidenceRecord) -> bool:
        return True
