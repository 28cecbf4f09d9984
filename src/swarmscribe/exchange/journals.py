"""Telling a file of many lessons from one write-up, and splitting it. Pure functions.

A later import knows a section by its heading, and by the name and text of its entry. So a change to
where a file is split, or to how an entry is worded, can make a library hold a lesson twice.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

import attrs

from .._base.markdown import FENCE_LINE, Block, blocks, first_paragraph, title
from .._base.redaction import redact
from .._base.text import lazy, one_line, shorten, terms, vocabulary
from ..entries.entry import MAX_DESCRIPTION, Entry
from ..entries.skill_file import tidy
from ..library.shelves import name_for

_MAX_DESCRIPTION = 300
_MAX_HEADING = 300
_MAX_READ = 5000
_MAX_INTRODUCTION = 500

# Whatever looks like these does not count as prose, even in code, where `#` begins a comment.
_HEADING_LINE = lazy(r" {0,3}#{1,6}[ \t\xa0]+\S")
_COMMENT = lazy(r"(?ms)^ {0,3}<!--.*?(?:-->|\Z)")
_LABEL = lazy(r"(?m)^(?:[-*+] )?(?:\*\*|__)?([^\W\d_][\w ]{1,24})(?:\*\*|__)?[:：](?:\*\*|__)?")
# A date or a serial number with which a journal marks each of its lessons.
_MARK = lazy(
    r"(?i)^\W{0,3}(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?"
    r"|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?\.? (?:de )?[^\W\d]{3,10}\.? (?:de )?\d{4}|\d\d:\d\d"
    r"|(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\.? \d\d?,? \d{4}"
    r"|(?:lesson|learning|gotcha|pitfall|tip|til|entry|mistake|rule|issue) ?#?\d+"
    r"|(?-i:[A-Z]{1,5}-\d[\w-]*|L\d+)|#\d+)(?!\w)[\])*:.,|·–— -]*"
    r"|[ (\[–—-]{1,4}\d{4}-\d\d-\d\d[)\]]?$"
)
_NUMBER = lazy(r"^\d{1,3}[.)] +")
_LESSONS = (
    r"(?:learnings|lessons|gotchas|pitfalls|mistakes|quirks|faq|known.issues|troubleshooting"
    r"|lecciones|aprendizajes|le[cç]ons|lektionen|erkenntnisse|li[cç][oõ]es|aprendizados|lezioni"
    r"|уроки|грабли)"
)
_COLLECTION = lazy(
    r"(?i)^\W*(?:notes|errors|fixes|tips|memory|memories|journal|napkin|insights|til)\W*$"
    rf"|^\W*{_LESSONS}\b|\b{_LESSONS}(?:.learn(?:ed|t)|.log)?\W*$|教[訓训]|踩坑|学び|교훈"
)
_ONE_DOCUMENT = lazy(
    r"(?i)\b(?:runbook|playbook|checklist|procedure|guide|tutorial|how.to|plan|proposal|adr|rfc"
    r"|investigat\w+|post.?mortem|incident|outage|changelog|reference)\b"
)
_ABOUT_THE_JOURNAL = lazy(r"(?i)(?:entry )?(?:format|template)|(?:table of )?contents|index")
# Without headings, a lesson is an item of a list, or stands between separators. Markdown's own
# rules are no use here: `§` is not markdown, and a `2.` right under a paragraph begins no item.
_ITEM = lazy(r"(?m)^(?:[-*+]|\d{1,4}[.)])[ \t]+(?=\S)")
_SEPARATOR = lazy(r"(?m)^(?:§|-{3,}|\*{3,})[ \t]*$")
# The sections that make sense only together: those of one write-up, and the steps of one procedure.
_STEP = lazy(
    r"(?i)\W*(?:(?:step|phase|stage|part|option|attempt|day|solution|fix|method) ?\d|when to use"
    r"|what (?:happened|went|we|worked|did)|why (?:it|this)|how (?:it|we|to fix)"
    r"|if (?:it|that|none|all))\b"
)
_PARTS = """problem issue symptom sign root cause reason explanation solution fix resolution remedy
    prevention workaround decision consequence alternative impact timeline investigation diagnosis
    diagnostic debug verification verify result outcome conclusion action item next step usage
    prerequisite example detail lesson learned takeaway suggested checklist check thing try possible
    likely common quick still stuck help expected actual behaviour behavior environment reproduce
    overview introduction background context summary references related see links metadata"""
_LINK = lazy(
    r"\]\(<?([^()<>\n]{1,200}?)\.md\b|\[\[([^\[\]|#\n]{1,200})"
    r"|^\S+ \W?([\w./-]{1,200})\.md\W? [-–—:]"
)
_LISTED = lazy(r"(?m)^[ \t]*+(?:[-*+|]|\d{1,4}[.)]) [^\n]*+(?:\n[ \t]++[^-*+\s][^\n]*+)*+\n?")
# The items of such a page are the causes or the steps of its problems, or questions and answers.
_HELP_PAGE = lazy(r"(?i)troubleshooting|faq")
_BOOKKEEPING = lazy(
    r"(?i)logged|date|added|updated|priority|severity|status|area|category|tags?|source|author|id"
)


class Section(NamedTuple):
    heading: str
    """The heading or, for a list item or a passage between separators, the first line."""
    text: str
    """The whole section, with its heading."""
    outline: frozenset[str]
    """Its subheadings, and the labels with which its lines begin."""
    start: int
    end: int
    has_heading: bool = True


class Journal(NamedTuple):
    preamble: str
    """The text that is in no section, less the headings that only group sections."""
    sections: list[Section]
    headings: list[str]
    """Every heading in the text, whether or not it begins a section."""
    subject: str
    """For a text of one section: the topic in its heading."""


class _Heading(NamedTuple):
    level: int
    text: str
    block: Block


# Splitting a text.


def read_journal(body: str) -> Journal:
    """Divide a text into sections that could each be a lesson. One section counts as none."""
    found = blocks(body)
    headings = _headings(body, found)
    masked = _blanked(body, (block for block in found if block.kind != "heading"))
    sections = _sections(body, masked, headings, len(body), is_top=True)
    subject = _topic(sections[0].heading) if len(sections) == 1 else ""
    if len(sections) < 2:
        sections = _passages(body, masked, headings)
    unheaded = _blanked(body, (heading.block for heading in headings))
    gaps = map(slice, [0, *(s.end for s in sections)], [*(s.start for s in sections), None])
    preamble = "\n\n".join(tidy(body[gap]) for gap in gaps if unheaded[gap].strip())
    texts = [heading.text for heading in headings]
    return Journal(preamble, sections if len(sections) > 1 else [], texts, subject)


def _headings(body: str, found: list[Block]) -> list[_Heading]:
    """The headings that begin a line and have a text, which is kept as it was written."""
    headings = []
    for block in found:
        if block.kind == "heading" and _HEADING_LINE.match(body, block.start):
            line = body[block.start : block.end].lstrip(" ")
            text = line.lstrip("#")
            headings.append(_Heading(len(line) - len(text), text.lstrip()[:_MAX_HEADING], block))
    return headings


def _blanked(body: str, hidden: Iterable[Block]) -> str:
    """A text of the same length, with spaces in the place of these blocks."""
    kept, position = [], 0
    for _, start, end in hidden:
        kept += [body[position:start], " " * (end - start)]
        position = end
    return "".join(kept) + body[position:]


def _sections(
    body: str, masked: str, headings: list[_Heading], end: int, *, is_top: bool = False
) -> list[Section]:
    """The sections under these headings. `masked` is the body without its code and comments.

    A heading that only groups lessons, such as a title, a day or a topic, is no section itself.
    """
    highest, tops = 7, []
    for place, (level, _, _) in enumerate(headings):
        if level <= highest:
            highest = level
            tops.append(place)
    found, counts = [], Counter(heading.text for heading in headings)
    for place, following in pairwise([*tops, len(headings)]):
        heading, start = headings[place].text, headings[place].block.start
        inner = headings[place + 1 : following]
        stop = headings[following].block.start if following < len(headings) else end
        first = _below(masked[start : inner[0].block.start if inner else stop])
        names = [h.text for h in inner if h.level == inner[0].level]
        is_title = is_top and len(tops) == 1
        # Under a topic, each heading states a lesson. Under a problem, they are short or recur.
        lessons = [n for n in names if (len(n.split()) > 2 or not n.isascii()) and counts[n] == 1]
        is_topic = len(_topic(heading).split()) < 3 and 2 * len(lessons) >= len(names)
        is_group = 3 * sum(map(_is_a_part, names)) < len(names) and (
            (not first and (is_topic or not _topic(heading))) or _are_marked(names)
        )
        if inner and (is_title or is_group):
            found += _sections(body, masked, inner, stop)
        elif _below(body[start:stop]) and not _ABOUT_THE_JOURNAL.fullmatch(heading.strip()):
            outline = [*(h.text for h in inner), *_LABEL.findall(masked[start:stop])]
            text = re.sub(r"\n\n(?:-{3,}|\*{3,})\Z", "", tidy(body[start:stop]))
            found.append(Section(heading, text, frozenset(outline), start, stop))
    return found


def _passages(body: str, masked: str, headings: list[_Heading]) -> list[Section]:
    """The lessons of a text that has no heading for each."""
    if separators := list(_SEPARATOR.finditer(masked)):
        above = (h.block.end for h in headings if h.block.end < separators[0].start())
        starts = [max(above, default=0), *(s.end() for s in separators)]
        spans = list(zip(starts, [*(s.start() for s in separators), len(body)], strict=True))
    else:
        spans = list(pairwise([*(item.start() for item in _ITEM.finditer(masked)), len(body)]))
    found = []
    for start, end in spans:
        if text := body[start:end].strip():
            first_line = _ITEM.sub("", text[:_MAX_HEADING]).partition("\n")[0]
            found.append(Section(first_line, text, frozenset(), start, end, has_heading=False))
    return found


def _below(section: str) -> str:
    return section.strip().partition("\n")[2].strip()


def _topic(heading: str) -> str:
    return one_line(_NUMBER.sub("", _MARK.sub("", heading.rstrip(" \t#")))).strip("*_: ")


def without_index(body: str, name: str, exists: Callable[[str], bool]) -> str:
    """A text without its list of other notes, if it is mostly that, as a MEMORY.md is.

    The result is empty if no lesson of its own is left. `name` is that of its file.
    """

    def points(item: re.Match[str]) -> bool:
        link = _LINK.search(item[0])
        is_first = link and not re.search(r"[^\W\d]", item[0].partition("[")[0][:20]) and link[1]
        note = link and unquote(link[1] or link[2] or link[3]).removesuffix(".md")
        return bool(note and (is_first or name.lower() == "memory") and exists(f"{note}.md"))

    items = list(_LISTED.finditer(body))
    pointers = sum(map(points, items))
    if not pointers or (name.lower() != "memory" and pointers < len(items)):
        return body
    rest = _LISTED.sub(lambda item: "" if points(item) else item[0], body)
    uncommented = _COMMENT.sub("", rest).split("\n")
    prose = "\n".join("" if _HEADING_LINE.match(line) else line for line in uncommented).strip()
    has_lessons = _ITEM.search(prose) or len(prose) > min(_MAX_INTRODUCTION, len(body) - len(rest))
    return tidy(rest) if has_lessons else ""


# Telling many lessons from one write-up.


def holds_many_lessons(whole: Entry, journal: Journal) -> bool:
    """Whether each section is a lesson of its own, and not a part of one write-up."""
    sections = journal.sections
    headings = [_NUMBER.sub("", section.heading) for section in sections]
    parts = sum(map(_is_a_part, headings))
    if not sections or (parts > 1 and 4 * parts >= len(headings)) or 2 * parts >= len(headings):
        return False
    names = whole.name, title(whole.body)[:_MAX_HEADING]
    is_named_so = any(map(_COLLECTION.search, names))
    if any(map(_ONE_DOCUMENT.search, names)):
        return False
    if _are_marked(headings):
        return True
    is_help = any(map(_HELP_PAGE.search, names))
    if not sections[0].has_heading and (is_help or not _is_only_a_list(whole.body, journal)):
        return False
    recurring = Counter(label for section in sections for label in section.outline)
    has_one_form = sum(2 * n > len(sections) and n > 1 for n in recurring.values()) > 1
    # A page on one problem has numbered steps, or parts whose headings are single words.
    are_steps = all(_NUMBER.match(s.heading) for s in sections) and ":" in names[1]
    are_words = all(len(terms(heading)) < 4 and " " not in heading.strip() for heading in headings)
    is_named_so = is_named_so and not (is_help and (are_steps or are_words))
    # A rule says which files it is for, and is meant to be read as a whole.
    return (has_one_form or is_named_so) and not whole.paths


def _is_only_a_list(body: str, journal: Journal) -> bool:
    """Whether the items stand alone, and are not steps, a checklist or the end of a sentence."""
    items = journal.sections
    lead = body[: body.find(items[0].text)].rstrip("§-* \n")
    if len(journal.headings) > 2 or any(map(_is_a_part, journal.headings)):
        return False
    if not _ITEM.match(items[0].text):
        return True  # They stand between separators.
    is_led_in = lead.endswith(":") or any(re.search(r"\n\n[^\s#]", item.text) for item in items)
    return not (is_led_in or re.match(r"\d|\S+ (?:\[[ xX]\]|\W*Q:)", items[0].text))


def _is_a_part(heading: str) -> bool:
    """Whether a heading names a part of any write-up, such as "Possible causes", and no subject."""
    text = _NUMBER.sub("", heading.strip())
    if _MARK.search(text) or _COLLECTION.search(text):
        return False
    return _STEP.match(text) is not None or set(terms(text)) <= vocabulary(_PARTS)


def _are_marked(headings: Sequence[str]) -> bool:
    return 2 * sum(bool(_MARK.search(heading)) for heading in headings) > len(headings)


# Making entries.


def as_entry(whole: Entry, section: Section) -> Entry:
    """One section as an entry, with the tags and the other keys of the whole file."""
    topic = _topic(section.heading)
    # A journal's date and priority come first, and say nothing of the lesson.
    lines = (
        _ITEM.sub("", line.strip())
        for line in _COMMENT.sub("", _below(section.text[:_MAX_READ])).split("\n")
        if not ((label := _LABEL.match(line)) and _BOOKKEEPING.fullmatch(label[1].strip()))
        if not (_HEADING_LINE.match(line) or FENCE_LINE.match(line))
    )
    said = one_line(" ".join(lines))
    is_repeated = said.lower().startswith(topic.lower())
    joint = ": " if section.has_heading else " "
    description = said if is_repeated else joint.join(filter(None, (topic, said)))
    description = shorten(redact(description or section.heading), _MAX_DESCRIPTION)
    is_specific = len(topic.split()) > 1 or (len(topic) > 3 and not topic.isascii())
    words = dict.fromkeys((topic if is_specific else description).lower().replace(":", " ").split())
    return attrs.evolve(
        whole, name=name_for(" ".join(words)), description=description, body=section.text
    )


def described(whole: Entry, journal: Journal) -> Entry:
    """Name the one problem of a page such as "Troubleshooting" in the page's description."""
    if not journal.subject:
        return whole
    heading = title(whole.body)[:_MAX_HEADING]
    if journal.subject == heading or not _COLLECTION.search(heading):
        return whole
    if whole.description != shorten(first_paragraph(whole.body) or heading, MAX_DESCRIPTION):
        return whole  # The file has a description of its own.
    description = shorten(f"{journal.subject}: {whole.description}", MAX_DESCRIPTION)
    return attrs.evolve(whole, description=description)


def say_the_same(one: str, other: str) -> bool:
    """Whether two sections differ only in their headings."""
    return one.startswith("#") and _below(one) == _below(other)
