"""Proofs that a change works: what counts as one, making one, and the handoffs that hold them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import attrs

from .._base.disk import StrPath, is_inside, json_object, read_text, write_file
from .._base.failures import FormatError, NotFoundError
from .._base.git import GitError, commit_id, git, git_bytes, names, top_level
from .._base.markdown import code
from .._base.processes import run
from .._base.redaction import redact, visible_after_redaction
from .._base.text import one_line, visible
from .records import SHA, Actor, Refusal, Rule, Settings, Unmet
from .section import IMPLEMENTER, TESTER, Line

NO_SURFACE = re.compile(r"(?i)\bno\s+(\S+\s+)?surface\s+(can\s+)?reach")
VERIFIED = "Verified the implementer's proof"

_KEYS = {
    "criterion": "criterion",
    "surface": "surface",
    "command": "command",
    "observed": "observed",
    "head": "headSha",
    "link": "link",
    "negative_control": "negativeControl",
}
"""For each field of a proof, its key in a handoff."""
_PLACEHOLDER = re.compile(
    r"(?i)(none|n/?a|tbd|todo|pending|skipped|not run|[-—….?]+|<(?!https?://\w)[^<>]*>)\.?"
)
_TEST_RUN = re.compile(
    r"(?i)\b(unit|integration)[ _-]?(test|suite|spec)|^(the )?(unit|integration|ci|tests?"
    r"|test suite|pytest|jest|vitest|mocks?)( run)?$"
)
_RUNNER = re.compile(
    r"(^|[ /;&])(pytest|unittest|jest|vitest|mocha|rspec|tox|nox|ctest|phpunit)(\s|$)"
    r"|\b(npm|pnpm|yarn|bun|deno|go|cargo|mvn|gradlew?|make|dotnet|bazel|mix)( run)? t(est)?\b"
    r"|\bnode --test"
)
_REAL_SURFACE = re.compile(r"(?i)harness|browser|staging|production|e2e|end.to.end")
_END_TO_END = re.compile(r"(?i)(?<![a-z])(e2e|smoke|playwright|cypress)(?![a-z])")

_E2E = re.compile(
    r"(?P<surface>.+?) (?:—|–|--) ran "
    r"(?:(?P<ticks>`++) ?(?P<quoted>.+?) ?(?<!`)(?P=ticks)|(?P<bare>.+?))"
    rf"[,;] observed:? (?P<observed>.+)[,;] at head `?(?P<head>{SHA})\b`?\.?(?P<tail>.*)"
)
_URL = r"[a-z][a-z0-9+.-]{0,30}://[^\s<>]+"
_CODE_SPAN = re.compile(r"(?<!`)(`++).+?(?<!`)\1(?!`)")
_AT_HEAD = re.compile(rf"at head `?{SHA}")
_CONTROL = "Negative control:"
_OPENS_DETAIL = re.compile(rf"(?i){_CONTROL}|{VERIFIED}|[\w-]+ re-check ")
_MAX_LINE = 5000

_MAX_OUTPUT = 300
_COULD_NOT_RUN = (126, 127)

_SCHEMA_VERSION = 1
_PHASES = ("architect", "plan", "implement", "test", "review")
_AUTHORS = {"implement": Actor.IMPLEMENTER, "test": Actor.TESTER, "review": Actor.REVIEWER}


def is_blank(value: object) -> bool:
    return not isinstance(value, str) or not visible(value).strip()


def _stripped(text: str) -> str:
    return text.strip() if isinstance(text, str) else text


@attrs.frozen(kw_only=True)
class Proof:
    """The record of a run that shows a change working at one commit. `prove` makes one.

    Attributes:
        surface: The running system on which the change was tried, such as a local stack, a browser
            or staging.
        command: The command that was run, or the id of its run.
        observed: What the run showed.
        head: The SHA of the commit at which it ran.
        link: A URL at which the run can be seen.
        negative_control: The broken input that was also tried, and how it was refused. It shows
            that the check can fail.
        criterion: The acceptance criterion that the run proves. A handoff keeps it, and an E2E line
            does not.

    Raises:
        FormatError: A field is blank, malformed or only a placeholder, or the run is only one of
            unit or integration tests. The message names the field by its JSON key.
    """

    surface: str = attrs.field(converter=_stripped)
    command: str = attrs.field(converter=_stripped)
    observed: str = attrs.field(converter=_stripped)
    head: str = attrs.field(converter=_stripped)
    link: str = attrs.field(converter=_stripped)
    negative_control: str = attrs.field(converter=_stripped)
    criterion: str | None = attrs.field(
        default=None, converter=attrs.converters.optional(_stripped)
    )

    def __attrs_post_init__(self) -> None:
        if found := _problems(self.as_json() | {"link": self.link or ""}):
            raise FormatError("; ".join(found))

    def as_json(self) -> dict[str, str]:
        """Convert the proof to the form that a handoff stores.

        Returns:
            An item for the `proof` array of a handoff.
        """
        fields = {key: getattr(self, field) for field, key in _KEYS.items()}
        return {key: text for key, text in fields.items() if key != "criterion" or text is not None}

    def as_line(self, *, verified_by: str | None = None) -> Line:
        """Convert the proof to an E2E (end-to-end) line for the Verification section.

        Args:
            verified_by: For the tester's proof, how the tester verified that of the implementer.

        Returns:
            The tester's line if `verified_by` is given, and otherwise the implementer's.

        Raises:
            FormatError: `verified_by` is blank.
        """
        surface = re.sub(" (—|–|--)(?= |$)", " -", one_line(visible(self.surface)))
        text = (
            f"{surface} — ran {code(self.command)}, observed {self.observed}, "
            f"at head {self.head}. {self.link}"
        )
        details = [f"{_CONTROL} {self.negative_control}"]
        if verified_by is None:
            return Line(IMPLEMENTER, text, details)
        if is_blank(verified_by):
            raise FormatError("the tester must say how it verified the implementer's proof")
        return Line(TESTER, text, [*details, f"{VERIFIED} by {verified_by.removeprefix('by ')}"])

    @classmethod
    def from_line(cls, line: Line) -> Self:
        """Read a proof from an E2E (end-to-end) line of the Verification section.

        Args:
            line: The line. Its link may be anywhere in its text or details, except in a code span.

        Returns:
            The proof, which has no `criterion`.

        Raises:
            FormatError: The line is too long, is not in the form of an E2E line, or does not hold a
                valid proof.
        """
        statement, details = _unwrapped(line)
        if len(statement) > _MAX_LINE:
            raise FormatError(f"it is past the limit of {_MAX_LINE:,} characters")
        if not (parts := _E2E.fullmatch(statement)):
            raise FormatError(
                "it does not read: SURFACE — ran `COMMAND`, observed WHAT, at head SHA. LINK"
            )
        if not (control := detail(line, _CONTROL)):
            raise FormatError(f"it has no `{_CONTROL}` under it")
        tail, places = parts["tail"].strip(), (parts["surface"], *details, parts["observed"])
        # A URL inside a command is not a link to the run. A URL in place of the command is.
        run_link = re.fullmatch(rf"\[[^\]]*\]\({_URL}\)|<?{_URL}>?", parts["bare"] or "")
        links = map(_link_in, (tail, *places, run_link[0] if run_link else ""))
        link = tail.strip("<>").removesuffix(".")
        if not (link := link if re.fullmatch(_URL, link) else next(filter(None, links), "")):
            raise FormatError("it has no link: add the URL at which the run can be seen")
        return cls(
            **{key: parts[key] for key in ("surface", "observed", "head")},
            command=parts["quoted"] or parts["bare"],
            link=link,
            negative_control=control,
        )


def _problems(fields: Mapping[str, Any]) -> list[str]:
    """What is wrong with a proof in its JSON form. Each message starts with the key at fault.

    A proof needs a link or a criterion. Proofs written by Legion have a criterion, and give their
    link only in the pull request's body.
    """
    found = []
    optional = "criterion" if fields.get("criterion") is None else "link"
    for key in _KEYS.values():
        if key == optional and fields.get(key) is None:
            continue
        if key == "link" and key not in fields:
            found.append("link is missing, and so is criterion: a proof needs one of them")
        elif is_blank(fields.get(key)):
            found.append(f"{key} is {'blank, or is not text' if key in fields else 'missing'}")
        elif _PLACEHOLDER.fullmatch(fields[key].strip()):
            found.append(f"{key} is only a placeholder")
    if found:
        return found
    surface, command = fields["surface"].strip(), fields["command"]
    if NO_SURFACE.search(surface):
        found.append("surface: that none reaches this path is a blocker, not a proof")
    elif _TEST_RUN.search(surface):
        found.append("surface: a unit or integration test run is no proof")
    elif _RUNNER.search(command) and not (
        _REAL_SURFACE.search(surface) or _END_TO_END.search(command)
    ):
        found.append("command: a test run is no proof, except on a harness, a browser or staging")
    if not re.fullmatch(SHA, fields["headSha"].strip()):
        found.append("headSha is not a commit's SHA")
    if fields.get("link") and not re.fullmatch(_URL, fields["link"].strip()):
        found.append("link is not a URL")
    return found


def detail(line: Line, start: str) -> str:
    """The text after `start` in the detail that begins with it, or an empty text."""
    for text in _unwrapped(line)[1]:
        if text[: len(start)].replace("’", "'").casefold() == start.casefold():
            return text[len(start) :].strip()
    return ""


def _unwrapped(line: Line) -> tuple[str, list[str]]:
    """An E2E line's statement and its details, wherever their writer broke the lines."""
    texts = [line.text]
    for raw in line.details:
        text = re.sub(r"^\\?(?:[-*] )?(?:\*\*(.+?)\*\*)?", r"\1", raw)
        is_new = raw.startswith("- ") or _OPENS_DETAIL.match(text.replace("’", "'"))
        if len(texts) == 1:
            is_new = is_new or len(texts[0]) > _MAX_LINE or _AT_HEAD.search(texts[0])
        if is_new or (len(texts) > 1 and texts[-1].endswith((".", "!", "?"))):
            texts.append(text)
        else:
            texts[-1] = f"{texts[-1]} {text}".strip()
    for start in (VERIFIED, _CONTROL):
        if not any(text.casefold().startswith(start[:12].casefold()) for text in texts[1:]):
            texts = [part for text in texts for part in re.split(f" (?={start})", text, maxsplit=1)]
    return texts[0], texts[1:]


