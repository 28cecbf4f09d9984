"""Whether two lessons have the same words, apart from inflection, filler and a few synonyms.

Merging two different lessons hides one, while keeping a duplicate only wastes a line. So every
sign of a difference keeps them apart.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from ..._base.words import terms

# Each line lists words that agents use interchangeably. Its first word stands for the rest.
_SYNONYMS = (
    "delete remove clear clean wipe erase purge rm",
    "run execute invoke rerun",
    "build rebuild compile recompile",
    "fail failure error break broken crash",
    "start launch",
    "check verify confirm ensure",
    "folder directory dir",
    "change modify edit",
)
# Words that a rewording adds or drops without changing the lesson.
_FILLER = """always simply first next finally afterwards afterward make sure try use using file
    command step fix solve resolve work works help helps remember note tip apply happens occurs
    stale old existing simple really actually usually thing way run folder thanks otherwise"""
_NEGATION = r"not|never|no|nor|without|avoid|cannot|\w+n['’]t|dont|instead of|rather than"
_NEGATION += r"|nicht|keine?n?|nie|pas|jamais|nunca|não|non|не|нельзя"
_UNSPACED_NEGATION = re.compile("[不别別勿没沒無无禁]|ない|ません|않|말[고아것]|마세요")
_OPPOSITES = """increase raise larger bigger higher longer / decrease reduce lower smaller shorter
    enable allow keep add include install open / disable deny delete exclude uninstall close
    true yes start upgrade maximum newest / false stop downgrade minimum oldest
    sync serial local public required / async parallel remote private optional"""
_SWITCH = re.compile(
    r"(?i)\b(?:(?:turn|switch)(?:s|e[sd]|ing)?((?: \w+){0,2}?) (on|off)"
    r"|(?:is|are) (on|off)(?! \w))\b"
)
_LINK = "before|after|then|until|from|to|into|with|over|than|by"
_CLAUSE = re.compile(r"(?:^|[,;\n]|\.\s|\b(?:then|and)\b)[ \t]*+([a-z]++)(?= \w)")
_RELATION = re.compile(rf"\b(?:({_NEGATION})|({_LINK}))\b(?=([^.;:\n]{{0,60}}))")
# Flags, numbers, paths, dotted and snake_case names, and whatever is in backticks.
_SPECIFIC = re.compile(
    r"`([^`\n]{1,200})`|(?<![\w-])(--?[A-Za-z][\w-]*+|[\w./-]*?(?:\d|\w[_./]\w)[\w./-]*+)"
)
_BOUND = re.compile(r"([<>]=?|[=!~]=) ?v?\d")
_SAMPLE = 20_000


class _Text(NamedTuple):
    words: frozenset[str]
    specifics: frozenset[str]
    negated: frozenset[str]
    relations: frozenset[tuple[str, str]]
    exact: frozenset[str]
    """Flags, version bounds and signs of negation, which must match exactly."""
    sequence: tuple[str, ...]
    """The `specifics`, which are the matches of `_SPECIFIC`, in their order in the text."""
    steps: frozenset[str]
    """The words that open its clauses."""
    tokens: tuple[str, ...]


def same_text(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def same_wording(trigger: str, body: str, old_trigger: str, old_body: str) -> bool:
    """Whether a new lesson adds nothing of note to an old one."""
    new_when, old_when, new, old = map(_read, (trigger, old_trigger, body, old_body))
    if _both_have_their_own(new_when.specifics, old_when.specifics):
        return False
    shared = len(new_when.words & old_when.words)
    alike = same_text(trigger, old_trigger) or shared * 4 > len(new_when.words | old_when.words)
    # A body as vague as "Try again" is a different lesson in each situation.
    if not (alike or len(new.words) >= 6 or (new.specifics and shared)):
        return False
    if new.exact != old.exact or _is_reordered(new, old) or has_opposites(body, old_body):
        return False
    return same_text(body, old_body) or _says_the_same(new, old, old_when.words | new_when.words)


def is_rearranged(body: str, old_body: str) -> bool:
    """Whether the two put the same things in another order, or bound a version differently."""
    new, old = _read(body), _read(old_body)
    bounds = [set(_BOUND.findall(text)) for text in (body, old_body)]
    is_shuffled = new.tokens != old.tokens and sorted(new.tokens) == sorted(old.tokens)
    return is_shuffled or _both_have_their_own(*bounds) or _swaps_objects(new, old)


def swaps_objects(text: str, other: str) -> bool:
    """Whether two texts swap their objects, as "from wide to long" and "from long to wide" do."""
    return _swaps_objects(_read(text), _read(other))


def _swaps_objects(new: _Text, old: _Text) -> bool:
    for word in {word for word, _ in new.relations}:
        objects = [{o for w, o in text.relations if w == word} for text in (new, old)]
        if _both_have_their_own(*objects) and objects[0] <= old.words and objects[1] <= new.words:
            return True
    return False


def _says_the_same(new: _Text, old: _Text, context: frozenset[str]) -> bool:
    if new.negated != old.negated or new.specifics - old.specifics - _spelled(new, old, context):
        return False
    if new.steps - old.words - context and new.words - old.words and not old.words - new.words:
        return False  # All of the old lesson, and a further step.
    if _swaps_objects(new, old):
        return False
    shared = len(new.words & old.words)
    # Restating the trigger adds nothing, so its words are no difference.
    added, dropped = len(new.words - old.words - context), len(old.words - new.words - context)
    swapped = min(added, dropped)
    return shared > 0 and swapped * 12 <= shared and added * 2 <= shared and dropped <= shared


def _is_reordered(new: _Text, old: _Text) -> bool:
    if new.tokens != old.tokens and sorted(new.tokens) == sorted(old.tokens):
        return True
    shared = [
        [s for s in text.sequence if s in new.specifics & old.specifics] for text in (new, old)
    ]
    return shared[0] != shared[1]


def has_opposites(body: str, old_body: str) -> bool:
    """Whether one says "increase" or "enable", say, where the other says the opposite."""
    new, old = _read(body), _read(old_body)
    added, dropped = new.words - old.words, old.words - new.words
    return any(added & one and dropped & other for one, other in _opposites())


def _spelled(new: _Text, old: _Text, context: frozenset[str]) -> set[str]:
    """Specifics that the old lesson has as plain words, as when only backticks were added."""
    known = old.words | context | _filler()
    return {
        s
        for s in new.specifics
        if not s.startswith("-") and content(s) and set(content(s)) <= known
    }


def _both_have_their_own(one: frozenset[str] | set[str], other: frozenset[str] | set[str]) -> bool:
    return bool(one - other and other - one)


@lru_cache(maxsize=1024)
def _read(text: str) -> _Text:
    text = re.sub(r"(?m)^[ \t]*+\d+[.)]\s", " ", text[:_SAMPLE])  # A list's numbers are not facts.
    written = [w.strip("./,") for q, bare in _SPECIFIC.findall(text) for w in (q or bare).split()]
    specifics = dict.fromkeys(word.lower() for word in written if word)
    flags = [word for word in written if re.match("--?[A-Za-z]", word)]
    negated, relations = set(), set()
    for negation, relation, rest in _RELATION.findall(text.lower()):
        following = next(iter(content(rest)), "")
        if negation:
            negated.add(following)
        elif following:
            relations.add((relation, following))
    return _Text(
        words=frozenset(content(text)),
        specifics=frozenset(specifics),
        negated=frozenset(negated),
        relations=frozenset(relations),
        exact=frozenset([*flags, *_BOUND.findall(text), *_UNSPACED_NEGATION.findall(text)]),
        sequence=tuple(specifics),
        steps=frozenset(content(" ".join(_CLAUSE.findall(text.lower())))),
        tokens=tuple(re.findall(r"\w+", text.casefold())),
    )


def content(text: str) -> list[str]:
    """The terms of a text, without filler and with one term for each group of synonyms."""
    text = _SWITCH.sub(_as_one_word, text)
    folded = (_synonyms().get(term, term) for term in terms(text))
    return [term for term in folded if term not in _filler()]


def _as_one_word(switch: re.Match[str]) -> str:
    """The words "on" and "off" are stop words, so "turn it off" is read as "disable it"."""
    verb = "enable" if (switch[2] or switch[3]).lower() == "on" else "disable"
    return verb + (switch[1] or "")


@cache
def _synonyms() -> dict[str, str]:
    return {term: terms(line)[0] for line in _SYNONYMS for term in terms(line)}


@cache
def _opposites() -> list[tuple[set[str], ...]]:
    sides = [[set(content(side)) for side in line.split("/")] for line in _OPPOSITES.splitlines()]
    return [tuple(pair[::step]) for pair in sides for step in (1, -1)]


@cache
def _filler() -> frozenset[str]:
    return frozenset(terms(_FILLER))
