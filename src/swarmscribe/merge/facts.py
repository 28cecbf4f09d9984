"""The rules on each line of the Verification section. Pure functions."""

import re
from collections.abc import Iterator, Mapping, Sequence

from .._base.diffs import is_instruction
from .._base.failures import FormatError
from .._base.text import shorten
from .proofs import NO_SURFACE, SHA, VERIFIED, Proof, detail
from .section import CHAIN, FAST_FOLLOW, IMPLEMENTER, PRODUCTION, TESTER, THERMO, THREADS, Line
from .settings import Settings
from .snapshot import Snapshot, shas_in
from .status import Actor, Rule, Unmet
from .threads import ACCEPTED, Thread

Lines = Mapping[str, Line]

_RECHECK = re.compile(
    rf"(?:rebase|forward-merge) re-check `?({SHA})`? (?:→|->) `?({SHA})`?: "
    "fingerprint unchanged, bare gates only"
)
_THERMO = re.compile(
    rf"[^;]{{1,200}}? once at `?{SHA}`?: (?:\d+ )?applied\b[^;]*; "
    rf"(?P<passes>.{{1,200}}?) at the (?:final|reviewed) head `?(?P<head>{SHA})`?: (?P<verdict>.+)"
)
_BAD_NEWS = re.compile(
    r"(?i)(?<!\bno )(?<!\b0 )(?<!none )(?<!nothing )\b(pending|tbd|todo|failed|failing"
    r"|not (run|ready|fixed|reproduce\w*)|cannot reproduce)\b"
)
_GOOD_VERDICT = re.compile(
    r"(?i)\b((no|0|zero) (\w+ )?(findings?|issues?|fail\w+)|clean|clear|pass(ed)?|approved?"
    r"|ready|ok|green|lgtm|none)\b"
)
_BAD_VERDICT = re.compile(r"(?i)\b(blocked|rejected|fail|changes requested|request.changes)\b")
_DOCUMENT = re.compile(
    r"(?i).*\.(md|rst|adoc)|docs?/.*\.(txt|png|jpe?g|gif|svg)|(.*/)?(readme|licen[cs]e|notice)(\.txt)?"
)
_CLEAN_UP = re.compile(
    r"(?i)\b((re)?nam(e[sd]?|ing)|(de-?)?dup\w*|cop(y|ies)|extract|consolidate|(re)?word(ing)?"
    r"|(re)?phras\w+|typos?|spelling)\b"
)
_DEFECT = re.compile(
    r"(?i)\b(bugs?|defects?|crash\w*|race|leaks?|broken|incorrect\w*|regression|vulnerab\w+"
    r"|fails|wrong|deadlock|data loss)\b"
)
_STAGING = re.compile(r"(?i)\b(staging|localhost|pre-?prod\w*|non-?prod\w*)\b")
_NOT_PRODUCTION = re.compile(r"(?i)\b(stage|sandbox|local\w*|preview|qa|uat|dev|development)\b")
_MAX_THREAD_LINES = 40_000
"""The most characters under the Threads line, so that the body stays within GitHub's limit."""


def recheck_note(old: str, new: str) -> str:
    """The tester's note after a rebase. Its "bare gates" are CI and a smoke check."""
    return f"rebase re-check {old} → {new}: fingerprint unchanged, bare gates only"


def missing_proofs(lines: Lines) -> Iterator[Unmet]:
    for label, actor in ((IMPLEMENTER, Actor.IMPLEMENTER), (TESTER, Actor.TESTER)):
        if (line := lines.get(label)) is None:
            yield Unmet(Rule.PROOF, actor, f"the {label} line is missing")
        elif NO_SURFACE.search(line.text.partition(" ran ")[0]):
            yield Unmet(Rule.SURFACE, Actor.ARCHITECT, f"the {label} line says: {line.text}")
        elif _proof(line) is None:
            try:
                Proof.from_line(line)
            except FormatError as error:
                yield Unmet(Rule.PROOF, actor, f"the {label} line is no proof: {error}")
        elif label == TESTER and not re.search(r"\w", detail(line, VERIFIED).removeprefix("by")):
            yield Unmet(Rule.PROOF, actor, f"the {label} line lacks `{VERIFIED} by …`")
        elif label == TESTER and _is_bad(how := detail(line, VERIFIED)):
            yield Unmet(Rule.PROOF, Actor.IMPLEMENTER, f"the tester did not verify it: {how}")


def stale_proofs(lines: Lines, snapshot: Snapshot, settings: Settings) -> Iterator[Unmet]:
    head = snapshot.pull.head[:7]
    notes = _RECHECK.findall(str(lines[TESTER])) if TESTER in lines else []
    rechecked = any(
        snapshot.same_change(old) and snapshot.confined(new, settings._folders)
        for old, new in notes
    )
    rebased = ""
    for label, actor in ((IMPLEMENTER, Actor.IMPLEMENTER), (TESTER, Actor.TESTER)):
        proof = _proof(lines.get(label))
        if proof is None or snapshot.confined(proof.head, settings._folders):
            continue
        if snapshot.same_change(proof.head):
            rebased = proof.head[:7]
        else:
            why = "the code has changed since" if proof.head in snapshot.commits else "git lacks"
            yield Unmet(
                Rule.PROOF, actor, f"{why} {proof.head[:7]}: the {label} proof is needed at {head}"
            )
    if rebased and not rechecked:
        why = f"re-run the bare gates, and note `{recheck_note(rebased, head)}`"
        yield Unmet(Rule.REBASE, Actor.TESTER, why, waits=True)