def _link_in(text: str) -> str:
    """The first web address outside code, without the punctuation around it."""
    found = re.search(r"https?://(?:[^\s<>()`]|\([^\s<>()]*\))+", _CODE_SPAN.sub(" ", text))
    return found[0].rstrip(".,;:!?*\"'") if found else ""


# Making a proof by running it.


def prove(
    repo: StrPath,
    *,
    surface: str,
    command: str,
    negative: str,
    link: str,
    refusal: str | None = None,
    timeout: float = 600.0,
    settings: Settings | None = None,
    criterion: str | None = None,
) -> Proof:
    """Make a proof by running a command and its negative control in the shell.

    The negative control is a second command, with broken input, that must be refused. It shows that
    the check can fail. Credentials are redacted from the recorded commands and output.

    Args:
        repo: The folder of the clone in which both commands run.
        surface: The running system on which the change is tried, such as a local stack.
        command: The shell line that shows the change working. It must exit with 0.
        negative: The shell line of the negative control. It must not exit with 0, unless `refusal`
            is given.
        link: A URL at which the run can be seen.
        refusal: Text that the negative control must print, for a command whose exit code does not
            show that it was refused.
        timeout: How many seconds each of the two commands may take.
        settings: The settings that name the handoff and learnings folders, in which uncommitted
            changes are allowed.
        criterion: The acceptance criterion that the run proves.

    Returns:
        The proof for the current commit, with the exit code and the end of the output of each
        command. It is not stored anywhere.

    Raises:
        Refusal: The command failed, the negative control could not run or was not refused, a
            tracked file has uncommitted changes, or the head moved during the run.
        FormatError: The arguments cannot make a valid `Proof`. Nothing is run then.
        GitError: `repo` is not in a git repository that has a commit.
        SwarmscribeError: A command did not end within `timeout`.
    """
    top, folders = top_level(repo), (settings or Settings())._folders
    head = commit_id(top, "HEAD")
    fields: dict[str, Any] = {"surface": surface, "command": redact(command), "head": head}
    fields |= {"link": link, "criterion": criterion}
    Proof(**fields, observed="it", negative_control=negative)  # Validate before anything runs.
    _check_unchanged(top, head, folders)
    status, output = run(command, cwd=repo, timeout=timeout)
    if status:
        raise _refusal(f"the command exited {status}: {_end_of(output)}")
    refused_with, complaint = run(negative, cwd=repo, timeout=timeout)
    if refused_with < 0 or refused_with in _COULD_NOT_RUN:
        raise _refusal(f"the negative control did not run to its end: {_end_of(complaint)}")
    if not (refusal in complaint if refusal else refused_with):
        raise _refusal(f"the negative control was not refused: {_end_of(complaint)}")
    _check_unchanged(top, head, folders)
    control = f"{code(redact(negative))} → exit {refused_with} with {_end_of(complaint)}"
    return Proof(**fields, observed=f"exit 0 with {_end_of(output)}", negative_control=control)


