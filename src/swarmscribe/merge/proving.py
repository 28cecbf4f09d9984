"""Making a proof by running it."""

from pathlib import Path
from typing import Any

from .._base.disk import StrPath
from .._base.git import commit_id, git_bytes, names, top_level
from .._base.markdown import code
from .._base.processes import run
from .._base.redaction import redact, visible_after_redaction
from .._base.text import one_line
from .proofs import Proof
from .settings import Settings
from .status import Actor, Refusal, Rule, Unmet

_SHOWN = 300
_COULD_NOT_RUN = (126, 127)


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
    return code(text if len(text) <= _SHOWN else f"…{text[-_SHOWN:]}")


def _refusal(why: str) -> Refusal:
    return Refusal([Unmet(Rule.PROOF, Actor.IMPLEMENTER, why)])
