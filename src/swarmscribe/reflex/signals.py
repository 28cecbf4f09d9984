"""What the reflex says of one tool call."""

import attrs

from .._base.text import one_line, visible
from ..calls.call import ToolCall
from .capabilities import is_destructive
from .detection import FoundLoop, Limits, call_text, excerpt, is_a_wrong_guess, looks_wrong
from .loops import Level, Loop, Trigger, message

_BY_OUTPUT = (Loop.SAME_OUTPUT, Loop.SAME_RESULT)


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


def signal_of(call: ToolCall, group: str, found: FoundLoop | None, limits: Limits) -> Signal:
    """The signal for a call to the tool or program `group`, in which a loop may have been found."""
    if call.blocked and not is_destructive(call):
        found = FoundLoop(Level.TRIGGER, Loop.REFUSED, 1)
    if found is None or (found.loop in _BY_OUTPUT and not looks_wrong(call)):
        return OK
    level, loop, count = found
    # Agents look at several files at once, so one wrong idea of the layout fails many calls.
    is_few = loop is Loop.SAME_ERROR and count < 2 * limits.failures
    if is_few and is_a_wrong_guess(call):
        return OK
    if loop is Loop.SAME_CALL and level is Level.TRIGGER and not call.text.strip():
        loop = Loop.NO_OUTPUT
    return Signal(
        level=level,
        trigger=loop.trigger,
        message=message(loop, level, one_line(visible(group or call.tool), 60), count),
        count=count,
        call=call_text(call.tool, call.args),
        result=excerpt(call.text),
        error=call.failed or call.blocked,
    )
