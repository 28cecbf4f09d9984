"""Reading and writing the `## Verification` section of a pull request's body. Pure functions."""

import re
from collections.abc import Iterable

import attrs
from markdown_it import MarkdownIt

from .._base.arguments import several
from .._base.failures import FormatError
from .._base.text import line_end, one_line, visible

CI, THREADS, THERMO = "CI", "Threads", "Thermo"
IMPLEMENTER, TESTER = "E2E (implementer)", "E2E (tester)"
PRODUCTION, FAST_FOLLOW, CHAIN = "Production", "Fast-follow", "Chain"
LABELS = (CI, THREADS, THERMO, IMPLEMENTER, TESTER, PRODUCTION, FAST_FOLLOW, CHAIN)

_MAX_BODY = 262_144
"""Four times what GitHub takes."""
_ANY_LABEL = "|".join(re.escape(label).replace("\\ ", r"\s") for label in LABELS)
_LABEL = re.compile(rf"(?i) {{0,3}}(?:[-*] )?\*\*({_ANY_LABEL})(?::\*\*|\*\*:)(.*)")
_BELONGS_ABOVE = re.compile(
    r"(?i)\s*(- )?(\*\*(?=Negative|Verified))?"
    r"(Negative control|Verified the|(rebase|forward-merge) re-check|Thread )"
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_NOT_PROSE = ("fence", "code_block", "html_block", "blockquote_open", "heading_open", "hr")


def _label(label: str) -> str:
    known = {name.casefold(): name for name in LABELS}
    if (name := known.get(one_line(label).casefold())) is None:
        raise ValueError(f"{label!r:.60} is not one of the labels {', '.join(LABELS)}")
    return name


def _text(text: str) -> str:
    return one_line(visible(text)).replace("<!--", "<!\\--")


def _details(details: Iterable[str]) -> tuple[str, ...]:
    """Clean the detail lines, and escape any that could open a markdown block or be a label."""
    lines = filter(None, map(_text, several(details)))
    harmless = re.compile(r"\\|(- )?([^\W\d_]|\d++(?![.)]))")
    return tuple(line if harmless.match(line) else f"\\{line}" for line in lines)


@attrs.frozen
class Line:
    """One item of the Verification section, made of a bold label, its text and its details.

    Its `str()` is the markdown. Line breaks and markup in the text are made harmless, so that no
    text can add a second item.

    Attributes:
        label: One of `CI`, `Threads`, `Thermo`, `E2E (implementer)`, `E2E (tester)`, `Production`,
            `Fast-follow` and `Chain`. It may be given in any letter case.
        text: The text after the label.
        details: The lines under it.

    Raises:
        ValueError: The label is not one of those.
    """

    label: str = attrs.field(converter=_label)
    text: str = attrs.field(converter=_text)
    details: tuple[str, ...] = attrs.field(default=(), converter=_details)

    def __str__(self) -> str:
        return "\n".join([f"**{self.label}:** {self.text}".rstrip(), *self.details])


def read_verification(body: str) -> dict[str, Line]:
    """Read the `## Verification` section of a pull request's body.

    Text in a code fence, an HTML comment or a quotation does not count.

    Args:
        body: The pull request's body, in markdown.

    Returns:
        The section's lines by their labels. It is empty if the body has no such section.

    Raises:
        FormatError: The body is too long, has two Verification sections, or has a label twice.
    """
    lines, _, spans = _layout(body)
    return {
        label: Line(
            label, _LABEL.sub(r"\2", lines[span[0]], count=1), lines[span[0] + 1 : span.stop]
        )
        for label, span in spans.items()
    }


def update_verification(body: str, line: Line) -> str:
    """Set one line of the `## Verification` section, and add the section if there is none.

    Args:
        body: The pull request's body, in markdown.
        line: The new line. It replaces the line with the same label, if there is one.

    Returns:
        The new body, in which every other byte is as it was.

    Raises:
        FormatError: `read_verification` cannot read the body, or an unclosed code fence or comment
            would hide the line.
    """
    lines, section, spans = _layout(body)
    end = line_end(body)
    new = str(line).replace("\n", end)
    if span := spans.get(line.label):
        first, last = lines[span[0]], lines[span[-1]]
        bullet = first[: first.index("**")]
        new = bullet + new + last[len(last.rstrip("\r\n")) :]
    else:
        if section is None:
            place, new = len(lines), f"## Verification{end}{end}{new}"
        else:
            earlier = spans.keys() & LABELS[: LABELS.index(line.label)]
            place = max((spans[label].stop for label in earlier), default=section.start)
        # A blank line sets the new line apart from the text on each side of it.
        above, below = lines[place - 1] if place else end, "".join(lines[place : place + 1])
        opening = end * (not above.endswith(("\n", "\r"))) + end * bool(above.strip())
        span, new = range(place, place), opening + new + end + end * bool(below.strip())
    updated = "".join([*lines[: span.start], new, *lines[span.stop :]])
    if read_verification(updated).get(line.label) != line:
        raise FormatError("the body leaves a code fence or a comment open, which hides the line")
    return updated


def _layout(body: str) -> tuple[list[str], range | None, dict[str, range]]:
    """The body's lines, the numbers of those in the section, and the numbers under each label."""
    if len(body) > _MAX_BODY:
        raise FormatError(f"the body is past the limit of {_MAX_BODY:,} characters")
    lines: list[str] = _LINE.findall(body)
    tokens = MarkdownIt().disable("inline").parse(body.removeprefix("\ufeff"))
    hidden: set[int] = set()
    headings = []
    for number, token in enumerate(tokens):
        start, stop = token.map or (0, 0)
        if token.type == "heading_open" and not token.markup.startswith("#"):
            hidden.add(stop - 1)  # A rule typed right under a line does not take the line away.
        elif token.type in _NOT_PROSE:
            hidden.update(range(start, stop))
            if token.tag in ("h1", "h2") and token.level == 0:
                headings.append((start, one_line(tokens[number + 1].content).casefold()))
        elif token.type == "inline" and "<!--" in token.content:
            for comment in re.finditer(r"(?s)<!--.{0,5000}?-->", token.content):
                first = start + token.content.count("\n", 0, comment.start())
                hidden.update(range(first + 1, first + comment[0].count("\n") + 1))
    starts = [start for start, title in headings if title.rstrip(":") == "verification"]
    if len(starts) > 1:
        raise FormatError("the body has two Verification sections: remove one")
    if not starts:
        return lines, None, {}
    stop = next((start for start, _ in headings if start > starts[0]), len(lines))
    section = range(starts[0] + 1, stop)
    return lines, section, _spans(lines, section, hidden)


def _spans(lines: list[str], section: range, hidden: set[int]) -> dict[str, range]:
    spans: dict[str, range] = {}
    label = None
    for number in section:
        if number in hidden:
            label = None
        elif found := _LABEL.match(lines[number]):
            if (label := _label(found[1])) in spans:
                raise FormatError(f"the Verification section has two {label} lines: remove one")
            spans[label] = range(number, number + 1)
        elif label and lines[number].strip():
            foreign = re.match(r"\s*([-*] )?\*\*", lines[number])
            if _BELONGS_ABOVE.match(lines[number]) or (spans[label].stop == number and not foreign):
                spans[label] = range(spans[label].start, number + 1)
            else:
                label = None
    return spans
