"""A hash of what a branch changes, which a clean rebase or merge leaves as it is."""

import hashlib
import os
from pathlib import Path

from .._base import diffs
from .._base.files import StrPath
from .._base.git import commit_id, merge_base
from .settings import Settings


def diff_fingerprint(
    repo: StrPath, base: str, head: str, *, settings: Settings | None = None
) -> str:
    """The SHA-256 of each file's added and removed lines, from the merge base to `head`.

    Context, line numbers and the two folders do not count. If git cannot tell, it raises.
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
    """Only context decides at which end of an added or removed block its blank lines fall."""
    block = lines[span.start : span.stop]
    end = len(block)
    while not other and end and not block[end - 1].strip():
        end -= 1
    return b"".join(block[end:] + block[:end])
