"""The settings of a reflex."""

from collections.abc import Mapping

import attrs

from .capabilities import Capability

SKILL_TOOLS = {"skill_search": Capability.SKILLS, "skill_read": Capability.SKILLS}
DEFAULT_TOOLS = {
    **SKILL_TOOLS,
    "shell": Capability.SHELL,
    **dict.fromkeys(("read_file", "search_files", "list_files"), Capability.FILES),
    **dict.fromkeys(("git_status", "git_diff"), Capability.GIT),
    **dict.fromkeys(("web_search", "web_fetch"), Capability.WEB),
}

_whole = attrs.validators.instance_of(int)
_strings = attrs.validators.deep_iterable(attrs.validators.instance_of(str))


@attrs.frozen(kw_only=True)
class ReflexSettings:
    """The arguments of `Reflex`, which explains each."""

    repeats: int = attrs.field(validator=[_whole, attrs.validators.ge(2)])
    failures: int = attrs.field(validator=[_whole, attrs.validators.ge(1)])
    polling: tuple[str, ...] = attrs.field(validator=_strings)
    polling_repeats: int = attrs.field(validator=[_whole, attrs.validators.ge(2)])
    max_cycles: int = attrs.field(validator=[_whole, attrs.validators.ge(0)])
    verify_mode: bool = attrs.field(validator=attrs.validators.instance_of(bool))
    min_score_change: float = attrs.field(validator=attrs.validators.gt(0))
    tools: Mapping[str, Capability]
    also_allow: frozenset[Capability]
    owners: Mapping[str, str]
    lessons_file: str | None
