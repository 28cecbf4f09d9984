"""Whether a lesson repeats or contradicts the entries that are most like it. Pure functions."""

from collections.abc import Container, Iterable

from ..candidates.model import LEARNED_TAG
from ..entries.entry import Entry, bookkeeping
from ..library.shelves import Shelved
from ..library.succession import successor, trigger_of
from ..screening.screen import Screen
from ..store import paths
from .lessons.contradictions import disagreement
from .lessons.repeats import Closeness, is_repeat
from .lessons.wording import same_text, same_wording
from .rules import lesson_of, risk_in, same_fields

_PREFERRED = (paths.CANON, paths.AWAITING, paths.QUARANTINE)


def find_original(
    draft: Entry,
    near: Iterable[Shelved],
    closeness: Closeness | None,
    *,
    exactly: bool = False,
    replacing: Container[str] = (),
) -> Shelved | None:
    """The entry that already says this, preferring one in use to one that is not.

    Args:
        draft: The lesson.
        near: The entries to compare it with.
        closeness: With None, only the wording counts, and not the remedy.
        exactly: Only the very same body counts, or the same wording as a quarantined entry.
        replacing: The quarantined entries that this lesson corrects.
    """

    def is_original(shelf: str, old: Entry) -> bool:
        # A quarantined text is blocked whatever its fields are, unless this lesson corrects it.
        is_banned = shelf == paths.QUARANTINE and old.name not in replacing and not successor(old)
        if not (is_banned or same_fields(draft, old)):
            return False
        # Learned recipes differ only in their commands, where every character matters.
        if exactly or (_is_learned(draft) and _is_learned(old)):
            return is_reworded(draft, old) and (is_banned or same_text(draft.body, old.body))
        return is_reworded(draft, old) if closeness is None else repeats(draft, old, closeness)

    originals = [found for found in near if is_original(found.shelf, found.entry)]
    return min(
        originals,
        key=lambda found: (_PREFERRED.index(found.shelf), bool(successor(found.entry))),
        default=None,
    )


def is_reworded(new: Entry, old: Entry) -> bool:
    return same_wording(trigger_of(new), new.body, trigger_of(old), old.body)


def repeats(new: Entry, old: Entry, closeness: Closeness) -> bool:
    """Whether `new` repeats `old`. It does not if only one of the two is risky."""
    if not is_repeat(lesson_of(new), lesson_of(old), closeness):
        return False
    return bool(risk_in(new, Screen())) == bool(risk_in(old, Screen()))


def contradicted(draft: Entry, near: Iterable[Shelved]) -> list[tuple[Shelved, str]]:
    """The entries, in use or waiting, with which a later lesson disagrees, and how it does."""
    if _is_learned(draft):  # A learned fix shows one way past an error, and rules out no other.
        return []
    found = (
        (old, disagreement(lesson_of(draft), lesson_of(old.entry)))
        for old in near
        if old.shelf != paths.QUARANTINE and not is_request(old.entry)
        if same_fields(draft, old.entry)
    )
    return [(old, how) for old, how in found if how]


def is_request(entry: Entry) -> bool:
    """Whether it is a change to another entry, which awaits approval."""
    return bool(bookkeeping(entry).patches)


def _is_learned(entry: Entry) -> bool:
    return LEARNED_TAG in entry.tags and entry.kind == "tool-recipe"
