"""Finding SKILL CANDIDATE blocks in text, and telling them from quotations, in linear time."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from .._base.fences import FENCE_LINE, closes
from .._base.text import normalise
from .block import declines, is_empty, read_block
from .headings import extent_of
from .proposals import Proposal

_MARKER = re.compile(
    r"^(?P<indent>[ \t]*+)(?:(?:[-*+•]|\d{1,2}[.)])[ \t]++)?[*_]{0,3}(?P<heading>#{1,6}[ \t]*+)?"
    r"(?:[^\w\s`>\"'\x00-\x7f“‘«]{1,3}[ \t]?)?(?(heading)`?)[*_\[]{0,4}"
    r"skill[^\S\n]{0,3}[_-]?candidates?(?(heading)`?)"
    r"(?:[ \t]*+(?:#?\d{1,3}|\([^()\n]{0,30}\)))?[*_\]#:： \t\xa0]*+"
    r"(?:(?<=[:：* ])(?P<title>[^\n]{1,200}))?$",
    re.IGNORECASE | re.MULTILINE,
)
_USUAL_LEVEL = 3
_MAX_COMMENT = 6000
"""How far from a marker the two ends of an HTML comment are looked for."""
_MENTION = re.compile("candidate", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")  # From an agent that thought it had a terminal.
_NEXT_TEXT = re.compile(r"\s*+")
_PROSE_FENCES = ("", "markdown", "md", "text", "txt", "plaintext", "yaml", "yml")
_WRAPPED_REPLY = re.compile(r"(?is)\s*+`{3,}+(?:markdown|md)[ \t]*\n(?P<reply>.*)\n`{3,}+\s*+")
_FENCE_AFTER_KEY = re.compile(r"(?im)^([ *_-]{0,6}body[*_]{0,2}:[*_]{0,2}) *(?=```[^`\n]*+$)")
_RULE_AT_END = re.compile(r"(?:\A|\n\s*\n)(?:-{3,}|\*{3,}|_{3,})\Z")


class Split(NamedTuple):
    proposals: list[Proposal]
    rest: str
    """The text without the blocks; the very same text if it had none."""


_Opening: TypeAlias = tuple[int, int, int | tuple[int, int]]
"""The place of a marker, or of a fence whose first line is a marker.

