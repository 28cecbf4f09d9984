"""What happens in a conversation, in terms that are the same for every host."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

from .._base.failures import FormatError

T = TypeVar("T")

Fields = Mapping[str, Any]
"""An event as its host sends it."""


class Kind(Enum):
    PROMPT = auto()
    SUBAGENT = auto()
    """A subagent starts."""
    CALLS = auto()
    COMPACTION = auto()
    """The conversation has been replaced by a summary."""
    HANDOVER = auto()
    """Another agent makes the next calls, in a host that does not say which agent makes a call."""
    ANSWER = auto()
    """An agent has answered, and the task goes on."""
    END = auto()
    """The task is over, with or without an answer."""


class ReportedCall(NamedTuple):
    """The first five fields are the arguments of `Task.observe`."""

    tool: str
    args: object
    result: object
    error: bool | None = None
    blocked: bool = False
    id: str = ""
    is_running: bool = False
    """Whether the command goes on in the background, so that its outcome is not known."""


class HostEvent(NamedTuple):
    kind: Kind
    host: str
    session: str
    folder: str
    subagent: str
    """The subagent's id. It is empty for the conversation's main agent."""
    role: str
    """The agent's type, such as `code-reviewer`, if the host gives it."""
    text: str = ""
    """The prompt or the answer."""
    calls: tuple[ReportedCall, ...] = ()
    is_recap: bool = False
    """Whether the event lists a batch of calls, some of which earlier events have reported."""
    is_heard: bool = True
    """False if the host would not show a reply to the model."""
    may_have_forgotten: bool = False
    """Whether the conversation may have been compacted without an event that says so."""
    shell_folder: str = ""
    """Where the shell is after the calls, in a host whose shell keeps its folder between them."""


def event(kind: Kind, host: str, fields: Fields, **more: Any) -> HostEvent:
    """An event with the fields that all hosts name alike."""
    names = ("session_id", "cwd", "agent_id", "agent_type")
    session, folder, subagent, role = (str(fields.get(name) or "") for name in names)
    return HostEvent(kind, host, session, folder, subagent[:200], role, **more)


def required(fields: object, name: str, sort: type[T]) -> T:
    """The value of a field. Another client that runs a host's hooks may send other fields."""
    if not (isinstance(fields, Mapping) and name in fields):
        raise FormatError(f"the event is of an unknown shape: it has no {name}")
    if not isinstance(value := fields[name], sort):
        raise FormatError(f"the event is of an unknown shape: {name} is no {sort.__name__}")
    return value


def call(
    fields: Fields, result: object, error: bool | None = None, blocked: bool = False
) -> ReportedCall:
    """The call that an event is about, with the result that its host's module has read."""
    tool, id = required(fields, "tool_name", str), str(fields.get("tool_use_id") or "")
    return ReportedCall(tool, fields.get("tool_input"), result, error, blocked, id)
