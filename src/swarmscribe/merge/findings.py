"""A review's findings, and where each can be shown. Pure functions."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence

import attrs

from .._base.diffs import FileDiff
from .._base.markdown import code
from .._base.text import visible

Shown = Mapping[str, Sequence[range]]
"""For each path, the line numbers at the head (from 1) that each hunk of the diff shows."""

_CONTEXT = 3
"""The unchanged lines that GitHub shows on each side of a change."""
_LINE_NUMBER = attrs.validators.and_(attrs.validators.instance_of(int), attrs.validators.ge(1))


@attrs.frozen(kw_only=True)
class Finding:
    """A reviewer's comment on one line, or on a range of lines, of a pull request.

    It becomes an inline comment if the diff shows those lines. Otherwise it is quoted in the
    review's body.

    Attributes:
        path: The file's path from the top of the repository.
        line: The line's number at the head commit, counted from 1. For a range, it is the last
            line.
        body: The text of the comment.
        correctness: Whether the comment reports a defect. One such finding makes the review a
            request for changes, wherever it is shown.
        start_line: The first line of a range, or None for a single line.

    Raises:
        ValueError: The path or the body is blank, a line number is under 1, or `start_line` is
            after `line`.
        TypeError: A field has the wrong type.
    """

    path: str = attrs.field(validator=attrs.validators.matches_re(r"\S.*"))
    line: int = attrs.field(validator=_LINE_NUMBER)
    body: str = attrs.field(validator=attrs.validators.matches_re(r"(?s)\s*\S.*"))
    correctness: bool = attrs.field(default=True, validator=attrs.validators.instance_of(bool))
    start_line: int | None = attrs.field(
        default=None, validator=attrs.validators.optional(_LINE_NUMBER)
    )

    def __attrs_post_init__(self) -> None:
        if self._first > self.line:
            raise ValueError(f"start_line {self.start_line} is after line {self.line}")

    @property
    def _first(self) -> int:
        return self.start_line or self.line

    @property
    def _place(self) -> str:
        lines = f"{self._first}-{self.line}" if self._first < self.line else self.line
        return code(f"{self.path}:{lines}")


def shown_lines(diffs: Iterable[FileDiff]) -> Shown:
    """The lines of each file that GitHub's diff shows, as one range for each hunk.

    A deleted, binary or merely renamed file shows none. Hunks whose context lines touch are joined.
    """
    shown: dict[str, list[range]] = {}
    for _, new, hunks in diffs:
        spans, length = shown.setdefault(new.path, []), len(new.lines())
        for hunk in hunks or ():
            start = max(hunk.added.start - _CONTEXT, 0) + 1
            if spans and start <= spans[-1].stop:
                start = spans.pop().start
            spans.append(range(start, min(hunk.added.stop + _CONTEXT, length) + 1))
    return shown


def as_thread(finding: Finding, shown: Shown) -> dict[str, object] | None:
    """The finding as GitHub takes an inline comment, or None if no one hunk shows its lines."""
    path, first = posixpath.normpath(finding.path), finding._first
    if not any(first in span and finding.line in span for span in shown.get(path, ())):
        return None
    thread: dict[str, object] = {"path": path, "line": finding.line, "body": finding.body}
    if first < finding.line:
        thread |= {"startLine": first, "startSide": "RIGHT", "side": "RIGHT"}
    return thread


def as_text(findings: Iterable[Finding], shown: Shown) -> str:
    """The findings that cannot be inline, as markdown for the review's body.

    Each is in a code fence, so that markup in one cannot hide the next.
    """
    parts = []
    for finding in findings:
        if as_thread(finding, shown) is None:
            text = visible(finding.body).strip("\n")
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
            parts.append(f"At {finding._place}:\n\n{fence}text\n{text}\n{fence}")
    return "\n\n".join(["### Findings that cannot be shown in the diff", *parts]) if parts else ""
