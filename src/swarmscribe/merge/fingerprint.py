"""A hash of what a branch changes, which a clean rebase or merge leaves as it is."""

import hashlib
import os
from pathlib import Path

from .._base import diffs
from .._base.disk import StrPath
from .._base.git import commit_id, merge_base
from .settings import Settings


def diff_fingerprint(
    repo: StrPath, base: str, head: str, *, settings: Settings | None = None
) -> str:
    """Hash what a branch changes, so that the change can be recognised after a rebase or merge.

    The hash covers each file's removed and added lines, from the merge base to `head`. White space,
    file modes, renames and binary content count. Context lines, line numbers, git's configuration,
    the handoff folder and the learnings folder do not.

    Args:
        repo: A folder of the clone.
        base: The branch or commit that the change is to be merged into.
        head: The branch or commit that holds the change.
        settings: The settings that name the two folders to leave out.

    Returns:
        The SHA-256 hash, in hexadecimal.

    Raises:
        GitError: A revision is unknown, or the clone has no common ancestor of the two.
    """
    folder = Path(repo)
    head = commit_id(folder, head)
    fork, hashed = merge_base(folder, base, head), hashlib.sha256()
    for old, new, hunks in diffs.between(folder, fork, head, (settings or Settings())._folders):
        modes = old.mode + new.mode if old.mode != new.mode else ""
        parts = [os.fsencode(text) for text in (old.path, new.path, modes)]
        if hunks is None:
            parts += [f"{old.id}..{new.id}".encode()] * (old.id != new.id)
        else:
            before, after = old.lines(), new.lines()
            parts.append(b"".join(_block(before, hunk.removed, hunk.added) for hunk in hunks))
            parts.append(b"".join(_block(after, hunk.added, hunk.removed) for hunk in hunks))
        hashed.update(b"".join(b"%d:%b" % (len(part), part) for part in parts) + b"\n")
    return hashed.hexdigest()


def _block(lines: list[bytes], span: range, other: range) -> bytes:
    """The lines of one side of a hunk, with trailing blank lines moved to the front.

    In a block that is only added or only removed, the surrounding code decides at which end the
    diff puts the blank lines. Moving them keeps the fingerprint independent of that code.
    """
    block = lines[span.start : span.stop]
    end = len(block)
    while not other and end and not block[end - 1].strip():
        end -= 1
    return b"".join(block[end:] + block[:end])