def _check_unchanged(top: Path, head: str, folders: tuple[str, str]) -> None:
    if commit_id(top, "HEAD") != head:
        raise _refusal("the head moved while the commands ran")
    changed = names(git_bytes(top, "diff", "--name-only", "--no-renames", "-z", head, "--"))
    if dirty := [path for path in changed if not path.startswith(folders)]:
        raise _refusal(f"{dirty[0]} has uncommitted changes, so a run proves nothing of {head[:7]}")


def _end_of(output: str) -> str:
    if not (text := one_line(visible_after_redaction(redact(output)))):
        return "no output"
    return code(text if len(text) <= _MAX_OUTPUT else f"…{text[-_MAX_OUTPUT:]}")


def _refusal(why: str) -> Refusal:
    return Refusal([Unmet(Rule.PROOF, Actor.IMPLEMENTER, why)])


# Handoffs, which are the JSON that one phase of the work commits for the next.


def check_handoff(
    phase: str, handoff: Mapping[str, Any], *, implement: Mapping[str, Any] | None = None
) -> tuple[Unmet, ...]:
    """Check a handoff, which is the JSON that one phase of the work leaves for the next.

    It checks the content only, and not whether the code has changed since a proof was made. A flaw
    is returned, not raised.

    Args:
        phase: The phase that wrote the handoff, such as `implement` or `test`.
        handoff: The handoff's content.
        implement: The implementer's handoff. The phase `test` needs it, since a tester can only
            verify a proof that exists.

    Returns:
        Everything that keeps the next phase from starting. It is empty if nothing does.
    """
    actor = _AUTHORS.get(phase, Actor.ARCHITECT)
    if not isinstance(handoff, Mapping):
        return (Unmet(Rule.HANDOFF, actor, "the handoff must be a JSON object"),)
    unmet = [Unmet(Rule.HANDOFF, actor, why) for why in _handoff_flaws(phase, handoff, implement)]
    if not is_blank(surface := handoff.get("noSurface")):
        why = f"no surface reaches this path: {surface}"
        unmet.append(Unmet(Rule.SURFACE, Actor.ARCHITECT, why))
    if phase == "test" and not unmet and _reports_failure(handoff):
        unmet.append(Unmet(Rule.PROOF, Actor.IMPLEMENTER, "the tester recorded failures"))
    return tuple(unmet)


