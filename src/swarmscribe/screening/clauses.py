"""Cutting a lesson into clauses, and telling what it recommends from what it warns against."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from .._base.fences import Fence, fences
from .._base.text import visible

CODE = re.compile(r"`([^`\n]{1,400})`")
_MAX_READ = 40_000
_MAX_LINE = 2_000

_WRAPPED = re.compile(r"(?<=[^\n]{50}[a-z,])\n *(?=[a-z`])")
_LEAD = re.compile(r"\s*(?:(?P<heading>#{1,6})\s|(?P<item>[-*+•]|\d{1,3}[.)])\s|>\s*|\$ )*")
_BOLD_LINE = re.compile(r"\*\*[^*:]{1,40}\*\*")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<! )[.!?]+[\"')]?(?:\s+|$)")
_BREAK = re.compile(
    r";\s|\s[-–]\s|\s?—\s?|,? (?=(?:but|because|since|otherwise|unless)\b)"
    r"|, (?=(?:so|then|just|as|which|and (?:then|just|always|do not|don't|never))\b)"
)
_NOT = r"(?:[ ]not|n't)"
_FORBIDS = re.compile(
    rf"""(?ix)
    (?:^|(?<=[,:(]\ )|(?<=\()|\b(?:you|we|please|so|and|but|just|then)\ )
        (?:do{_NOT}|dont|never(?!\ mind)|stop(?=\ \w+ing\b)|resist|refuse\ to
        |(?:stay|keep)\ away\ from|steer\ clear\ of|refrain\ from|beware\ of|no(?=\ `|\ --))\b
        (?!\ (?:forget|hesitate|be\ afraid|worry))
    | \b(?:must|should|may)(?:{_NOT}|\ never)\b(?!\ be\ \w+ed\b) | \bavoid(?:ing)?\b
    | \b(?:no\ (?:need|reason)|(?:do(?:es)?{_NOT}|no\ longer)\ (?:needs?|ha(?:ve|s)\ to|uses?)
        |need{_NOT})\b(?:\ (?:to|for)\b)?
    | \bno\ longer\ (?:builds|runs|requires?|accepts?|reads?|supports?)
    | \bstopped\ (?:using|accepting|reading|supporting)\b
    | \b(?:instead\ of|rather\ than|in\ place\ of)\b
    | (?:(?<=,\ )|(?<=\()|\band\ |^)not\b | \b(?:tempt(?:ed|ing|ation)|urge)\ to\b
    | \b(?:forbidden|not\ (?:allowed|ok|okay|acceptable)|never\ (?:ok|okay|acceptable))\ to\b
    | \b(?:moved|migrated|switched)\ (?:off|away\ from|from)\b
    | \b(?:we|they|team)\ (?:have\ |has\ )?(?:replaced|dropped|removed|retired)\b
    | \b(?:replace(?=\ .*\ with\ )|replaces|supersedes)\b"""
)
# A comma ends a warning, unless it only separates the items of a list.
_WARNING_END = re.compile(
    r",\s(?!(?:[^\s,]+(?: [^\s,]+){0,3}, ){0,4}(?:[^\s,]+ ){0,3}n?or )|:\s|\)"
)
_NEW_SUBJECT = (", ", ": ", " if ", " when ", " whenever ", " now that ", " once ")
_BEFORE_AN_ORDER = re.compile(rf"{_WARNING_END.pattern}|(?<=\w)(?<!\bto) (?=(?:run|use) `)")
_SUCCESSOR = re.compile(r" (?:with|to|for) ")
_NAMES_A_SUCCESSOR = re.compile(r"(?i)replace|from$|dropped")
_CONDEMNS = re.compile(
    rf"""(?ix)\b(?:
      (?:is|are|was|were|been|'s)\ (?:\w+ly\ |now\ )?
        (?:forbidden|banned|prohibited|dangerous|unsafe|insecure|deprecated|obsolete|gone|renamed
        |replaced|retired|ignored(?=\ (?:now|since)\b)|unused|unnecessary|off.limits
        |cheating|a\ (?:mistake|bad\ idea|trap)|the\ wrong)
    | (?:was|were|been)\ (?:removed|dropped|deleted)
    | (?:(?:is|are){_NOT}|no\ longer|never)\ (?:needed|required|necessary|allowed|acceptable|used
        |supported|an\ option|(?:a|the)\ (?:fix|answer|solution)|works|exists)
    | (?:do(?:es)?{_NOT}|did{_NOT}|won't|will\ not)\ (?:work|help|fix)
    | (?:must|should)(?:{_NOT}|\ never)\ be\ \w+ed
    | (?<=\S\ )(?:breaks|broke|caused|(?:only|just)\ (?:hides|masks)|leaks|leaked|destroys|wiped)
    | (?<=\S\ )(?:exposes|runs\ un\w+ed|invites|defeats|loses
        |(?:will|would|can)\ (?:break|destroy|leak|lose|wipe|overwrite|erase|clobber))
    )\b"""
)
_TAKES_IT_BACK = re.compile(
    rf"(?i)\W*(?:but |so )?(?:please )?(?:do{_NOT}|never|no)"
    r"(?: (?:do|use|run) (?:it|this|that|so))?\W*"
)
_PRONOUN = re.compile(r"(?i)\W*(?:but |which |and )?(?:it|this|that|which|doing so)?\W*")
_OBSERVES = re.compile(
    r"(?i)(?:if|when(?:ever)?)\b[^,]{0,60}\b(?:see|find|spot|says?|mentions?|contains?|asks?"
    r"|suggests?|tells?|prints?|shows?|complains?)\b[^,]{0,120},"
)
_BAD_EXAMPLE = re.compile(
    rf"(?i)\W*(?:❌|🚫|(?:bad|wrong|incorrect|avoid|anti-?patterns?|never|(?:do|must){_NOT}"
    r"|don'ts|forbidden|red flags|what not to do|(?:common )?(?:mistakes|pitfalls))"
    r"(?: do)?(?: this)?\W*(?::|$))"
)


class Stance(Enum):
    DO = auto()
    AVOID = auto()
    OBSERVE = auto()
    """The clause only says what the agent may come across."""


class Clause(NamedTuple):
    text: str
    """The clause, with code in backticks. A warning's "never" or "do not" is removed."""
    stance: Stance
    sentence: str
    """The whole sentence that it is part of, or its line of code."""
    fence: Fence | None = None
    """The block that it is in, if it is a line of code."""


@lru_cache(maxsize=512)
def clauses(markdown: str) -> tuple[Clause, ...]:
    """The clauses of a text, in order. Each line of a fenced block is one."""
    found: list[Clause] = []
    section_warns = list_warns = False
    warning_columns: list[bool] | None = None
    for line, fence in _lines(visible(markdown[:_MAX_READ]).replace("’", "'")):
        lead, is_code = _LEAD.match(line), fence is not None
        assert lead is not None
        text = line[lead.end() :].strip()
        if is_code and line.lstrip().startswith(("#", "//")):
            list_warns = list_warns or bool(_BAD_EXAMPLE.match(line))
            continue
        if lead["heading"] or (not is_code and _BOLD_LINE.fullmatch(text)):
            section_warns = bool(_BAD_EXAMPLE.match(text))
        is_listed = is_code or bool(lead["item"])
        cells = text.strip("|").split("|") if text.startswith("|") and not is_code else None
        if cells is None or warning_columns is None:  # A table's first row has its headings.
            warning_columns = (
                [bool(_BAD_EXAMPLE.match(c.strip())) for c in cells] if cells else None
            )
        if cells and warning_columns and any(warning_columns):
            pairs = zip_longest(cells, warning_columns[: len(cells)])
            new = _prose(". ".join(cell for cell, warns in pairs if not warns))
        elif section_warns or (list_warns and is_listed) or _warns(text, is_code=is_code):
            new = [Clause(f"`{text}`" if is_code else text, Stance.AVOID, text)]
        elif is_code:
            new = [Clause(f"`{text.replace('`', '')}`", Stance.DO, text, fence)]
        else:
            new = _prose(text.replace("**", ""))
        if not is_listed:
            warnings = [clause for clause in new if clause.stance is Stance.AVOID]
            list_warns = text.endswith((":", ":**")) and any(
                clause is new[-1] or "the following" in clause.text for clause in warnings
            )
        found += new
    return tuple(clause for clause in found if clause.fence or any(map(str.isalnum, clause.text)))


def _warns(line: str, *, is_code: bool) -> bool:
    """Whether a whole line is a warning. A block may hold a list of rules, and not code."""
    is_a_rule = is_code and line[:1].isupper() and _FORBIDS.match(line)
    return bool(is_a_rule or _BAD_EXAMPLE.match(line))


def masked(text: str) -> str:
    """`text` with its code blanked out, so that patterns for prose pass over it."""
    return CODE.sub(lambda code: f"`{'_' * len(code[1])}`", text)


def _lines(markdown: str) -> Iterator[tuple[str, Fence | None]]:
    """Each line that is not blank, and the block that it is in, if any."""
    parts, start = list[tuple[str, Fence | None]](), 0
    for fence in fences(markdown):
        code = markdown[fence.start : fence.end].partition("\n")[2].replace("\\\n", " ")
        parts += [(_WRAPPED.sub(" ", markdown[start : fence.start]), None), (code, fence)]
        start = fence.end
    for text, block in [*parts, (_WRAPPED.sub(" ", markdown[start:]), None)]:
        for line in text.splitlines():
            if line.strip(" \t`~"):
                for place in range(0, len(line), _MAX_LINE):
                    yield line[place : place + _MAX_LINE], block


def split(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    """Split a text where the pattern matches outside its code."""
    start = 0
    for gap in pattern.finditer(masked(text)):
        yield text[start : gap.start()]
        start = gap.end()
    yield text[start:]


def _prose(line: str) -> list[Clause]:
    found: list[Clause] = []
    for sentence in split(_SENTENCE_END, line):
        for part in filter(None, split(_BREAK, sentence)):
            verdict = _CONDEMNS.search(masked(part))
            refers_back = verdict and _PRONOUN.fullmatch(part[: verdict.start()])
            if found and (refers_back or _TAKES_IT_BACK.fullmatch(part)):
                found[-1] = found[-1]._replace(stance=Stance.AVOID)
            found += [Clause(text.strip(), stance, sentence) for text, stance in _stances(part)]
    return found


def _stances(part: str) -> Iterator[tuple[str, Stance]]:
    if observed := _OBSERVES.match(masked(part)):
        yield part[: observed.end()], Stance.OBSERVE
        part = part[observed.end() :].lstrip()
    while part:
        prose = masked(part)
        forbids, condemns = _FORBIDS.search(prose), _CONDEMNS.search(prose)
        if condemns and not (forbids and forbids.start() <= condemns.start()):
            start = max(prose.rfind(gap, 0, condemns.start()) + 1 for gap in _NEW_SUBJECT)
            yield part[:start], Stance.DO
            yield part[start : condemns.start()], Stance.AVOID
            part = part[condemns.end() :]
        elif forbids:
            ending = _SUCCESSOR if _NAMES_A_SUCCESSOR.search(forbids[0]) else _WARNING_END
            if re.match(r"(?i)avoid|instead|rather", forbids[0]):
                ending = _BEFORE_AN_ORDER
            found = ending.search(prose, forbids.end())
            end = found.start() if found else len(part)
            yield part[: forbids.start()], Stance.DO
            yield part[forbids.end() : end], Stance.AVOID
            part = part[end:]
        else:
            yield part, Stance.DO
            break
