"""The log of an unfinished evaluation, from which it resumes. It holds no task's text."""

import json
import os
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from .._base import arguments
from .._base.text import digest
from ..store import paths
from ..store.interface import Store
from .pairs import Result
from .records import RECORD_FORMAT


class Pair(NamedTuple):
    number: int
    task: str
    arms: tuple[bool, bool]
    """Whether each of its two runs gets the entry, in the order in which they are made."""


class Session:
    """The saved runs of one evaluation, which is identified by the entry's text and the tasks."""

    def __init__(self, store: Store, key: str, tasks: Sequence[str], *, restart: bool) -> None:
        self._store, self._tasks = store, tasks
        self.log = f"{paths.EVALUATIONS}/{digest(key, *tasks)}.jsonl"
        self._seed = ""
        self.results: dict[tuple[int, bool], Result] = {}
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
        self.results[int(pair), bool(offered)] = Result(
            None if passed is None else bool(passed), cost
        )

    def pairs(self, rounds: int) -> Iterator[Pair]:
        """Each round has every task once. The order of tasks and of arms is random."""
        luck, size = random.Random(self._seed), len(self._tasks)
        for start in range(0, rounds * size, size):
            for number, task in enumerate(luck.sample(self._tasks, size), start):
                is_first = luck.random() < 0.5
                yield Pair(number, task, (is_first, not is_first))

    def add(self, number: int, offered: bool, result: Result) -> None:
        line = {"format": RECORD_FORMAT, "seed": self._seed, "pair": number, "offered": offered}
        line |= {"passed": result.passed, "cost_usd": result.cost}
        self._store.append(self.log, json.dumps(line, separators=(",", ":")))
        self.results[number, offered] = result
