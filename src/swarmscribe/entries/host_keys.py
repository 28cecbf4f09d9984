"""The keys that change how a coding client treats a skill, and that the Agent Skills format lacks.

An entry keeps them under `metadata`, so that it stays a valid skill. A client reads them only at
the top of the frontmatter, which is where an export puts them back.
"""

from collections.abc import Iterable

from .._base.text import spelling
from .entry import Entry, bookkeeping, carried

HOOKS = "hooks"
MANUAL_ONLY = "disable-model-invocation"

# Version 0.1 did not note which keys it had moved. These are hardly ever meant as plain metadata.
_UNMISTAKABLE = (MANUAL_ONLY, HOOKS, "user-invocable", "argument-hint")
_ALL = frozenset(
    {*_UNMISTAKABLE, "arguments", "when-to-use", "paths", "disallowed-tools", "shell"}
    | {"model", "effort", "context", "agent", "background"}
    | {"command-dispatch", "command-tool", "command-arg-mode"}
)
_NONE = "none"
_FLAGS = (MANUAL_ONLY, "user-invocable", "background")
_WORDS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def is_host_key(key: str) -> bool:
    return spelling(key) in _ALL


def to_note(at_the_top: Iterable[str], in_metadata: Iterable[str]) -> tuple[str, ...]:
    """The value of `Bookkeeping.host_keys` for another tool's file that has these keys.

    An empty value means an entry of version 0.1, whose keys are guessed. So where that guess would
    be wrong, the value is a placeholder that names no key.
    """
    if keys := tuple(filter(is_host_key, at_the_top)):
        return keys
    return () if set(in_metadata).isdisjoint(_UNMISTAKABLE) else (_NONE,)


def host_keys(entry: Entry) -> dict[str, str]:
    """Map each host key, as the imported file spelled it, to its key under `metadata`."""
    metadata = carried(entry)
    return {
        name: key
        for name in bookkeeping(entry).host_keys or _UNMISTAKABLE
        for key in (spelling(name), f"top-level-{spelling(name)}")
        if is_host_key(name) and key in metadata
    }


def is_manual(entry: Entry) -> bool:
    """Whether only a person may invoke this skill, so that no agent is offered it."""
    metadata = carried(entry)
    value = metadata.get(f"top-level-{MANUAL_ONLY}", metadata.get(MANUAL_ONLY, ""))
    return bookkeeping(entry).manual_only or as_meant(MANUAL_ONLY, value) is True


def as_meant(key: str, value: object) -> object:
    """A flag as a boolean, in whichever way it was written. Any other value stays as it is."""
    word = str(value).strip("\"' ").lower()
    return _WORDS.get(word, value) if spelling(key) in _FLAGS else value
