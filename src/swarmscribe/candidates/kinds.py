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
    """Any two values of `language` agree, since the fence in the body tells the language."""
    return True


def _same_versions(one: object, other: object) -> bool:
    """A recipe that does not say what it was tested with agrees with any that does."""
    words = [set(re.findall(r"\w[\w.+-]*", str(value or "").lower())) for value in (one, other)]
    return not all(words) or words[0] == words[1]


@candidate_kind("skill")
@attrs.frozen(kw_only=True)
class Skill(Candidate):
    """A workflow: when to apply it, its steps and its caveats.

    This is the default kind. Its tag is `skill`, and it has only the fields of `Candidate`.
    """


@candidate_kind("tool-recipe")
@attrs.frozen(kw_only=True)
class ToolRecipe(Candidate):
    """A command or script, as one fenced block in the body.

    Its tag is `tool-recipe`. It has the fields of `Candidate`, and those below.

    Attributes:
        language: The script's language, such as `sh`. If it is set, only fenced blocks of that
            language count as the script. Common aliases, such as `sh` and `bash`, are one language.
        tested_with: The tools or versions with which the script is known to work, as one string or
            several.
    """

    language: str | None = attrs.field(
        default=None, validator=optional(instance_of(str)), metadata={AGREE: _same_fence}
    )
    tested_with: str | tuple[str, ...] | None = attrs.field(
        default=None, converter=_one_or_several, metadata={AGREE: _same_versions}
    )

    def why_refused(self) -> str | None:
        """Refuse a recipe unless its body has exactly one fenced block in its language.

        Returns:
            The reason for the rejection, or None if the body has exactly one such block.
        """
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
    """A rule of thumb or, with `provenance`, the record of what a wave did.

    Its tag is `heuristic`. It has the fields of `Candidate`, and the one below.

    Attributes:
        provenance: Whether this is a wave's summary, such as `Run.end_wave` queues. Curation
            archives a summary, so no agent gets it. Agents are not asked for this field.
    """

    provenance: bool = attrs.field(
        default=False, validator=instance_of(bool), metadata={NOT_FOR_AGENTS: True}
    )

    def holds_a_lesson(self) -> bool:
        """Tell curation whether this is a rule of thumb, and not a wave's summary.

        Returns:
            False if `provenance` is set, or if the text has the form of the summary that
            claude-overnight queues after each wave.
        """
        is_summary = re.fullmatch(_OVERNIGHT_SUMMARY, f"{self.trigger}\n{self.body.strip()}")
        return not (self.provenance or is_summary)
