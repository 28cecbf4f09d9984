"""The merge rules, applied to one snapshot of a pull request. Pure functions.

`judge` lists them all in their order. The rules on the lines of the Verification section are here
too, while those on CI and on reviews have their own modules.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import attrs

from .._base.diffs import is_instruction
from .._base.failures import FormatError
from .._base.markdown import code
from . import ci, review
from .proofs import NO_SURFACE, VERIFIED, Proof, detail
from .records import (
    SHA,
    Actor,
    PullRequest,
    Refusal,
    Rule,
    Settings,
    Snapshot,
    Status,
    Unmet,
    shas_in,
)
from .section import (
    CHAIN,
    CI,
    FAST_FOLLOW,
    IMPLEMENTER,
    LABELS,
    PRODUCTION,
    TESTER,
    THERMO,
    THREADS,
    Line,
    read_verification,
)

_Lines = Mapping[str, Line]

_PROVERS = {IMPLEMENTER: Actor.IMPLEMENTER, TESTER: Actor.TESTER}
_RECHECK_NOTE = "rebase re-check {} → {}: fingerprint unchanged, bare gates only"
"""The tester's note after a rebase. Its "bare gates" are CI and a smoke check."""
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


def judge(snapshot: Snapshot, settings: Settings, *, reviewer_done: bool) -> Status:
    return Status(
        head=snapshot.pull.head,
        unmet=tuple(_unmet(snapshot, settings, reviewer_done)),
        approved_at=review.approved_at(snapshot, settings),
        merged=snapshot.pull.state == "MERGED",
    )


def _unmet(snapshot: Snapshot, settings: Settings, reviewer_done: bool) -> Iterator[Unmet]:
    pull = snapshot.pull
    yield from _gaps(pull)
    try:
        lines = read_verification(pull.body)
    except FormatError as error:
        lines = {}
        yield Unmet(Rule.SECTION, Actor.IMPLEMENTER, str(error))
    if pull.state == "MERGED":
        yield from production(lines.get(PRODUCTION), pull.merge_commit)
        return
    if pull.state != "OPEN":
        yield Unmet(Rule.OPEN, Actor.ARCHITECT, "the pull request is closed")
        return
    if pull.mergeable == "CONFLICTING":
        yield Unmet(Rule.CONFLICT, Actor.IMPLEMENTER, "the branch conflicts with its base")
    elif pull.mergeable != "MERGEABLE":
        why = "whether it can merge is not known yet"
        yield Unmet(Rule.CONFLICT, Actor.GITHUB, why, waits=True)
    yield from ci.unmet(pull, settings)
    yield from _missing_proofs(lines)
    if pull.head not in snapshot.commits:
        yield Unmet(Rule.DATA, Actor.PERSON, "fetch the head and the base, with their history")
        return
    yield from _stale_proofs(lines, snapshot, settings)
    yield from _missing_recheck(lines, snapshot, settings)
    yield from _chain(lines, snapshot)
    yield from _fast_follow(lines)
    yield from review.unmet_threads(pull.threads, settings.roles)
    # The simplify pass comes after the rounds of review, and before the final one.
    yield from review.unmet_round(snapshot, settings, reviewer_done)
    yield from _thermo(lines, snapshot, settings)
    yield from review.unmet_approval(snapshot, settings)
    if pull.draft:
        yield Unmet(Rule.OPEN, Actor.IMPLEMENTER, "the pull request is a draft", waits=True)


def for_review(snapshot: Snapshot, settings: Settings) -> tuple[list[Unmet], list[Unmet]]:
    """The faults for which a review requests changes, and what an approval has to wait for."""
    pull, lines = snapshot.pull, read_verification(snapshot.pull.body)
    checks = list(ci.unmet(pull, settings))
    faults = [*_missing_proofs(lines), *(unmet for unmet in checks if not unmet.waits)]
    return faults, [*_gaps(pull), *checks, *_stale_proofs(lines, snapshot, settings)]


def rechecked(snapshot: Snapshot, settings: Settings) -> Line:
    """The tester's line with a new note of a re-check. Raises `Refusal` if it may not have one."""
    pull, lines = snapshot.pull, read_verification(snapshot.pull.body)
    proofs = *_missing_proofs(lines), *_stale_proofs(lines, snapshot, settings)
    if unmet := [*proofs, *ci.unmet(pull, settings)]:
        raise Refusal(unmet)
    old = lines[TESTER]
    kept = [text for text in old.details if not re.match(r"[\w-]+ re-check ", text)]
    note = _RECHECK_NOTE.format(Proof.from_line(old).head[:12], pull.head[:12])
    return attrs.evolve(old, details=[*kept, note])


