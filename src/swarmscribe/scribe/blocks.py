"""Finding and reading the SKILL CANDIDATE blocks in an agent's text, in linear time."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from .._base.markdown import FENCE_LINE, closes, fences
from .._base.text import lazy, normalise, one_line, spelling, without_colour
from .proposals import (
    DECLINE,
    LABELS,
    Proposal,
    bare,
    indent,
    is_empty,
    is_item_of,
    joined,
    may_be_field,
    type_of,
)

_KEY = re.compile(
    r"[ \t]*+(?:[-*+•][ \t]++|\d{1,2}[.)][ \t]++|#{1,6}[ \t]++)?(?P<open>[*_`]{0,3})"
    r"(?P<key>[A-Za-z](?:[A-Za-z0-9 _-]{0,30}[A-Za-z0-9])?)(?P<early>[*_`]{0,3})[ \t]?[:：]"
)
_KEY_HEADING = re.compile(r"(?i)[ \t]*+(?:#{1,6}[ \t]++[*_]*+|[*_]++)(kind|trigger|body)[*_ \t]*+")
_BLOCK_SCALAR = re.compile(r"[|>][-+]?\d?")
_DECLINING = re.compile(rf"(?i)[*_(]*{DECLINE}(?!\w)[^\n]{{0,200}}|")
_HEADER_LINES = 40
_TAG_ITEM = re.compile(r"^[ \t]*+[-*+•][ \t]++")


def read_block(text: str) -> Proposal | None:
    """The proposal in the text that follows a marker, if it has the form of one."""
    lines = _unfenced(text).split("\n", _HEADER_LINES)
    values: dict[str, str] = {}
    last, body = "", ""
    stray: list[str] = []
    own: dict[str, list[str]] = {}  # For each of the kind's own fields, the lines after its first.
    depth, opens_text, early_tag = 0, False, _early_tag(lines[:_HEADER_LINES])
    for index, line in enumerate(lines):
        if not line.strip():
            if last in own and opens_text:
                own[last].append("")
            elif values.get(last) != "" or own.get(last):
                last = ""
            continue
        key, value = _key_and_value(line) if index < _HEADER_LINES else ("", line)
        ahead, wanted = lines[index:_HEADER_LINES], "body" if "trigger" in values else "trigger"
        tag = _tag(values.get("kind", early_tag))
        is_deeper = last in own and bool(ahead) and indent(line) > depth
        if key == "body" and not (is_deeper and opens_text):
            body = _body(value, "\n".join(lines[index + 1 :]))
            break
        is_new = key not in values and not (is_deeper and opens_text)
        goes_on = last in own and bool(ahead) and (is_deeper or is_item_of(values[last], line, key))
        if is_new and (
            key in ("kind", "trigger", "replaces")
            or type_of(key, tag) is not None
            or (not goes_on and may_be_field(key, tag) and _leads_to_key(ahead, wanted))
        ):
            opens_text, depth = bool(_BLOCK_SCALAR.fullmatch(value)), indent(line)
            last, values[key] = key, "" if opens_text else value
            if key not in ("kind", "trigger"):
                own[key] = []
        elif goes_on or (last in own and not key and _leads_to_key(ahead, wanted)):
            own[last].append(line)
        elif last == "tags" and not key and ahead and _goes_on(values[last], line):
            values[last] = f"{values[last]}, {_TAG_ITEM.sub('', line).strip()}".removeprefix(", ")
        elif last not in ("", "tags") and not (values[last] or own.get(last)) and ahead:
            values[last] = line.strip()
        elif _leads_to_key(ahead, wanted):
            if last == "trigger" and (not key or line[0] in " \t"):
                values[last] += " " + line.strip()
            elif key in LABELS:
                last = key if key == "tags" else ""
                values.setdefault(key, value)
            elif "trigger" in values or key:
                last = ""
                stray.append(line.strip())
        else:
            body = _body("", "\n".join(lines[index:]))
            break
    if "trigger" not in values:
        body, _, final = body.rpartition("\n")
        key, values["trigger"] = _key_and_value(final)
        if key != "trigger" or not body.strip():
            return None
    rest, _, final = body.rpartition("\n")
    key, value = _key_and_value(final)
    if key == "replaces" and key not in values and len(value.split()) == 1 and rest.strip():
        body, values[key] = rest, value  # Models often put the field last.
    body = "\n".join([*stray, body])
    trigger, kind = bare(values.pop("trigger")), _tag(values.pop("kind", ""))
    fields = tuple(
        (key, joined(bare(value), own.get(key, []), type_of(key, kind)))
        for key, value in values.items()
    )
    return Proposal(trigger, body.rstrip(), kind, fields)


def declines(text: str) -> bool:
    """Whether all that follows a marker is a line such as 'None.'."""
    return _DECLINING.fullmatch(text.strip()) is not None


def is_key_line(line: str) -> bool:
    """Whether a line starts one of a block's parts, as `## Trigger` does."""
    return _key_and_value(line)[0] in ("kind", "trigger", "body")


def _goes_on(tags: str, line: str) -> bool:
    """Whether `line` continues the list of tags that has been read so far."""
    return not tags or tags.count("[") > tags.count("]") or _TAG_ITEM.match(line) is not None


def _unfenced(text: str) -> str:
    """Remove a fence around the keys, since some models put only the marker outside it."""
    text = text.lstrip("\n")
    if FENCE_LINE.match(text) and (fence := next(fences(text), None)) and fence.start == 0:
        lines = text.rstrip().split("\n")
        if FENCE_LINE.match(lines[-1]):
            return "\n".join(lines[1:-1])
        inner = text[: fence.end].split("\n")[1 : -1 if fence.closed else None]
        return "\n".join(inner) + text[fence.end :]
    return text


