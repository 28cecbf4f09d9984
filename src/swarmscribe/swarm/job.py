"""The arguments of `Run.task`, made safe to use."""

import attrs


@attrs.frozen(kw_only=True)
class Job:
    id: str
    text: str
    agent: str
    role: str
    wave: int
    tools: tuple[str, ...] | None
    inline: bool