def ready_message(snapshot: Snapshot, settings: Settings, approved: str, key: str) -> str:
    pull = snapshot.pull
    above = ", ".join(map(code, snapshot.commits[approved].since or ()))
    lines = read_verification(pull.body) | {
        CI: ci.line(pull, settings),
        THREADS: review.threads_line(pull.threads),
    }
    parts = [
        f"READY #{pull.number} at {pull.head} (approved at {approved}) for {key} ({pull.url})",
        f"Files changed above the approved head: {above}"
        if above
        else "no file changes above the approved head",
        *(str(lines[label]) for label in LABELS if label in lines),
    ]
    return "\n\n".join(parts)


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


def _gaps(pull: PullRequest) -> list[Unmet]:
    return [Unmet(Rule.DATA, Actor.GITHUB, gap, waits=True) for gap in pull.gaps]


def _missing_proofs(lines: _Lines) -> Iterator[Unmet]:
    for label, actor in _PROVERS.items():
        if (line := lines.get(label)) is None:
            yield Unmet(Rule.PROOF, actor, f"the {label} line is missing")
        elif NO_SURFACE.search(line.text.partition(" ran ")[0]):
            yield Unmet(Rule.SURFACE, Actor.ARCHITECT, f"the {label} line says: {line.text}")
        elif isinstance(error := _proof_or_error(line), FormatError):
            yield Unmet(Rule.PROOF, actor, f"the {label} line is no proof: {error}")
        elif label == TESTER and not re.search(r"\w", detail(line, VERIFIED).removeprefix("by")):
            yield Unmet(Rule.PROOF, actor, f"the {label} line lacks `{VERIFIED} by …`")
        elif label == TESTER and _is_bad(how := detail(line, VERIFIED)):
            yield Unmet(Rule.PROOF, Actor.IMPLEMENTER, f"the tester did not verify it: {how}")


def _stale_proofs(lines: _Lines, snapshot: Snapshot, settings: Settings) -> Iterator[Unmet]:
    for label, sha in _overtaken_proofs(lines, snapshot, settings):
        if not snapshot.same_change(sha):
            cause = "the code has changed since" if sha in snapshot.commits else "git lacks"
            why = f"{cause} {sha[:7]}: the {label} proof is needed at {snapshot.pull.head[:7]}"
            yield Unmet(Rule.PROOF, _PROVERS[label], why)


def _missing_recheck(lines: _Lines, snapshot: Snapshot, settings: Settings) -> Iterator[Unmet]:
    overtaken = _overtaken_proofs(lines, snapshot, settings)
    rebased = [sha for _, sha in overtaken if snapshot.same_change(sha)]
    if rebased and not any(
        snapshot.same_change(old) and snapshot.only_changed_in(new, settings._folders)
        for old, new in _RECHECK.findall(str(lines.get(TESTER, "")))
    ):
        note = _RECHECK_NOTE.format(rebased[-1][:7], snapshot.pull.head[:7])
        why = f"re-run the bare gates, and note `{note}`"
        yield Unmet(Rule.REBASE, Actor.TESTER, why, waits=True)


def _overtaken_proofs(
    lines: _Lines, snapshot: Snapshot, settings: Settings
) -> Iterator[tuple[str, str]]:
    """The label and the commit of each proof after which the branch was changed or rebased."""
    for label in _PROVERS:
        proof = _proof_or_error(lines[label]) if label in lines else None
        if isinstance(proof, Proof) and not snapshot.only_changed_in(proof.head, settings._folders):
            yield label, proof.head


def _proof_or_error(line: Line) -> Proof | FormatError:
    try:
        return Proof.from_line(line)
    except FormatError as error:
        return error


def _thermo(lines: _Lines, snapshot: Snapshot, settings: Settings) -> Iterator[Unmet]:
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


def _is_bad(verdict: str) -> bool:
    return bool(_BAD_NEWS.search(verdict) or _BAD_VERDICT.search(verdict))


def _fast_follow(lines: _Lines) -> Iterator[Unmet]:
    line, why = lines.get(FAST_FOLLOW, Line(FAST_FOLLOW, "")), ""
    items = [item for item in (*line.text.split(";"), *line.details) if item.strip()]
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


def _chain(lines: _Lines, snapshot: Snapshot) -> Iterator[Unmet]:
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
