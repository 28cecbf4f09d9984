"""Completed plans: their files, the questions that they suggest, and their commits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._base.git import GitError, commit_id, git_bytes
from .._base.markdown import fences, title
from .._base.text import one_line, shorten, visible
from . import changes
from .changes import FileChange
from .formats import plan_id
from .rubric import Dimension, Question

FOLDER = "plan/complete"
MAX_COMMITS = 100

_PARTS = {
    "goal": r"goals?|objectives?|obiettiv[oi]|summary|purpose|aims?",
    "scope": r"(in[ -])?scope|ambito",
    "criteria": r"((acceptance|success|exit|completion|done) )?criteri(a|on)"
    r"|acceptance( tests)?|definition of done|done when|criteri di (accettazione|successo)",
}
_LEFT_OUT = re.compile(
    r"(?i)out([ -]of[ -]scope)?|not in(cluded| scope)|non[ -]?goals?|exclu(ded|des|sions)"
    r"|must[ -]not[ -]touch|fuori( ambito)?|esclus[oi]"
)
_KEPT_IN = re.compile(r"(?i)in([ -]scope)?|include[ds]|inclus[oi]")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+(?:\[.\]\s*)?")
_LABEL = re.compile(r"(\*\*|__)(.{1,80}?)\1\s*[:—–-]?(.*)|([^:]{1,80})(?::|$)(.*)")
_BELOW_HEADINGS = 7
"""The depth of a label such as `**Scope:**`. One in a list is deeper still."""


class _Block(NamedTuple):
    """A heading, a label with the text after it, or a line of text."""

    depth: int
    name: str
    text: str
    starts: bool
    """False for a line that may continue the one above it."""


def completed(top: Path) -> dict[str, Path]:
    """The files of completed plans, by id.

    A plan's id is the number that starts its file's name, as in `0004-refunds.md`, or else the name
    without its suffix.
    """
    found: dict[str, Path] = {}
    for path in sorted((top / FOLDER).glob("[!.]*.md")):
        number = re.match(r"\d+(?=[-_ ]\D)", path.stem)
        with suppress(ValueError):
            if path.stem.lower() != "readme":
                found[plan_id(number[0] if number and number[0] not in found else path.stem)] = path
    return found


def parts(text: str) -> dict[str, list[str]]:
    """The items of a plan's goal, scope and criteria, without code or what is out of scope."""
    found: dict[str, list[str]] = {part: [] for part in _PARTS}
    opened: list[tuple[int, str | None]] = []
    above: list[str] | None = None
    for depth, name, item, starts in _blocks(_prose(text)):
        if depth:
            opened = [outer for outer in opened if outer[0] < depth]
            part = next((p for p, words in _PARTS.items() if re.fullmatch(words, name, re.I)), None)
            if part or _LEFT_OUT.fullmatch(name):
                opened.append((depth, part))
        items = found[part] if opened and (part := opened[-1][1]) else None
        if items is not None and item:
            if items is above and not starts:
                items[-1] += f" {item}"
            else:
                items.append(item)
        above = items if item else None
    for part in ("scope", "criteria"):  # A line that ends in a colon only introduces a list.
        found[part] = [item for item in found[part] if not item.endswith(":")] or found[part]
    return found


def _prose(text: str) -> str:
    """A plan without its front matter, code and comments."""
    text = re.sub(r"(?s)\A\s*---[ \t]*\n\w+:.*?\n---[ \t]*\n", "", visible(text))
    for fence in reversed(list(fences(text))):
        text = text[: fence.start] + text[fence.end :]
    return re.sub(r"(?ms)^[ \t]*<!--.*?(-->|\Z)", "", text)