def read_handoff(repo: StrPath, phase: str, *, settings: Settings | None = None) -> dict[str, Any]:
    """Read the handoff file of a phase, without checking it.

    Args:
        repo: A folder of the clone.
        phase: The phase that wrote the handoff, such as `implement` or `test`.
        settings: The settings that name the handoff folder.

    Returns:
        The handoff's content, which you can give to `check_handoff`.

    Raises:
        NotFoundError: There is no such handoff, or only issues' subfolders have one and the
            branch's name does not choose among them.
        FormatError: The file is not a JSON object, or is a link that leads out of the repository.
        ValueError: `phase` is not a lower-case name.
        GitError: `repo` is not in a git repository, and has no handoff folder either.
    """
    path = _handoff_path(repo, phase, settings)
    try:
        return json_object(read_text(path), path)
    except FileNotFoundError:
        why = f"there is no {path}"
        if others := sorted(found.parent for found in path.parent.glob(f"*/{path.name}")):
            folder = (settings or Settings()).handoff_folder
            why += (
                f", and the branch's name does not choose among the issues that have one "
                f"({', '.join(other.name for other in others[:10])}): name this issue's folder, "
                f"as in --handoff-folder {folder}{others[0].name}"
            )
        raise NotFoundError(why) from None


def write_handoff(
    repo: StrPath, phase: str, fields: Mapping[str, Any], *, settings: Settings | None = None
) -> Path:
    """Set some keys in the handoff file of a phase, and keep its other keys.

    The file is replaced atomically, and is not committed. It also gets the keys that the Legion
    tool requires: `schemaVersion`, `phase`, the time as `completed`, and a `criterion` for each
    proof that has none. `learningsInjected` starts as an empty list.

    Args:
        repo: A folder of the clone.
        phase: The phase that writes the handoff, such as `implement` or `test`.
        fields: The keys to set, with values that JSON can hold. A value of None removes its key.
        settings: The settings that name the handoff folder.

    Returns:
        The path of the file.

    Raises:
        Refusal: The handoff would be incomplete or malformed. Nothing is written then.
        FormatError: An existing handoff is not a JSON object, or its path leads out of the
            repository.
        ValueError: `phase` is not a lower-case name.
        GitError: `repo` is not in a git repository, and has no handoff folder either.
    """
    before = handoff_or_empty(repo, phase, settings)
    stamp = {"schemaVersion": before.get("schemaVersion") or _SCHEMA_VERSION, "phase": phase}
    stamp["completed"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    handoff: dict[str, Any] = {"learningsInjected": []} | before | stamp | dict(fields)
    kept = {k: v for k, v in handoff.items() if k not in fields or v is not None}
    handoff = json.loads(json.dumps(stamp | kept, allow_nan=False))
    implement = handoff_or_empty(repo, "implement", settings) if phase == "test" else None
    found = check_handoff(phase, handoff, implement=implement)
    if flaws := [unmet for unmet in found if unmet.rule is Rule.HANDOFF]:
        raise Refusal(flaws)
    for proof in handoff.get("proof") or ():
        if proof.get("criterion") is None:
            proof["criterion"] = f"{code(proof['command'])} works on {proof['surface']}"
    text = json.dumps(handoff, indent=2, ensure_ascii=False) + "\n"
    write_file(path := _handoff_path(repo, phase, settings), text, private=False)
    return path


def handoff_or_empty(repo: StrPath, phase: str, settings: Settings | None) -> dict[str, Any]:
    try:
        return read_handoff(repo, phase, settings=settings)
    except NotFoundError:
        return {}


def _handoff_path(repo: StrPath, phase: str, settings: Settings | None) -> Path:
    if not re.fullmatch("[a-z][a-z0-9_-]{0,40}", phase):
        raise ValueError(f"{phase!r:.60} is not a phase, such as implement or test")
    folder = (settings or Settings()).handoff_folder
    try:
        top = top_level(repo).resolve()
    except GitError:
        # Handoffs can be checked in a copy that git does not manage, such as an archive.
        if not ((top := Path(repo).resolve()) / folder).is_dir():
            raise
    path = _issue_folder(top / folder, phase) / f"{phase}.json"
    if not is_inside(path, top):
        raise FormatError(f"{path} is a link that leads out of the repository")
    return path


def _issue_folder(folder: Path, phase: str) -> Path:
    """The folder of this change's handoffs: `folder` itself, or a subfolder named for an issue.

    Legion keeps a subfolder for each issue. The one whose name is in the branch's name is chosen,
    or else the only one.
    """
    if any((folder / f"{name}.json").exists() for name in (phase, "implement", "test")):
        return folder
    branch = ""
    with suppress(GitError):
        branch = git(folder, "branch", "--show-current")

    def in_branch(pattern: str) -> bool:
        return bool(re.search(rf"(?i)(?<![^\W_]){pattern}(?![^\W_])", branch))

    files = (path for name in {phase, *_PHASES} for path in folder.glob(f"*/{name}.json"))
    issues = {path.parent.name for path in files}
    if named := [issue for issue in issues if in_branch(re.escape(issue))]:
        return folder / named[0] if len(named) == 1 else folder
    if len(issues) != 1:
        return folder
    # On the branch of SHOP-8, a folder SHOP-7 is left over from other work.
    key = re.fullmatch(r"(.+-)\d+", issue := issues.pop())
    return folder if key and in_branch(rf"{re.escape(key[1])}\d+") else folder / issue


def _handoff_flaws(
    phase: str, handoff: Mapping[str, Any], implement: Mapping[str, Any] | None
) -> Iterator[str]:
    learnings = handoff.get("learningsInjected", [])
    if not isinstance(learnings, list) or any(map(is_blank, learnings)):
        yield "learningsInjected must be an array of ids"
    if blocked := "noSurface" in handoff:
        if is_blank(handoff["noSurface"]):
            yield "noSurface must name the surface that is missing"
    elif phase == "test":
        yield from _tester_flaws(handoff, implement if isinstance(implement, Mapping) else {})
    needed = phase == "implement" or (phase == "test" and not _reports_failure(handoff))
    if handoff.get("proof") or (needed and not blocked):
        yield from _proof_flaws(handoff.get("proof"))


def _proof_flaws(items: object) -> Iterator[str]:
    if not isinstance(items, list) or not items:
        yield "proof must be an array with at least one proof; if no surface reaches, set noSurface"
        return
    for number, item in enumerate(items):
        if isinstance(item, Mapping):
            yield from (f"proof[{number}].{problem}" for problem in _problems(item))
        else:
            yield f"proof[{number}] must be an object"


def _tester_flaws(handoff: Mapping[str, Any], implement: Mapping[str, Any]) -> Iterator[str]:
    if not isinstance(judged := handoff.get("implementerProof"), Mapping):
        yield "implementerProof is missing: it needs a verdict and a how"
    else:
        if judged.get("verdict") not in ("verified", "rejected"):
            yield "implementerProof.verdict must be verified or rejected"
        elif judged["verdict"] == "verified" and any(_proof_flaws(implement.get("proof"))):
            yield "implementerProof.verdict must be rejected, as implement.json has no valid proof"
        if is_blank(judged.get("how")):
            yield "implementerProof.how is missing or blank"
    if type(failed := handoff.get("failed", 0)) is not int or failed < 0:
        yield "failed must be a count"
    failures = handoff.get("failures")
    recorded = isinstance(failures, list) and failures and all(map(_says_something, failures))
    if _reports_failure(handoff) and not recorded:
        yield "failures must record each failure, as the verdict is rejected or failed is over 0"


def _says_something(failure: object) -> bool:
    values = failure.values() if isinstance(failure, Mapping) else [failure]
    return not all(map(is_blank, values))


def _reports_failure(handoff: Mapping[str, Any]) -> bool:
    judged = handoff.get("implementerProof")
    rejected = isinstance(judged, Mapping) and judged.get("verdict") == "rejected"
    return bool(rejected or handoff.get("failed") or handoff.get("failures"))
