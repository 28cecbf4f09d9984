"""The JSON that one phase commits for the next."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .._base.disk import StrPath, is_inside, json_object, read_text, write_file
from .._base.failures import FormatError, NotFoundError
from .._base.git import GitError, git, top_level
from .._base.markdown import code
from . import proofs
from .proofs import is_blank
from .settings import Settings
from .status import Actor, Refusal, Rule, Unmet

_SCHEMA_VERSION = 1
_PHASES = ("architect", "plan", "implement", "test", "review")
_AUTHORS = {"implement": Actor.IMPLEMENTER, "test": Actor.TESTER, "review": Actor.REVIEWER}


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
    unmet = [Unmet(Rule.HANDOFF, actor, why) for why in _flaws(phase, handoff, implement)]
    if not is_blank(surface := handoff.get("noSurface")):
        unmet.append(
            Unmet(Rule.SURFACE, Actor.ARCHITECT, f"no surface reaches this path: {surface}")
        )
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
    path = _path(repo, phase, settings)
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
    before = existing(repo, phase, settings)
    stamp = {"schemaVersion": before.get("schemaVersion") or _SCHEMA_VERSION, "phase": phase}
    stamp["completed"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    handoff: dict[str, Any] = {"learningsInjected": []} | before | stamp | dict(fields)
    kept = {k: v for k, v in handoff.items() if k not in fields or v is not None}
    handoff = json.loads(json.dumps(stamp | kept, allow_nan=False))
    implement = existing(repo, "implement", settings) if phase == "test" else None
    found = check_handoff(phase, handoff, implement=implement)
    if flaws := [unmet for unmet in found if unmet.rule is Rule.HANDOFF]:
        raise Refusal(flaws)
    for proof in handoff.get("proof") or ():
        if proof.get("criterion") is None:
            proof["criterion"] = f"{code(proof['command'])} works on {proof['surface']}"
    text = json.dumps(handoff, indent=2, ensure_ascii=False) + "\n"
    write_file(path := _path(repo, phase, settings), text, private=False)
    return path


def existing(repo: StrPath, phase: str, settings: Settings | None) -> dict[str, Any]:
    try:
        return read_handoff(repo, phase, settings=settings)
    except NotFoundError:
        return {}


def _path(repo: StrPath, phase: str, settings: Settings | None) -> Path:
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


def _flaws(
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
            yield from (f"proof[{number}].{problem}" for problem in proofs.problems(item))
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
