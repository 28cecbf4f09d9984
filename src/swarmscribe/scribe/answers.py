"""Separating an agent's answer from the proposals in it, in time linear in its length.

The sections go from the outside in: the shapes in which frameworks hand over an answer, the SKILL
CANDIDATE blocks in its text, where a block ends, and the keys and values of one block.
"""

import copy
import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from .._base.markdown import FENCE_LINE, closes, fences
from .._base.text import decode, lazy, normalise, one_line, spelling, without_colour
from ..candidates.fields import field_type, is_list, without_none
from ..candidates.model import all_kinds, find_kind, own_fields
from .proposals import DECLINE, Proposal, is_empty

_TEXT_BLOCKS = (None, "text", "output_text")
_MAX_JSON = 1_000_000


class Parted(NamedTuple):
    proposals: list[Proposal]
    rest: Any
    """The answer, in its own shape, without the blocks."""


class UnknownShapeError(TypeError):
    """An answer that is of no shape that can hold a proposal."""


def part(answer: object) -> Parted:
    """Separate an answer from its proposals. Raises `TypeError` if its shape is not known."""
    if answer is None:
        return Parted([], None)
    if isinstance(answer, str):
        if (structured := _from_json(answer)) is not None:
            return Parted(structured, answer)
        return _part_text(answer)
    if isinstance(answer, bytes):
        proposals, rest = part(text := decode(answer))
        return Parted(proposals, answer if rest is text else rest.encode())
    if (structured := _structured(answer)) is not None:
        return Parted(structured, answer)
    if isinstance(answer, list | tuple):
        return _part_content_blocks(answer)
    if text_of(answer) is not None:
        proposals, blocks = _part_content_blocks([answer])
        return Parted(proposals, blocks[0] if blocks else _with_text(answer, ""))
    raise UnknownShapeError(
        f"an answer is text, a list of content blocks, a proposal or None, not a "
        f"{type(answer).__name__}"
    )


def text_of(block: object) -> str | None:
    """A content block's text, or None for reasoning, a tool call or a tool's result."""
    if isinstance(block, str):
        return block
    text = _get(block, "text")
    return text if isinstance(text, str) and _get(block, "type") in _TEXT_BLOCKS else None


