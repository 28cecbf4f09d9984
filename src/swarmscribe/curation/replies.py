"""What a curating model may decide, read from whatever it replied."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs

from .._base.failures import FormatError
from .._base.model import objects_with
from .._base.redaction import redact
from .._base.text import normalise
from ..store.queue import Queued
from .rules import strings

MAX_REPLY = 500_000
_PLACEHOLDER = re.compile(r"\s*(?:<[^<>]*>|\.\.\.)\s*")


@attrs.frozen
class Create:
    source: Queued
    name: str
    description: str
    body: str
    """Empty, like the name and description, to keep the candidate's own."""
    tags: tuple[str, ...]
    required_tools: tuple[str, ...]


@attrs.frozen
class Patch:
    source: Queued
    name: str
    find: str
    replace: str
    replace_all: bool


@attrs.frozen
class Quarantine:
    source: Queued
    name: str
    reason: str


@attrs.frozen
class Reject:
    source: Queued
    reason: str


Action: TypeAlias = Create | Patch | Quarantine | Reject


def read_reply(reply: str, batch: Sequence[Queued]) -> tuple[list[Action], list[str]]:
    """The whole, well-formed actions in a reply, and what is wrong with the others."""
    if len(reply) > MAX_REPLY:
        return [], [f"the reply is past the limit of {MAX_REPLY:,} characters"]
    actions, problems = [], []
    muddled = set()
    for fields in objects_with("action", reply):
        source = None
        try:
            source = _source(fields.get("candidate"), batch)
            actions.append(_action(fields, source))
        except FormatError as error:
            problems.append(str(error))
            muddled.add(source and source.key)
    # What is left of a candidate's actions, without one of them, may not be what was meant.
    actions = [action for action in actions if action.source.key not in muddled]
    ending = reply[reply.rfind("}") + 1 :]
    if "{" in ending or ("]" not in ending and re.search(r"\[\s*\{", reply)):
        # A quarantine often comes just before the entry that replaces it, which was then cut off.
        followed = {action.source.key for action in actions if not isinstance(action, Quarantine)}
        if any(action.source.key not in followed for action in actions):
            problems.append("the reply was cut off after a quarantine")
        actions = [action for action in actions if action.source.key in followed]
    if not actions and not problems:
        problems.append(f"the reply has no JSON action: {redact(reply)!r:.120}")
    return actions, problems


def _action(fields: dict[str, Any], source: Queued) -> Action:
    verb = str(fields["action"]).strip().lower()
    if verb not in ("create", "patch", "quarantine", "reject"):
        raise FormatError(f"{verb!r:.40} is not an action")

    def text(key: str, *, needed: bool = False) -> str:
        value = fields.get(key)
        if value is None and not needed:
            return ""
        if not isinstance(value, str) or (
            key not in ("find", "replace") and _PLACEHOLDER.fullmatch(value)
        ):
            raise FormatError(f"a {verb} needs text as its {key}, not {redact(repr(value)):.60}")
        return normalise(value)

    if verb == "create":
        lists = strings(fields.get("tags")), strings(fields.get("required_tools"))
        return Create(source, text("name"), text("description"), text("body"), *lists)
    if verb == "patch":
        name, find, replace = (text(key, needed=True) for key in ("name", "find", "replace"))
        return Patch(source, name, find, replace, fields.get("replace_all") in (True, "true"))
    if not (reason := redact(text("reason", needed=True)).strip()):
        raise FormatError(f"a {verb} needs a reason")
    if verb == "quarantine":
        return Quarantine(source, text("name", needed=True), reason)
    return Reject(source, reason)


def _source(reference: object, batch: Sequence[Queued]) -> Queued:
    if reference is None and len(batch) == 1:
        return batch[0]
    for number, queued in enumerate(batch, 1):
        if str(reference).strip().lower().removeprefix("candidate").strip(" #") == str(number):
            return queued
    raise FormatError(f"an action names the candidate {reference!r:.40}, which was not offered")