The items are its start and the start of its content. The third is the heading level for a marker.
For a fence, it is the end of the content and the end of the closing line. This is a plain tuple
because the garbage collector stops tracking only plain tuples.
"""


def split_answer(original: str) -> Split:
    if not _MENTION.search(original):
        return Split([], original)
    text = _COLOUR.sub("", normalise(original).removeprefix("\ufeff"))
    whole = _WRAPPED_REPLY.fullmatch(text)
    if whole and not _MARKER.match(whole["reply"].lstrip("\n")) and _is_whole(text, whole):
        text = whole["reply"]
    text = _FENCE_AFTER_KEY.sub(r"\1\n", text)
    proposals, removed = _split(text, fenced_too=True)
    if not removed:
        return Split([], original)
    kept, position = [], 0
    for start, end in removed:
        kept.append(text[position:start])
        position = end
    rest = _without_final_rule("".join(kept) + text[position:])
    return Split(proposals, rest.replace("\n", "\r\n") if "\r\n" in original else rest)


def _is_whole(text: str, wrapped: re.Match[str]) -> bool:
    """Whether the fence that opens a reply is the one that its last line closes."""
    opener = FENCE_LINE.search(text)
    closer = opener and _closer(text, opener, nested=True)
    return closer is not None and closer.start() > wrapped.end("reply")


def _split(text: str, *, fenced_too: bool) -> tuple[list[Proposal], list[tuple[int, int]]]:
    """The proposals, and the spans that they and declined blocks take up."""
    found: list[list[Proposal]] = []
    removed = []
    end, only_blocks_follow = len(text), True
    # From the end, since a fenced block is a proposal only if nothing but proposals follows it.
    for start, content_start, extent in reversed(list(_openings(text, fenced_too))):
        if isinstance(extent, int):
            content = text[content_start:end]
            lesson, length = extent_of(content, extent)
            stop, content = content_start + length, _without_final_rule(content[:lesson])
            if (proposal := read_block(content)) is None and not declines(content):
                end, only_blocks_follow = start, False
                continue
            real = proposal and not is_empty(proposal.trigger) and not is_empty(proposal.body)
            if proposal and not real and not is_empty(proposal.body):
                # The answer goes on after an echo of the prompt, or a refusal.
                end, only_blocks_follow = start, False
                continue
            found.append([proposal] if proposal and real else [])
            removed.append((start, stop))
            only_blocks_follow = only_blocks_follow and stop == end
        else:
            inner_end, outer_end = extent
            if not only_blocks_follow or _NEXT_TEXT.match(text, outer_end, end).end() < end:  # type: ignore[union-attr]
                continue
            inner, spans = _split(text[content_start:inner_end], fenced_too=False)
            if not spans:
                continue
            found.append(inner)
            # The fence is removed with its blocks. Any other text in it stays in the answer.
            removed.append((inner_end, end))
            removed += [(content_start + a, content_start + b) for a, b in reversed(spans)]
            removed.append((start, content_start))
        end = start
    return [proposal for group in reversed(found) for proposal in group], removed[::-1]


def _openings(text: str, fenced_too: bool) -> Iterator[_Opening]:
    position = _after_reasoning(text)
    marker = _MARKER.search(text, position)
    fence = FENCE_LINE.search(text, position)
    while marker:
        if fence is None or marker.start() < fence.start():
            position = marker.end()
            if _is_marker(marker):
                fenced_too = False  # From here on, a fence is part of a body.
                # `SKILL CANDIDATE: none` and `SKILL CANDIDATE: trigger: ...` hold their content.
                title = marker["title"] or ""
                inline = title and (declines(title) or title.lower().startswith("trigger"))
                level = len((marker["heading"] or "").rstrip()) or _USUAL_LEVEL
                yield marker.start(), marker.start("title") if inline else position, level
        else:
            wraps = not text[fence.end() : min(marker.start(), fence.end() + 200)].strip()
            closer = _closer(text, fence, nested=wraps)
            if wraps and fenced_too and fence["info"].strip().lower() in _PROSE_FENCES:
                ends = closer.span() if closer else (len(text), len(text))
                yield fence.start(), fence.end(), ends
            if closer is None and wraps:
                return
            if closer is None:  # A fence that the model forgot to close quotes nothing.
                fence = None
                continue
            position = closer.end()
        if marker.start() < position:
            marker = _MARKER.search(text, position)
        if fence is not None and fence.start() < position:
            fence = FENCE_LINE.search(text, position)


def _is_marker(line: re.Match[str]) -> bool:
    if len(line["indent"].expandtabs(4)) >= 4:
        return False  # Indented code.
    if _is_in_comment(line.string, *line.span()):
        return False
    title = line["title"]
    return not title or title[0] in "-–—" or ":" in line.string[line.start() : line.start("title")]


def _is_in_comment(text: str, start: int, end: int) -> bool:
    far = max(0, start - _MAX_COMMENT)
    # Prose may mention `<!--`, so one that is far back counts only at the start of a line.
    opened = max(
        text.rfind("<!--", max(0, start - 200), start),
        text.rfind("\n<!--", far, start),
        0 if far == 0 and text.startswith("<!--") else -1,
    )
    is_open = opened >= 0 and text.find("-->", opened, start) < 0
    return is_open and text.find("-->", end, end + _MAX_COMMENT) >= 0


def _closer(text: str, opener: re.Match[str], *, nested: bool) -> re.Match[str] | None:
    """The line that closes a fence. Models nest fences of one length inside a fenced block."""
    inside = None
    for line in FENCE_LINE.finditer(text, opener.end()):
        if inside is not None:
            inside = None if closes(inside, line) else inside
        elif nested and (line["info"].strip() or _is_introduced(text, line)):
            inside = line if line["mark"].startswith(opener["mark"]) else None
        elif closes(opener, line):
            return line
    return None


def _is_introduced(text: str, fence: re.Match[str]) -> bool:
    return text[max(0, fence.start() - 10) : fence.start()].rstrip().endswith(":")


def _after_reasoning(text: str) -> int:
    """The position after an opening `<think>` section, in which local models write drafts."""
    if tag := re.match(r"\s*+<(think|thinking)>", text):
        end = text.find(f"</{tag[1]}>")
        return len(text) if end < 0 else end
    return 0


def _without_final_rule(text: str) -> str:
    """Remove a final horizontal rule, with which models separate a block from their answer."""
    text = text.rstrip()
    rule = _RULE_AT_END.search(text, max(0, len(text) - 100))
    return text[: rule.start()].rstrip() if rule else text
