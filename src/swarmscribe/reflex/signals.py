"""What the reflex says of one tool call."""

import attrs

from .._base.redaction import redact_ends, visible_after_redaction
from .._base.text import one_line, shorten
from ..calls.call import ToolCall, as_text, command_of
from .detection import Alarm
from .loops import Level, Trigger

END_LENGTH = 300
"""How much of each end of a long text is kept."""


@attrs.frozen(kw_only=True)
class Signal:
    """What the reflex makes of one tool call. It is the record of a cycle's DETECT step.

    At `Level.OK`, all the other fields keep their defaults.

    Attributes:
        level: Whether all is well, or this is a warning or a trigger.
        trigger: The rule that fired, or that a warning is about.
        message: A few sentences to give to the model.
        count: How many times the call, the error, the output or the revert has now occurred.
        call: The tool and its arguments, as one short line with credentials redacted.
        result: The start and the end of the call's result, as one line with credentials redacted.
            For a request, it is the reason that was given.
        error: Whether the call failed or was blocked.
    """

    level: Level = Level.OK
    trigger: Trigger | None = None
    message: str = ""
    count: int = 0
    call: str = ""
    result: str = ""
    error: bool = False


OK = Signal()


def signal_of(alarm: Alarm, call: ToolCall) -> Signal:
    return Signal(
        level=alarm.level,
        trigger=alarm.loop.trigger,
        message=alarm.message,
        count=alarm.calls,
        call=call_text(call.tool, call.args),
        result=excerpt(call.text),
        error=call.failed or call.blocked,
    )


def excerpt(value: object) -> str:
    """One line with both ends of a text: an error may open a result, or close it."""
    text = visible_after_redaction(one_line(redact_ends(as_text(value).strip(), END_LENGTH)))
    return text if len(text) <= 2 * END_LENGTH else f"{text[:END_LENGTH]} … {text[-END_LENGTH:]}"


def call_text(tool: str, args: object) -> str:
    """A call as one short line, with credentials redacted."""
    command = command_of(tool, args)
    return shorten(excerpt(f"{tool} {as_text(args)}" if command is None else command), 200)
