"""What the reflex says of one tool call."""

from enum import Enum, StrEnum, auto

import attrs


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    TRIGGER = "trigger"


class Trigger(StrEnum):
    REPEATED = "repeated"
    BLOCKED = "blocked"
    EMPTY = "empty"
    FAILING = "failing"
    REQUESTED = "requested"


@attrs.frozen(kw_only=True)
class Signal:
    """The record of DETECT. At the level `ok`, the other fields are empty."""

    level: Level = Level.OK
    trigger: Trigger | None = None
    """What fired, or what a warning is of."""
    message: str = ""
    """A few sentences for the model."""
    count: int = 0
    call: str = ""
    """The tool and its arguments in one short line, without credentials."""
    result: str = ""
    """The two ends of the result, likewise; or the reason for a request."""
    error: bool = False


class Loop(Enum):
    """The ways of being stuck. Several share a trigger, and differ in what the model is told."""

    SAME_CALL = auto()
    NO_OUTPUT = auto()
    SAME_ERROR = auto()
    LASTING_ERROR = auto()
    SAME_OUTPUT = auto()
    REVERTS = auto()
    REFUSED = auto()
    REQUESTED = auto()

    @property
    def trigger(self) -> Trigger:
        return _MEANINGS[self][0]


_MEANINGS = {
    Loop.SAME_CALL: (
        Trigger.REPEATED,
        "You have made this {tool} call {count} times with the same result.",
    ),
    Loop.NO_OUTPUT: (
        Trigger.EMPTY,
        "This {tool} call gave nothing, and you have made it {count} times.",
    ),
    Loop.SAME_ERROR: (
        Trigger.FAILING,
        "{count} {tool} calls in a row have failed with the same error.",
    ),
    Loop.LASTING_ERROR: (
        Trigger.FAILING,
        "This error has now come {count} times, whatever you edited between.",
    ),
    Loop.SAME_OUTPUT: (
        Trigger.REPEATED,
        "This {tool} call has given the same output {count} times, whatever you edited between.",
    ),
    Loop.REVERTS: (
        Trigger.REPEATED,
        "You have now reverted {count} failed attempts to change the same code.",
    ),
    Loop.REFUSED: (
        Trigger.BLOCKED,
        "Safe mode refused this {tool} call. Do not work around the refusal.",
    ),
    Loop.REQUESTED: (Trigger.REQUESTED, "A check on your progress was requested."),
}


def message(loop: Loop, level: Level, tool: str, count: int) -> str:
    if level is Level.WARN:
        return (
            f"You have made this {tool} call {count} times, and nothing changed. "
            "Do not repeat it: use the result that you have, or try another way."
        )
    seen = _MEANINGS[loop][1].format(tool=tool, count=count)
    return (
        f"{seen} Stop and restate the objective. Name the likely cause and run one small "
        "read-only check of it, or report that you are stuck."
    )
