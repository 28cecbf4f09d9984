"""The built-in kinds."""

import re
from collections.abc import Sequence

import attrs
from attrs.validators import instance_of, optional

from .._base.prose import code_languages
from .model import AGREE, NOT_FOR_AGENTS, Candidate
from .registry import candidate_kind

_SAME_LANGUAGE = (
    {"sh", "bash", "shell", "zsh", "console"},
    {"python", "py", "python3"},
    {"javascript", "js", "node"},
    {"typescript", "ts"},
    {"powershell", "pwsh", "ps1"},
    {"yaml", "yml"},
)
# claude-overnight queues this after each wave, with no mark to tell it from a lesson.
_OVERNIGHT_SUMMARY = r"(wave-\d+ \S+)\n(?:# \1\s+)?wave \d+: \S+, \d+ files? changed\.?"


def _one_or_several(value: str | Sequence[str] | None) -> str | tuple[str, ...] | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Sequence) and all(isinstance(item, str) for item in value):
        return tuple(value)
    raise TypeError("tested_with must be a str, a sequence of them, or None")


def _same_fence(one: object, other: object) -> bool:
    """The fence in the body tells the language, however the field spells it."""
    return True


def _same_versions(one: object, other: object) -> bool:
    """A recipe that does not say what it was tested with agrees with any that does."""
    words = [set(re.findall(r"\w[\w.+-]*", str(value or "").lower())) for value in (one, other)]
    return not all(words) or words[0] == words[1]


@candidate_kind("skill")
@attrs.frozen(kw_only=True)
class Skill(Candidate):
    """A workflow: when to apply it, its steps and its caveats."""


@candidate_kind("tool-recipe")
@attrs.frozen(kw_only=True)
class ToolRecipe(Candidate):
    """A command or script, as one fenced block in the body."""

    language: str | None = attrs.field(
        default=None, validator=optional(instance_of(str)), metadata={AGREE: _same_fence}
    )
    tested_with: str | tuple[str, ...] | None = attrs.field(
        default=None, converter=_one_or_several, metadata={AGREE: _same_versions}
    )

    def why_refused(self) -> str | None:
        wanted = (self.language or "").strip().lower()
        names = next((group for group in _SAME_LANGUAGE if wanted in group), {wanted})
        count = sum(not wanted or language in names for language in code_languages(self.body))
        if count == 1:
            return None
        of = wanted and f" of {wanted}"
        return f"a recipe needs exactly one fenced block{of}, and this has {count}"


@candidate_kind("heuristic")
@attrs.frozen(kw_only=True)
class Heuristic(Candidate):
    """A rule of thumb or, with `provenance`, the record of what a wave did."""

    provenance: bool = attrs.field(
        default=False, validator=instance_of(bool), metadata={NOT_FOR_AGENTS: True}
    )

    def holds_a_lesson(self) -> bool:
        is_summary = re.fullmatch(_OVERNIGHT_SUMMARY, f"{self.trigger}\n{self.body.strip()}")
        return not (self.provenance or is_summary)
