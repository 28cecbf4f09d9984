"""Finding the lessons that are most like one, in a time that does not grow with their number."""

from collections import Counter, defaultdict
from itertools import islice

from .lessons.lesson import Lesson

_NEAREST = 10
_MAX_VISITS = 300


class Neighbours:
    """An index in memory that looks only at a lesson's rarest terms, and at the latest holders."""

    def __init__(self) -> None:
        self._holders: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._lessons: dict[str, Lesson] = {}

    def add(self, name: str, lesson: Lesson) -> None:
        self._lessons[name] = lesson
        for key in _keys(lesson):
            self._holders[key][name] = None

    def remove(self, name: str) -> None:
        if lesson := self._lessons.pop(name, None):
            for key in _keys(lesson):
                del self._holders[key][name]

    def near(self, lesson: Lesson) -> dict[str, Lesson]:
        """By name, the lessons that share the most rare terms with this one."""
        scores, visits = Counter[str](), _MAX_VISITS
        held = filter(None, map(self._holders.get, sorted(_keys(lesson))))
        for holders in sorted(held, key=len):
            for name in islice(reversed(holders), min(visits, _MAX_VISITS // 3)):
                scores[name] += 1 + _MAX_VISITS // (_NEAREST + len(holders))
                visits -= 1
        return {name: self._lessons[name] for name, _ in scores.most_common(_NEAREST)}


def _keys(lesson: Lesson) -> set[str]:
    """A whole trigger or body is a key too, since each of its terms may be common."""
    wholes = (" ".join(sorted(part)) for part in (lesson.situation, lesson.said, lesson.steps))
    return {*lesson.words, *wholes}