def _blocks(prose: str) -> Iterator[_Block]:
    lines = prose.expandtabs(4).split("\n")
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        bullet, marks = _BULLET.match(line), re.match(r" {0,3}(#{1,6})(?!#|\d)", line)
        text = one_line(line[bullet.end() :] if bullet else line)
        if re.fullmatch(r"[-=*_|: ]*", text) or re.fullmatch(r"\s*\|[-|: ]+", below):
            yield _Block(0, "", "", True)  # A blank line, a rule, or the head of a table.
        elif text.startswith("|"):
            yield _Block(0, "", one_line(text.replace("|", " ")), True)
        elif marks or (not bullet and re.fullmatch(r" {0,3}(={2,}|-{2,})\s*", below)):
            depth = len(marks[1]) if marks else 1 if "=" in below else 2
            name, _, rest = text.strip("# ").partition(":")
            yield _Block(depth, _name(name), rest.strip("* "), True)
        else:
            yield _line(text, len(line) - len(line.lstrip()) if bullet else None)


def _line(text: str, indent: int | None) -> _Block:
    """Parse a line that is not a heading. `indent` is that of its bullet, if it has one."""
    depth = _BELOW_HEADINGS if indent is None else _BELOW_HEADINGS + 2 + indent
    if label := _LABEL.fullmatch(text):
        name, rest = _name(label[2] or label[4]), (label[3] or label[5] or "").strip()
        names_part = any(re.fullmatch(words, name, re.I) for words in _PARTS.values())
        if _KEPT_IN.fullmatch(name) or _LEFT_OUT.fullmatch(name):
            # It is one step deeper than `**Scope:**`, so that it stays inside that part.
            return _Block(depth + (indent is None), name, rest, True)
        if names_part and (label[1] or indent is None):
            return _Block(depth, name, rest, True)
        if label[1] and indent is None:
            return _Block(depth, name, text * bool(rest), True)
    return _Block(0 if indent is None else depth, "", text, indent is not None)


def _name(label: str) -> str:
    """A heading or a label without its number, its ornaments or a remark in brackets."""
    return re.sub(r"^[\W\d_]+|[\W_]+$", "", label[:200].partition("(")[0])


def questions(plan: str, text: str, count: int) -> list[Question]:
    found = parts(text)
    goal = shorten(next(iter(found["goal"]), title(_prose(text)) or f"plan {plan}"), 200)
    scope = shorten("; ".join(found["scope"]), 200) or goal
    criteria = [shorten(item, 200) for item in found["criteria"]] or [goal]
    asked = [
        Question(f"Step by step, how does the code achieve this: “{goal}”?", Dimension.FLOW),
        Question(f"Why was this approach chosen for “{goal}”?", Dimension.RATIONALE),
        Question(
            f"What input would put “{criteria[0]}” to the test, and what happens?",
            Dimension.PREDICTION,
        ),
        Question(
            f"Where in the code would you look for a fault in “{scope}”?", Dimension.LOCALIZATION
        ),
        *(Question(f"What makes “{item}” hold?", Dimension.PREDICTION) for item in criteria[1:]),
    ]
    return asked[:count]


def change_of(top: Path, plan: str, notices: list[str]) -> list[FileChange]:
    """The changes of the commits whose messages name the plan, without the commits between them."""
    name = re.escape(plan)
    # An id such as 153 needs the word "plan" before it. 0004 and fix-refunds are clear without it.
    bare = "" if re.fullmatch(r"[1-9]\d*|[a-z]+", plan) else rf"|(?<![\w.]){name}"
    naming = re.compile(rf"(?i)(\bplan\W{{0,3}}(id\W{{1,3}}|complete/)?{name}{bare})(?!\w|\.\d)")
    found = []
    with suppress(GitError):  # With no commits yet, there are none that name it.
        options = "--no-merges", "-z", "--format=%H %B", "--no-show-signature", "-F", "-i"
        log = git_bytes(top, "log", *options, f"--grep={plan}", "HEAD", "--")
        entries = [entry.partition(" ") for entry in log.decode(errors="replace").split("\0")]
        found = [sha for sha, _, message in entries if naming.search(message)]
    files = []
    for sha in reversed(found[:MAX_COMMITS]):
        try:
            parent = commit_id(top, f"{sha}^")
        except GitError:
            parent = changes.empty_tree(top)
        files += changes.read(top, parent, sha, notices)
    return files
