"""Merging what two processes did to one task at the same time. Pure functions.

A process works on a task without any lock, so another may have saved the task meanwhile. An export
holds only lists of things that happened, counters and flags, so both sets of changes can be kept.
"""

import json
from collections import Counter
from typing import Any

_ABSENT = object()


def merged(base: str, ours: str, theirs: str) -> str:
    """Three-way merge of a task's exports. `theirs` was saved first, and wins where both differ."""
    return str(_merged(base, ours, theirs))


def _merged(base: Any, ours: Any, theirs: Any) -> Any:
    if ours == base or theirs == base:
        return theirs if ours == base else ours
    match ours, theirs:
        case dict(), dict():
            old = base if isinstance(base, dict) else {}
            both = ours.keys() & theirs.keys()
            changed = {k: _merged(old.get(k, _ABSENT), ours[k], theirs[k]) for k in both}
            return theirs | ours | changed
        case list(), list():
            return _merged_lists(base if isinstance(base, list) else [], ours, theirs)
        case str(), str() if _is_export(ours) and _is_export(theirs):  # Exports are nested as text.
            parsed = json.loads(base) if _is_export(base) else _ABSENT
            new = _merged(parsed, json.loads(ours), json.loads(theirs))
            return json.dumps(new, separators=(",", ":"))
        case int(), int() if type(ours) is int and base is not _ABSENT:
            return theirs + ours - (base or 0)
    return theirs


def _is_export(value: object) -> bool:
    return isinstance(value, str) and value.startswith('{"format":')


def _merged_lists(base: list[Any], ours: list[Any], theirs: list[Any]) -> list[Any]:
    """Their items without those that we removed, and then those that we added."""
    old, new, saved = ([json.dumps(item) for item in items] for items in (base, ours, theirs))
    removed, added = _without(old, new), _without(new, old)
    return [json.loads(item) for item in (*_without(saved, removed), *added)]


def _without(items: list[str], others: list[str]) -> list[str]:
    """Each of `others` cancels the first equal item that is left."""
    counts, left = Counter(others), []
    for item in items:
        counts[item] -= 1
        if counts[item] < 0:
            left.append(item)
    return left
