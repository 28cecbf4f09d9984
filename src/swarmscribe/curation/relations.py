"""Whether a lesson repeats or rejects the entries that are most like it. Pure functions."""

from collections.abc import Callable, Container, Iterable

from ..candidates.model import LEARNED_TAG
from ..entries.entry import Entry, bookkeeping
from ..library.shelves import Shelved
from ..library.succession import successor, written_at
from ..store import paths
from .lessons.rejections import rejected
from .lessons.repeats import Closeness, is_repeat, same_wording
from .rules import lesson_of, same_fields

_PREFERRED = (paths.CANON, paths.AWAITING, paths.QUARANTINE)


def find_original(
    draft: Entry,
    near: Iterable[Shelved],
    closeness: Closeness | None,
    *,
    exactly: bool = False,
    replacing: Container[str] = (),
    fits: Callable[[Shelved], bool] = lambda found: True,
) -> Shelved | None:
    """The entry that already says all of this, preferring one in use to one that is not.

    Args:
        draft: The lesson.
        near: The entries to compare it with.
        closeness: With None, only the wording counts, and not the remedy.
        exactly: Only the very same body counts, or the same wording as a quarantined entry.
        replacing: The quarantined entries that this lesson corrects.
        fits: Says whether such an entry can take the repeat.
    """

    def is_original(found: Shelved) -> bool:
        shelf, old, _ = found
        # A quarantined text is blocked whatever its fields are, unless this lesson corrects it.
        is_banned = shelf == paths.QUARANTINE and old.name not in replacing and not successor(old)
        if not (is_banned or same_fields(draft, old)):
            return False
        # Learned recipes differ only in their commands, where every character matters.
        if exactly or (_is_learned(draft) and _is_learned(old)):
            return is_reworded(draft, old) and (is_banned or _has_same_body(draft, old))
        if closeness is None:
            return is_reworded(draft, old)
        return is_repeat(lesson_of(draft), lesson_of(old), closeness)

    def preference(found: Shelved) -> tuple[int, bool]:
        return _PREFERRED.index(found.shelf), bool(successor(found.entry))

    return next(filter(fits, filter(is_original, sorted(near, key=preference))), None)


def is_reworded(new: Entry, old: Entry) -> bool:
    return same_wording(lesson_of(new), lesson_of(old))


def is_the_same(new: Entry, old: Entry) -> bool:
    """Whether two lessons have the same wording, and triggers with the same terms."""
    return is_reworded(new, old) and lesson_of(new).situation == lesson_of(old).situation


def _has_same_body(one: Entry, other: Entry) -> bool:
    return one.body.casefold().split() == other.body.casefold().split()


def rejected_by(draft: Entry, near: Iterable[Shelved]) -> list[tuple[Shelved, str]]:
    """The entries, in use or waiting, whose remedy a lesson rejects by name, with its words."""
    found = (
        (old, how_it_rejects(draft, old.entry))
        for old in near
        if old.shelf != paths.QUARANTINE and not is_request(old.entry)
    )
    return [(old, how) for old, how in found if how]


def how_it_rejects(new: Entry, old: Entry) -> str:
    """The reason for which `new` replaces `old` without naming it, or an empty string."""
    # A learned fix shows one way past an error, and rules out no other.
    if _is_learned(new) or 0 < written_at(new) < written_at(old):
        return ""
    words = rejected(lesson_of(new), lesson_of(old))
    return f'it says "{words}"' if words and same_fields(new, old) else ""


def is_request(entry: Entry) -> bool:
    """Whether it is a change to another entry, which awaits approval."""
    return bool(bookkeeping(entry).patches)


def _is_learned(entry: Entry) -> bool:
    return LEARNED_TAG in entry.tags and entry.kind == "tool-recipe"
