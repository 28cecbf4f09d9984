"""The ways of being stuck, and what the model is told about each."""

from enum import Enum, StrEnum, auto


class Level(StrEnum):
    """How strongly a `Signal` says that the agent is stuck.

    Attributes:
        OK: There is no sign of a loop.
        WARN: One more repeat of this call will be a trigger, or varied calls give one result.
        TRIGGER: The agent is taken to be stuck. `Reflex.recover` accepts such a signal.
    """

    OK = "ok"
    WARN = "warn"
    TRIGGER = "trigger"


class Trigger(StrEnum):
    """The rule that noticed a loop.

    Attributes:
        REPEATED: A call keeps giving the same result, a program's output stays the same after each
            edit, or a file keeps being edited and reverted.
        BLOCKED: The host's safe mode refused a call that is not known to be destructive.
        EMPTY: A call keeps giving no output.
        FAILING: Calls keep failing with the same error.
        REQUESTED: Someone asked for a check with `Reflex.request`.
    """

    REPEATED = "repeated"
    BLOCKED = "blocked"
    EMPTY = "empty"
    FAILING = "failing"
    REQUESTED = "requested"


class Loop(Enum):
    """The ways of being stuck. Several share a trigger, and differ in what the model is told."""

    SAME_CALL = auto()
    NO_OUTPUT = auto()
    SAME_ERROR = auto()
    LASTING_ERROR = auto()
    SAME_OUTPUT = auto()
    SAME_RESULT = auto()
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
    Loop.SAME_RESULT: (
        Trigger.REPEATED,
        "Your last {count} {tool} calls gave the same result, although you varied them.",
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
    seen = _MEANINGS[loop][1].format(tool=tool, count=count)
    if loop is Loop.SAME_RESULT:
        return f"{seen} Use the result that you have, or try another way."
    if level is Level.WARN:
        return (
            f"You have made this {tool} call {count} times, and nothing changed. "
            "Do not repeat it: use the result that you have, or try another way."
        )
    return (
        f"{seen} Stop and restate the objective. Name the likely cause and run one small "
        "read-only check of it, or report that you are stuck."
    )
