"""The arguments of `Run.task`, after conversion to the types that the rest of the code expects."""

from typing import Any, Self

import attrs

from .._base.redaction import redact
from .._base.text import digest

_MAX_EXPORTED = 2000


@attrs.frozen(kw_only=True)
class Job:
    id: str
    text: str
    agent: str
    role: str
    wave: int
    tools: tuple[str, ...] | None
    inline: bool
    timeout_fails: bool = attrs.field(default=True, converter=bool)

    @classmethod
    def restored(cls, fields: dict[str, Any]) -> Self:
        tools = fields.pop("tools")
        return cls(tools=None if tools is None else tuple(tools), **fields)

    def export(self) -> dict[str, Any]:
        """Its fields as JSON data, with the text redacted and cut."""
        text = redact(self.text)
        if len(text) > _MAX_EXPORTED:  # The digest lets learning tell two long texts apart.
            text = f"{text[: _MAX_EXPORTED - 20]}… {digest(text)}"
        return attrs.asdict(self) | {"text": text, "inline": bool(self.inline)}
