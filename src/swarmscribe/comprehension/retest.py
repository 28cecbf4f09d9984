"""Recall: asking about a change again, weeks later. It never starts by itself.

The questions come from an evaluation's record, or else from the file of a completed plan.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from .._base.disk import StrPath, read_text, work_tree
from .._base.failures import ConflictError, NotFoundError
from .._base.git import GitError, commit_id, git_bytes
from .._base.markdown import title
from .._base.redaction import redact
from .._base.reporting import log
from .._base.text import one_line, shorten, visible
from . import changes, files
from .changes import FileChange
from .config import FILE, Config, load_config
from .files import RecallWriter, Record, plan_id
from .rubric import Dimension, Level, Outcome, Question
from .session import Coaches, Session, SessionSetup
from .slicer import Slice, cut

_PLANS = "plan/complete"
_MAX_COMMITS = 100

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
_LABEL = re.compile(r"(\*\*|__)(.{1,80}?)\1\s*[:—–-]?(.*)|([^:]{1,80})(?::|$)(.*)")
_BELOW_HEADINGS = 7
"""The depth of a label such as `**Scope:**`. One in a list is deeper still."""
_FRONT_MATTER = re.compile(r"(?s)\A\s*---[ \t]*\n\w+:.*?\n---[ \t]*\n")
_CHECKBOX = re.compile(r"^\[.\]\s*")


def begin_recall(
    repo: StrPath,
    choice: str,
    *,
    commits: str | None = None,
    coach: Coaches = None,
    config: Config | None = None,
) -> Session:
    """Start a recall, which checks whether the developer still understands an earlier change.

    It repeats the recorded questions. If there are none, it makes questions from the plan's file.
    The code is read only after the answers are given.

    Args:
        repo: A folder of the repository.
        choice: What to ask about. It is an evaluation's id, a number from the list that
            `swarmscribe comprehend recall --list` prints, or the id of a plan that is on that list
            once. Write `#4` or `plan=4` where both could be meant.
        commits: The change, as `BASE..HEAD`. With None, it is the commits whose messages name the
            plan.
        coach: One coach, or a mapping from the names of model tiers to coaches. With None, your
            code is the coach, and calls `Session.score`.
        config: The configuration. With None, it is read by `load_config`.

    Returns:
        The session, which waits for answers.

    Raises:
        NotFoundError: `choice` matches nothing, or the plan has neither questions nor a file.
        ConflictError: `choice` matches several items, or the configuration turns recall off.
        FormatError: The chosen record or the plan's file cannot be read.
        ValueError: `commits` is not a range.
        GitError: An end of the range is not a commit.
    """
    top = work_tree(Path(repo).absolute())
    settings = config or load_config(top)
    if not settings.recall.enabled:
        raise ConflictError(f"recall.enabled is false in {FILE}")
    ends = None if commits is None else _ends(top, commits)
    plan, record = _select(top, choice.strip())
    paths = _completed_plans(top)
    path = paths.get(plan) or next((p for p in paths.values() if p.stem == plan), None)
    text = read_text(path) if path else ""
    stored = list(map(Question, record.questions, cycle(Dimension))) if record else []
    if not stored and path is None:
        raise NotFoundError(f"plan {plan} has no stored questions, and no file in {_PLANS}")

    def load() -> Slice:
        notices: list[str] = []
        found = changes.read(top, *ends, notices) if ends else _changes_for(top, plan, notices)
        if found:
            return cut(found, settings.context, notices)
        lines = [line for part in plan_parts(text).values() for line in part]
        known = "\n".join(redact("\n".join(lines)).split("\n")[: settings.context.maxDiffLines])
        if not known:
            raise NotFoundError(
                f"no commit names plan {plan}, so nothing can be checked: give a range"
            )
        notice = f"no commit names plan {plan}, so only the plan can be checked: give a range"
        return Slice(text=known, warnings=(notice,), _code={"the plan": known})

    questions = stored or _questions_from_plan(plan, text, settings.deep.questions)
    level = Level.DEEP if len(questions) > settings.light.questions else Level.LIGHT
    writer = RecallWriter(top, plan, record, settings.research.enabled)
    return Session(SessionSetup(settings, level, "", coach, load, writer.save), questions)


def recorded_outcome(repo: StrPath, plan: str) -> Outcome | None:
    """Look up the outcome of a plan's latest evaluation.

    It reads the records in the work tree, and passes over any that cannot be read. It does not read
    the log, so a later recall does not change the outcome.

    Args:
        repo: A folder of the repository.
        plan: The plan's id, as it was given to `begin`.

    Returns:
        The outcome, or None if the plan has no record.
    """
    found = [r for r in files.records(work_tree(Path(repo).absolute()), []) if r.plan == plan]
    return found[-1].outcome if found else None


class Recallable(NamedTuple):
    """An evaluation, or a completed plan that has none."""

    plan: str
    record: Record | None


def listing(top: Path, problems: list[str]) -> list[Recallable]:
    """What can be recalled, by plan. Records that cannot be read are noted in `problems`."""
    evaluated = [Recallable(record.plan, record) for record in files.records(top, problems)]
    known = {item.plan for item in evaluated}
    others = [
        Recallable(id, None)
        for id, path in _completed_plans(top).items()
        if known.isdisjoint((id, path.stem))
    ]
    return sorted(evaluated + others, key=lambda item: item.plan)


def _select(top: Path, choice: str) -> Recallable:
    if record := files.record_named(top, choice):
        return Recallable(record.plan, record)
    problems: list[str] = []
    listed = listing(top, problems)
    for problem in problems:
        log.warning("%s", problem)
    number = re.fullmatch(r"#?([1-9]\d{0,8})", choice)
    numbered = listed[int(number[1]) - 1 : int(number[1])] if number else []
    named = [
        item
        for item in listed
        if item.plan == choice.removeprefix("plan=")
        or (item.record and item.record.evaluation_id == choice)
    ]
    if numbered and named and numbered != named:
        raise ConflictError(
            f"{choice} is both a number and a plan: say '#{choice}' or plan={choice}"
        )
    if len(found := numbered or named) > 1:
        raise ConflictError(f"{choice} has {len(found)} evaluations: choose by number or by id")
    if not found:
        raise NotFoundError(f"{choice!r:.80} is no number, evaluation or plan on the list")
    return found[0]


def _completed_plans(top: Path) -> dict[str, Path]:
    """The files of completed plans, by id.

    A plan's id is the number that starts its file's name, as in `0004-refunds.md`, or else the name
    without its suffix.
    """
    found: dict[str, Path] = {}
    for path in sorted((top / _PLANS).glob("[!.]*.md")):
        number = re.match(r"\d+(?=[-_ ]\D)", path.stem)
        with suppress(ValueError):
            if path.stem.lower() != "readme":
                found[plan_id(number[0] if number and number[0] not in found else path.stem)] = path
    return found


def _ends(top: Path, commits: str) -> tuple[str, str]:
    base, dots, head = commits.replace("...", "..").partition("..")
    if not (base and dots):
        raise ValueError(f"{commits!r:.80} is not a range, such as main~3..main")
    return commit_id(top, base), commit_id(top, head or "HEAD")


def _changes_for(top: Path, plan: str, notices: list[str]) -> list[FileChange]:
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
    for sha in reversed(found[:_MAX_COMMITS]):
        try:
            parent = commit_id(top, f"{sha}^")
        except GitError:
            parent = changes.empty_tree(top)
        files += changes.read(top, parent, sha, notices)
    return files


# Making questions from a plan's file.


def _questions_from_plan(plan: str, text: str, count: int) -> list[Question]:
    """Questions for a plan that has no stored ones."""
    found = plan_parts(text)
    goal = shorten(next(iter(found["goal"]), title(_markdown(text)) or f"plan {plan}"), 200)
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


def plan_parts(text: str) -> dict[str, list[str]]:
    """The items of a plan's goal, scope and criteria, without code or what is out of scope."""
    found: dict[str, list[str]] = {part: [] for part in _PARTS}
    opened: list[tuple[int, str | None]] = []
    above: list[str] | None = None
    for depth, name, item, starts in _blocks(_markdown(text)):
        if depth:
            opened = [outer for outer in opened if outer[0] < depth]
            if (part := _part_named(name)) or _LEFT_OUT.fullmatch(name):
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


