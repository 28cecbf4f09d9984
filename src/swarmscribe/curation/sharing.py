"""Applying the rules for new lessons to an entry from a shared folder. Pure functions."""

import re
from collections.abc import Iterable, Iterator

from ..entries.entry import MAX_ENTRY_BODY_BYTES, Entry, full_text, with_bookkeeping
from ..entries.host_keys import HOOKS, host_keys
from ..library.attachments import Files
from ..library.shelves import Shelved
from ..library.succession import repeats_of, successor
from ..screening.screen import Screen
from ..store import paths
from . import relations, rules

# The rules read only so much of a text, so a long one is given to them in overlapping pieces.
_PIECE, _OVERLAP = 30_000, 2_000
_SHEBANG = re.compile(r"#!.{0,40}\b(?:ba|z)?sh\b")


def why_withheld(entry: Entry, files: Files, screen: Screen) -> str:
    """Why an entry or one of these files needs a person's approval, or an empty string."""
    if reason := rules.junk_in(entry, has_trigger=True) or rules.risk_in(entry, screen):
        return reason
    for trigger, body in repeats_of(entry):
        if risk := screen.why_it_waits(trigger, body[:_PIECE]):
            return f"in one of its repeats, {risk}"
        if len(body) > _PIECE:
            return "in one of its repeats, it has too much text to screen"
    if HOOKS in host_keys(entry):
        return "it has hooks, which a coding client runs"
    texts = {name: file.text for name, file in files.items()}
    if sum(map(len, texts.values())) > MAX_ENTRY_BODY_BYTES:
        return "its files have too much text to screen"
    for name, text in {"its text": full_text(entry)[_PIECE:], **texts}.items():
        # The screen reads markdown, so a shell script is given to it as a fenced block.
        is_script = name.endswith((".sh", ".bash", ".zsh", ".ps1")) or _SHEBANG.match(text)
        for piece in _pieces(text):
            if risk := screen.why_it_waits("", f"~~~~sh\n{piece}" if is_script else piece):
                return f"in {name}, {risk}"
    return ""


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _PIECE + _OVERLAP] for start in range(0, len(text), _PIECE))


def why_at_odds(entry: Entry, near: Iterable[Shelved]) -> str:
    """Why an entry conflicts with a quarantined or established one, or an empty string."""
    others = [old for old in near if old.entry.name != entry.name]
    banned = [old for old in others if old.shelf == paths.QUARANTINE and not successor(old.entry)]
    if original := relations.find_original(entry, banned, lambda one, other: 0.0):
        return f"it repeats the quarantined entry {original.entry.name}"
    # A shared file may give only the day, which would make the entry look earlier than it is.
    undated = with_bookkeeping(entry, written=0, synced=False)
    targets = (old.entry for old, _ in relations.rejected_by(undated, others))
    return "; ".join(filter(None, map(rules.why_it_cannot_replace, targets)))