def _key_and_value(line: str) -> tuple[str, str]:
    if heading := _KEY_HEADING.fullmatch(line):
        return heading[1].lower(), ""
    match = _KEY.match(line)
    if match is None:
        return "", line
    value = line[match.end() :].strip()
    if (mark := match["open"]) and not match["early"]:
        # The emphasis ends after the colon, or else at the end of the line.
        value = value[len(mark) :] if value.startswith(mark) else value.removesuffix(mark)
    return spelling(match["key"]), value.strip()


def _tag(value: str) -> str:
    tag = bare(value).strip(".`")
    return "skill" if is_empty(tag) else tag


def _early_tag(lines: list[str]) -> str:
    """The value of a `kind:` above the trigger, so that fields above that line are known too."""
    for key, value in map(_key_and_value, lines):
        if key in ("kind", "trigger", "body"):
            return value if key == "kind" else ""
    return ""


def _leads_to_key(lines: list[str], wanted: str) -> bool:
    """Whether the key `wanted` is in this paragraph or opens the next one.

    If it is, the first of `lines` still belongs to the block's header, and not to its body.
    """
    gap = False
    for line in lines:
        if _key_and_value(line)[0] == wanted:
            return True
        if FENCE_LINE.match(line) or (gap and line.strip()):
            return False
        gap = not line.strip()
    return False


def _body(first: str, rest: str) -> str:
    if first and not _BLOCK_SCALAR.fullmatch(first):
        body = f"{first}\n{rest}".rstrip()
        return bare(body) if body[0] == '"' and "\n" not in body else body
    return textwrap.dedent(rest).strip("\n").rstrip()


# Finding the heading at which an answer goes on after a SKILL CANDIDATE block.

_HEADING = re.compile(
    # One # before a lower-case word, or right above a command, is a comment that has no fence.
    r"^(?!#\s(?:[a-z]|.*\n(?:[a-z]|[A-Z_]+=|\$ |\.?/)))(?P<marks>#{1,6})[^\S\n]++\S.*$"
    r"|(?<=\n\n)[^\s>|`-].{0,80}(?<![.:])\n(?P<rule>={3,}+|-{3,}+)[ \t]*+$",
    re.MULTILINE,
)
# What the sections of a lesson are called, and those of an agent's report on its work.
_OF_A_LESSON = lazy(
    r"(?i)(?:\d+[.)] )?(?:steps?\b.*|when to (?:apply|use).*|how to (?:apply|fix|use)(?: it| this)?"
    r"|caveats?|gotchas?|pitfalls?|workaround|examples?|usage|procedure)\W*"
)
_OF_A_REPORT = lazy(
    r"(?i)(?:(?:final|task|work|test) )?(?:summary.*|report|results?|outcome|conclusion|status"
    r"|answer|changes.*|(?:changed|modified) files|files (?:changed|modified)|what (?:was )?changed"
    r"|next steps|test plan|(?:open )?questions.*|.*\b(?-i:I|[Mm]y|PR)\b.*)\W*"
)


class Extent(NamedTuple):
    """How far a block reaches after its marker, in characters."""

    lesson: int
    """The length of the text that becomes the lesson."""
    removed: int
    """The length of the text that is taken out of the answer. It is less than `lesson` if a
    section could belong to either, since that section then stays in both."""


def extent_of(text: str, marker_level: int) -> Extent:
    """How far a block goes. Only a heading of a higher level than its marker can end it.

    A heading such as "Steps" goes on with the lesson, and one such as "Summary" with the answer.
    The text under any other heading is kept in both, since a wrong guess would lose it.
    """
    first = _first_outer_heading(text, marker_level)
    proposal = read_block(text[:first]) if first < len(text) else None
    if proposal is None or is_empty(proposal.body):
        return Extent(first, first)
    lesson = removed = len(text)
    for heading in _headings(text):
        if heading.start() >= first and _level(heading) < marker_level:
            title = one_line(heading[0].partition("\n")[0], 200).lstrip("#*_ ")
            if _OF_A_LESSON.fullmatch(title):
                lesson = len(text)  # An earlier "Result", say, was a part of it too.
                continue
            removed = min(removed, heading.start())
            if _OF_A_REPORT.fullmatch(title):
                lesson = min(lesson, heading.start())
    # A block whose trigger stands last cannot go on.
    return Extent(lesson, removed) if read_block(text[:lesson]) else Extent(first, first)


def _first_outer_heading(text: str, marker_level: int) -> int:
    """The place of the first heading above the marker's level, or else the end of the text.

    If the body opens with such a heading, only a still higher one counts.
    """
    level = marker_level
    for heading in _headings(text):
        if (own := _level(heading)) < level and not is_key_line(heading[0]):
            before = text[: heading.start()]
            proposal = read_block(before)
            if proposal.body if proposal else before.strip() and declines(before):
                # The body's first heading may stand on the line of `body:`.
                opening = proposal and re.match(r"#{1,6}(?=\s)", proposal.body)
                if not opening or own < len(opening[0]):
                    return heading.start()
            level = own
    return len(text)


def _level(heading: re.Match[str]) -> int:
    return len(heading["marks"]) if heading["marks"] else 1 + (heading["rule"][0] == "-")


def _headings(text: str) -> Iterator[re.Match[str]]:
    """Find the headings that are outside fenced code."""
    if _HEADING.search(text):
        position = 0
        for fence in fences(text):
            yield from _HEADING.finditer(text, position, fence.start)
            position = fence.end
        yield from _HEADING.finditer(text, position)


# Finding SKILL CANDIDATE blocks in text, and telling them from quotations, in linear time.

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
    text = without_colour(normalise(original).removeprefix("\ufeff"))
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