class _Block(NamedTuple):
    """A heading, a label with the text after it, or a line of text."""

    depth: int
    name: str
    text: str
    starts: bool
    """False for a line that may continue the one above it."""


def _markdown(plan: str) -> str:
    """A plan without front matter or `>` marks, and with `##Goal` and `•` as markdown."""
    text = _FRONT_MATTER.sub("", visible(plan)).expandtabs(4)
    text = re.sub(r"(?m)^ {0,3}(?:> ?)++", "", text)
    text = re.sub(r"(?m)^( {0,3}#{1,6})(?=[^#\d\s])", r"\1 ", text)
    return re.sub(r"(?m)^( *)•", r"\1-", text)


def _blocks(markdown: str) -> Iterator[_Block]:
    """The headings and the lines of text, without code, comments or the heads of tables."""
    # Without its rule for indented code, the parser reads indented text as text.
    parser = MarkdownIt("zero", {"html": True, "maxNesting": 100}).disable("inline")
    parser.enable(["heading", "lheading", "list", "table", "fence", "hr", "html_block"])
    parser.block.ruler.at("html_block", _comment, {"alt": ["paragraph"]})
    tokens, source = parser.parse(markdown), markdown.split("\n")
    for place, (before, token) in enumerate(pairwise(tokens)):
        written = source[before.map[0]] if before.map else ""
        if before.type == "tr_open" and token.type == "td_open":
            yield _Block(0, "", one_line(written.replace("|", " ")), True)
        elif before.type in ("heading_open", "paragraph_open"):
            lines = list(map(one_line, token.content.split("\n")))
            # Only the last line above an underline is meant as the heading.
            heading = lines.pop() if before.type == "heading_open" else None
            for number, line in enumerate(lines):
                if number == 0 and tokens[place - 1].type == "list_item_open":
                    yield _line(_CHECKBOX.sub("", line), len(written) - len(written.lstrip()))
                else:
                    block = _line(line, None)
                    yield block._replace(starts=block.starts or number == 0)
            if heading is not None:
                name, _, rest = heading.partition(":")
                yield _Block(int(before.tag[1]), _name(name), rest.strip("* "), True)


