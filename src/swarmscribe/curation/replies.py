"""Parsing a model's reply into a curator's decisions."""

import re
from collections.abc import Sequence
from typing import Any

from .._base.failures import FormatError
from .._base.model import objects_with
from .._base.redaction import redact
from ..candidates.model import Candidate
from .curators import Create, Fold, Patch, Quarantine, Reject, Ruling, Rulings
from .rules import strings

MAX_REPLY = 500_000
_PLACEHOLDER = re.compile(r"\s*(?:<[^<>]*>|\.\.\.)\s*")


def read_reply(reply: str, batch: Sequence[Candidate]) -> Rulings:
    """The whole, well-formed actions in a reply, and what is wrong with the others."""
    if len(reply) > MAX_REPLY:
        return Rulings(problems=[f"the reply is past the limit of {MAX_REPLY:,} characters"])
    actions, problems = [], []
    muddled = set()
    for fields in objects_with("action", reply):
        source = None
        try:
            source = _source(fields.get("candidate"), batch)
            actions.append(_action(fields, source))
        except FormatError as error:
            problems.append(str(error))
            muddled.add(id(source))
    # If one of a candidate's actions is malformed, the others alone may not be what was meant.
    actions = [action for action in actions if id(action.candidate) not in muddled]
    ending = reply[reply.rfind("}") + 1 :]
    if "{" in ending or ("]" not in ending and re.search(r"\[\s*\{", reply)):
        # A quarantine often comes just before the entry that replaces it, which was then cut off.
        followed = {
            id(action.candidate) for action in actions if not isinstance(action, Quarantine)
        }
        if any(id(action.candidate) not in followed for action in actions):
            problems.append("the reply was cut off after a quarantine")
        actions = [action for action in actions if id(action.candidate) in followed]
    if not actions and not problems:
        problems.append(f"the reply has no JSON action: {redact(reply)!r:.120}")
    return Rulings(actions, problems)


def _action(fields: dict[str, Any], source: Candidate) -> Ruling:
    verb = str(fields["action"]).strip().lower()
    if verb not in ("create", "fold", "merge", "patch", "quarantine", "reject"):
        raise FormatError(f"{verb!r:.40} is not an action")

    def text(key: str, *, needed: bool = False) -> str:
        value = fields.get(key)
        if value is None and not needed:
            return ""
        if not isinstance(value, str) or (
            key not in ("find", "replace") and _PLACEHOLDER.fullmatch(value)
        ):
            raise FormatError(f"a {verb} needs text as its {key}, not {redact(repr(value)):.60}")
        return value

    if verb == "create":
        return Create(
            source,
            name=text("name"),
            description=text("description"),
            body=text("body"),
            tags=strings(fields.get("tags")),
            required_tools=strings(fields.get("required_tools")),
        )
    if verb in ("fold", "merge"):
        return Fold(source, name=text("name", needed=True), body=text("body"))
    if verb == "patch":
        texts = {key: text(key, needed=True) for key in ("name", "find", "replace")}
        return Patch(source, **texts, replace_all=fields.get("replace_all") in (True, "true"))
    if not (reason := text("reason", needed=True).strip()):
        raise FormatError(f"a {verb} needs a reason")
    if verb == "quarantine":
        return Quarantine(source, name=text("name", needed=True), reason=reason)
    return Reject(source, reason=reason)


def _source(reference: object, batch: Sequence[Candidate]) -> Candidate:
    if reference is None and len(batch) == 1:
        return batch[0]
    for number, candidate in enumerate(batch, 1):
        if str(reference).strip().lower().removeprefix("candidate").strip(" #") == str(number):
            return candidate
    raise FormatError(f"an action names the candidate {reference!r:.40}, which was not offered")