def _get(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def _structured(value: object) -> list[Proposal] | None:
    trigger, body, kind = _get(value, "trigger"), _get(value, "body"), _get(value, "kind")
    if trigger is None or body is None:
        return None
    if not (isinstance(trigger, str) and isinstance(body, str) and isinstance(kind, str | None)):
        raise TypeError("a proposal's trigger, body and kind must be strings")
    if is_empty(trigger) or is_empty(body):
        return []
    if isinstance(value, Mapping):
        fields = tuple(value.items())
    elif callable(dump := getattr(value, "model_dump", None)):  # A pydantic model.
        fields = tuple(dump(mode="json").items())
    else:
        fields = tuple(
            (name, _get(value, name))
            for name in (*_field_names(kind), "replaces")
            if _get(value, name) is not None
        )
    return [Proposal(trigger, body, kind or "skill", fields)]


def _field_names(tag: object) -> list[str]:
    kind = find_kind(tag) if tag and isinstance(tag, str) else None
    return [field.alias for field in own_fields(kind)] if kind else []


def _from_json(text: str) -> list[Proposal] | None:
    """A reply that is nothing but a proposal in JSON, as structured output arrives."""
    if len(text) > _MAX_JSON or not text.lstrip().startswith("{"):
        return None
    try:
        value = json.loads(text)
        # A model that is held to a schema may also fill in the fields of the other kinds.
        extra = value.keys() - {"kind", "trigger", "body", "replaces"}
        if extra and "trigger" in value:
            extra -= {name for kind in all_kinds() for name in _field_names(kind.kind)}
        return None if extra else _structured(value)
    except (ValueError, TypeError, RecursionError):
        return None


def _part_content_blocks(blocks: list[Any] | tuple[Any, ...]) -> Parted:
    texts = {i: text for i, block in enumerate(blocks) if (text := text_of(block)) is not None}
    whole = "\n".join(texts.values())
    proposals, rest = _part_text(whole)
    for index, block in enumerate(blocks):
        if index not in texts:
            proposals += _structured(block) or []
    if rest is whole:
        return Parted(proposals, blocks)
    # A proposal may span several content blocks. Those before it stay as they are, and the first
    # one that has changed takes all the text that is left.
    kept, position = [], 0
    for index, block in enumerate(blocks):
        if index not in texts:
            kept.append(block)
        elif position < len(rest):
            if rest.startswith(texts[index], position):
                kept.append(block)
                position += len(texts[index]) + 1
            else:
                kept.append(_with_text(block, rest[position:]))
                position = len(rest)
    return Parted(proposals, kept if isinstance(blocks, list) else tuple(kept))


def _with_text(block: object, text: str) -> object:
    if isinstance(block, str):
        return text
    if isinstance(block, Mapping):
        return {**block, "text": text}
    if hasattr(block, "_replace"):
        return block._replace(text=text)
    changed = copy.copy(block)
    object.__setattr__(changed, "text", text)  # Frameworks' blocks are often frozen.
    return changed


# Finding SKILL CANDIDATE blocks in text, and telling them from quotations.

_MARKER = lazy(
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
_MENTION = lazy("candidate", re.IGNORECASE)
_NEXT_TEXT = lazy(r"\s*+")
_PROSE_FENCES = ("", "markdown", "md", "text", "txt", "plaintext", "yaml", "yml")
_WRAPPED_REPLY = lazy(r"(?is)\s*+`{3,}+(?:markdown|md)[ \t]*\n(?P<reply>.*)\n`{3,}+\s*+")
_FENCE_AFTER_KEY = lazy(r"(?im)^([ *_-]{0,6}body[*_]{0,2}:[*_]{0,2}) *(?=```[^`\n]*+$)")
_RULE_AT_END = lazy(r"(?:\A|\n\s*\n)(?:-{3,}|\*{3,}|_{3,})\Z")


_Opening: TypeAlias = tuple[int, int, int | tuple[int, int]]
"""The place of a marker, or of a fence whose first line is a marker.

The items are its start and the start of its content. The third is the heading level for a marker.
For a fence, it is the end of the content and the end of the closing line. This is a plain tuple
because the garbage collector stops tracking only plain tuples.
"""


def _part_text(original: str) -> Parted:
    """The proposals in a text, and the rest. That is the very same text if it had no block."""
    if not _MENTION.search(original):
        return Parted([], original)
    text = without_colour(normalise(original).removeprefix("\ufeff"))
    whole = _WRAPPED_REPLY.fullmatch(text)
    if whole and not _MARKER.match(whole["reply"].lstrip("\n")) and _is_whole(text, whole):
        text = whole["reply"]
    text = _FENCE_AFTER_KEY.sub(r"\1\n", text)
    proposals, removed = _split(text, fenced_too=True)
    if not removed:
        return Parted([], original)
    kept, position = [], 0
    for start, end in removed:
        kept.append(text[position:start])
        position = end
    rest = _without_final_rule("".join(kept) + text[position:])
    return Parted(proposals, rest.replace("\n", "\r\n") if "\r\n" in original else rest)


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
            lesson, length = _extent_of(content, extent)
            stop, content = content_start + length, _without_final_rule(content[:lesson])
            if (proposal := _read_block(content)) is None and not _declines(content):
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
                inline = title and (_declines(title) or title.lower().startswith("trigger"))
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


# Finding the heading at which an answer goes on after a SKILL CANDIDATE block.

_HEADING = lazy(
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


class _Extent(NamedTuple):
    """How far a block reaches after its marker, in characters."""

    lesson: int
    """The length of the text that becomes the lesson."""
    removed: int
    """The length of the text that is taken out of the answer. It is less than `lesson` if a
    section could belong to either, since that section then stays in both."""


def _extent_of(text: str, marker_level: int) -> _Extent:
    """How far a block goes. Only a heading of a higher level than its marker can end it.

    A heading such as "Steps" goes on with the lesson, and one such as "Summary" with the answer.
    The text under any other heading is kept in both, since a wrong guess would lose it.
    """
    first = _first_outer_heading(text, marker_level)
    proposal = _read_block(text[:first]) if first < len(text) else None
    if proposal is None or is_empty(proposal.body):
        return _Extent(first, first)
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
    return _Extent(lesson, removed) if _read_block(text[:lesson]) else _Extent(first, first)


def _first_outer_heading(text: str, marker_level: int) -> int:
    """The place of the first heading above the marker's level, or else the end of the text.

    If the body opens with such a heading, only a still higher one counts.
    """
    level = marker_level
    for heading in _headings(text):
        if (own := _level(heading)) < level and not _is_key_line(heading[0]):
            before = text[: heading.start()]
            proposal = _read_block(before)
            if proposal.body if proposal else before.strip() and _declines(before):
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


# Reading the keys and values of one block.

_KEY = lazy(
    r"[ \t]*+(?:[-*+•][ \t]++|\d{1,2}[.)][ \t]++|#{1,6}[ \t]++)?(?P<open>[*_`]{0,3})"
    r"(?P<key>[A-Za-z](?:[A-Za-z0-9 _-]{0,30}[A-Za-z0-9])?)(?P<early>[*_`]{0,3})[ \t]?[:：]"
)
_KEY_HEADING = lazy(r"(?i)[ \t]*+(?:#{1,6}[ \t]++[*_]*+|[*_]++)(kind|trigger|body)[*_ \t]*+")
_BLOCK_SCALAR = lazy(r"[|>][-+]?\d?")
_DECLINING = lazy(rf"(?i)[*_(]*{DECLINE}(?!\w)[^\n]{{0,200}}|")
_HEADER_LINES = 40
_TAG_ITEM = lazy(r"^[ \t]*+[-*+•][ \t]++")
# Labels that models add, which are no part of the body.
_LABELS = ("name", "title", "id", "tags", "category", "type", "language", "tested-with")
_LIST_ITEM = re.compile(r"[ \t]*+(?:[-*+•]|\d{1,2}[.)])[ \t]++")


def _read_block(text: str) -> Proposal | None:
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
        is_deeper = last in own and bool(ahead) and _indent(line) > depth
        if key == "body" and not (is_deeper and opens_text):
            body = _body(value, "\n".join(lines[index + 1 :]))
            break
        is_new = key not in values and not (is_deeper and opens_text)
        goes_on = (
            last in own and bool(ahead) and (is_deeper or _is_item_of(values[last], line, key))
        )
        if is_new and (
            key in ("kind", "trigger", "replaces")
            or _type_of(key, tag) is not None
            or (not goes_on and _may_be_field(key, tag) and _leads_to_key(ahead, wanted))
        ):
            opens_text, depth = bool(_BLOCK_SCALAR.fullmatch(value)), _indent(line)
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
            elif key in _LABELS:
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
    trigger, kind = _bare(values.pop("trigger")), _tag(values.pop("kind", ""))
    fields = tuple(
        (key, _joined(_bare(value), own.get(key, []), _type_of(key, kind)))
        for key, value in values.items()
    )
    return Proposal(trigger, body.rstrip(), kind, fields)


def _declines(text: str) -> bool:
    """Whether all that follows a marker is a line such as 'None.'."""
    return _DECLINING.fullmatch(text.strip()) is not None


def _is_key_line(line: str) -> bool:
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
    tag = _bare(value).strip(".`")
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
        return _bare(body) if body[0] == '"' and "\n" not in body else body
    return textwrap.dedent(rest).strip("\n").rstrip()


def _type_of(key: str, tag: str) -> Any:
    """The type of the field `key` of the kind `tag`, or None if it has no such field."""
    if (kind := find_kind(tag) if key else None) is None:
        return None
    names = (field.name for field in own_fields(kind) if spelling(field.alias) == key)
    return next((field_type(kind, name) for name in names), None)


def _may_be_field(key: str, tag: str) -> bool:
    """Whether `key` could be a field of a kind that this process has no class for."""
    return key not in ("", "tags") and find_kind(tag) is None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_item_of(first_line: str, line: str, key: str) -> bool:
    return not first_line and key not in _LABELS and _LIST_ITEM.match(line) is not None


def _joined(first: str, more: list[str], annotation: Any) -> str:
    """A field's value from all of its lines. A list with one item a line is given as JSON."""
    filled = [line for line in more if line.strip()]
    may_be_list = annotation is None or is_list(without_none(annotation))
    if filled and not first and may_be_list and all(map(_LIST_ITEM.match, filled)):
        items = [_bare(_LIST_ITEM.sub("", line, count=1).strip()) for line in filled]
        return json.dumps(items, ensure_ascii=False)
    if first:
        return " ".join([first, *(line.strip() for line in filled)])
    return textwrap.dedent("\n".join(more)).strip()


def _bare(value: str) -> str:
    """A value without the quotes or emphasis around the whole of it."""
    for mark in ('"', "'", "**", "*"):
        inner = value[len(mark) : -len(mark)]
        if value.startswith(mark) and value.endswith(mark) and inner and mark not in inner:
            return inner.strip()
    return value