def _comment(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The parser's rule for HTML, kept to comments so that no tag hides the headings under it."""
    start = state.bMarks[line] + state.tShift[line]
    return state.src.startswith("<!--", start) and html_block(state, line, end, silent)


def _line(text: str, indent: int | None) -> _Block:
    """Parse a line that is not a heading. `indent` is that of its bullet, if it has one."""
    depth = _BELOW_HEADINGS if indent is None else _BELOW_HEADINGS + 2 + indent
    if label := _LABEL.fullmatch(text):
        name, rest = _name(label[2] or label[4]), (label[3] or label[5] or "").strip()
        if _KEPT_IN.fullmatch(name) or _LEFT_OUT.fullmatch(name):
            # It is one step deeper than `**Scope:**`, so that it stays inside that part.
            return _Block(depth + (indent is None), name, rest, True)
        if _part_named(name) and (label[1] or indent is None):
            return _Block(depth, name, rest, True)
        if label[1] and indent is None:
            return _Block(depth, name, text * bool(rest), True)
    return _Block(0 if indent is None else depth, "", text, indent is not None)


def _part_named(name: str) -> str | None:
    return next((part for part, words in _PARTS.items() if re.fullmatch(words, name, re.I)), None)


def _name(label: str) -> str:
    """A heading or a label without its number, its ornaments or a remark in brackets."""
    return re.sub(r"^[\W\d_]+|[\W_]+$", "", label[:200].partition("(")[0])