def thermo(lines: Lines, snapshot: Snapshot, settings: Settings) -> Iterator[Unmet]:
    def unmet(why: str, waits: bool = False) -> Unmet:
        return Unmet(Rule.THERMO, Actor.IMPLEMENTER, why, waits)

    changed = [path for path in snapshot.files if not path.startswith(settings._folders)]
    line = lines.get(THERMO)
    if all(_DOCUMENT.fullmatch(p) and not is_instruction(p, snapshot.skills) for p in changed):
        if line:
            yield unmet("a docs-only pull request has no Thermo line: remove it")
    elif line is None:
        yield unmet("the Thermo line is missing: the simplify pass is still to come", waits=True)
    elif not (parts := _THERMO.fullmatch(" ".join([line.text, *line.details]).strip())):
        yield unmet(
            "the Thermo line does not read: simplify once at SHA: N applied; "
            "review passes at the final head SHA: VERDICT"
        )
    elif not snapshot.same_change(head := parts["head"]):
        yield unmet(f"the review passes ran at {head[:7]}, which is not the final change")
    elif absent := _unnamed(settings.review_passes, parts):
        yield unmet(f"the Thermo line has no verdict of the review pass {', '.join(absent)}")
    elif _is_bad(verdict := parts["verdict"]) or not _GOOD_VERDICT.search(verdict):
        yield unmet(f"the review passes' verdict is not a pass, such as `no findings`: {verdict}")


def _unnamed(passes: Sequence[str], thermo: re.Match[str]) -> list[str]:
    """The passes that the line names neither in its verdict nor in place of `review passes`."""
    said = f"{thermo['passes'].removesuffix('review passes')} {thermo['verdict']}".casefold()
    return [name for name in passes if name.casefold() not in said]


def fast_follow(lines: Lines) -> Iterator[Unmet]:
    line, why = lines.get(FAST_FOLLOW), ""
    items = (
        [item for item in (*line.text.split(";"), *line.details) if item.strip()] if line else []
    )
    if not items:
        why = "the Fast-follow line is missing: name one clean-up, or say none"
    elif _DEFECT.search(" ".join(items)):
        why = "a defect is never deferred: fix it in this pull request"
    elif len(items) > 1 or not (
        re.fullmatch(r"(?i)[\"“`]?none\.?[\"”`]?\.?", items[0]) or _CLEAN_UP.search(items[0])
    ):
        why = "the Fast-follow is one clean-up of naming, duplication or wording, or none"
    if why:
        yield Unmet(Rule.FAST_FOLLOW, Actor.IMPLEMENTER, why)


def chain(lines: Lines, snapshot: Snapshot) -> Iterator[Unmet]:
    text = lines[CHAIN].text if CHAIN in lines else ""
    if not re.match(r"(?i)not stacked|stacked on \S", text):
        why = "the Chain line must say `not stacked`, or `stacked on BRANCH at SHA`"
        yield Unmet(Rule.CHAIN, Actor.IMPLEMENTER, why)
    elif text[0] in "sS":
        frozen = re.search(rf"\bat `?({SHA})\b", text)
        commit = frozen and snapshot.commits.get(frozen[1])
        if not (commit and commit.in_base) if frozen else snapshot.pull.base_force_pushed:
            why = f"the frozen base was rewritten since this was {text}"
            yield Unmet(Rule.CHAIN, Actor.ARCHITECT, why)


def production(line: Line | None, merge_commit: str | None) -> Iterator[Unmet]:
    why, waits = "", False
    if line is None or not line.text or re.match(r"(?i)pending\b", line.text):
        why, waits = f"the production check is {(line and line.text) or 'pending'}", True
    elif _BAD_NEWS.search(line.text.partition(", observed ")[2]):
        why = "what was observed in production is pending, or a failure"
    elif _STAGING.search(line.text) or _NOT_PRODUCTION.search(line.text.partition(" — ran ")[0]):
        why = "a pass on staging, or anywhere but production, is no production check"
    elif not any((merge_commit or "").startswith(sha) for sha in shas_in(line.text)):
        why = f"the {PRODUCTION} line does not name the merge commit"
    if why:
        yield Unmet(Rule.PRODUCTION, Actor.IMPLEMENTER, why, waits)


def threads_line(threads: Sequence[Thread], output: Sequence[str] = ()) -> Line:
    def entry(thread: Thread, room: int) -> str:
        said = thread._reply.removeprefix(ACCEPTED) if thread._reply.startswith(ACCEPTED) else ""
        text = (said or "resolved by hand.") if thread.resolved else "open."
        return f"- Thread {thread.id}: {shorten(text, room)}"

    resolved = sum(thread.resolved for thread in threads)
    room = max(24, min(300, _MAX_THREAD_LINES // (len(threads) or 1) - 100))
    details, size = [], 0
    for text in (*(entry(thread, room) for thread in threads), *(f"- {line}" for line in output)):
        if (size := size + len(text) + 2) > _MAX_THREAD_LINES:
            details.append("- More is left out, for room.")
            break
        details.append(text)
    return Line(THREADS, f"{resolved} resolved, {len(threads) - resolved} unresolved.", details)


def _is_bad(verdict: str) -> bool:
    return bool(_BAD_NEWS.search(verdict) or _BAD_VERDICT.search(verdict))


def _proof(line: Line | None) -> Proof | None:
    try:
        return None if line is None else Proof.from_line(line)
    except FormatError:
        return None
