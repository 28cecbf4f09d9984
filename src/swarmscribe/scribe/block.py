"""Reading the lines under one SKILL CANDIDATE marker."""

import re
import textwrap

from .._base.fences import FENCE_LINE, fences
from .._base.redaction import redact
from .._base.text import normalise, one_line, spelling
from .block_fields import LABELS, bare, indent, is_item_of, joined, may_be_field, type_of
from .proposals import Proposal

_KEY = re.compile(
    r"[ \t]*+(?:[-*+•][ \t]++|\d{1,2}[.)][ \t]++|#{1,6}[ \t]++)?(?P<open>[*_`]{0,3})"
    r"(?P<key>[A-Za-z](?:[A-Za-z0-9 _-]{0,30}[A-Za-z0-9])?)(?P<early>[*_`]{0,3})[ \t]?[:：]"
)
_KEY_HEADING = re.compile(r"(?i)[ \t]*+(?:#{1,6}[ \t]++[*_]*+|[*_]++)(kind|trigger|body)[*_ \t]*+")
_BLOCK_SCALAR = re.compile(r"[|>][-+]?\d?")
_DECLINE = r"(?:none|n/?a|nothing|null|no(?:t applicable)?|-+|\.\.\.|…)"
_EMPTY_VALUE = re.compile(
    rf"(?i)<(?:[^<>]* [^<>=]*|markdown|text|trigger|body|kind|\.\.\.)>"
    rf"|\[(?:one sentence|markdown)[^\]]*\]"
    rf"|[*_(]*{_DECLINE}[.*_)]*|(?:none|n/a) ?[-–—(.][^\n]{{0,200}}|"
)
_DECLINING = re.compile(rf"(?i)[*_(]*{_DECLINE}(?!\w)[^\n]{{0,200}}|")
_HEADER_LINES = 40
_TAG_ITEM = re.compile(r"^[ \t]*+[-*+•][ \t]++")
_MAX_TAGS = 20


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


def read_tags(value: object) -> tuple[str, ...]:
    """Redacted tags from a list, or from text such as `a, b`, `["a", "b"]` or `#a #b`."""
    items = re.split(r"[,;，、]|\s(?=#)|(?<=`)\s+(?=`)", value) if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return ()
    texts = (
        normalise(item).strip(" \t[]\"'`*").lstrip("#") for item in items if isinstance(item, str)
    )
    return tuple(one_line(redact(tag), 1000) for tag in texts if not is_empty(tag))[:_MAX_TAGS]


def is_empty(value: str) -> bool:
    """Whether a value is blank, a placeholder from the prompt, or a word that declines."""
    return _EMPTY_VALUE.fullmatch(value.strip()) is not None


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
