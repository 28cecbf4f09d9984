"""What the reflex says of one tool call."""

import attrs

from .._base.redaction import redact_ends, visible_after_redaction
from .._base.text import lazy, one_line, shorten, visible
from ..calls.call import ToolCall, as_text, command_of, is_edit_tool
from ..calls.errors import reports_success, shows_success
from ..calls.shell import is_path
from .capabilities import is_destructive
from .detection import FoundLoop, Limits
from .loops import Level, Loop, Trigger, message
from .summaries import READ_LENGTH, argument_names, ran_code

END_LENGTH = 300
"""How much of each end of a long text is kept."""
_DONE = lazy(
    r"(?i)\b(?:ok(?:ay)?|pass(?:ed|es|ing)?|success|done|complete[d]?|finished|valid|clean|good"
    r"|healthy|ready|built|compiled|generated|applied|patched|updated|modified|replaced|written"
    r"|wrote|saved|created|(?:re)?started|(?:re)?loaded|(?:re)?formatted|nothing to \w+)\b"
    r"|[✓✔√✅]|\[100%\]"
)
_WRONG_VALUE = lazy(r"(?i)\b(?:nan|undefined|wrong|incorrect|mismatch|not ok)\b")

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


def looks_wrong(call: ToolCall) -> bool:
    """Whether a successful call's output may be a wrong value, and is not a success message."""
    # A package manager echoes the script that it runs, after a ">" or a "$".
    ending = call.output[-READ_LENGTH:].splitlines()
    lines = [line for line in ending if line.strip() and line[0] not in ">$"]
    if not lines or shows_success(call.output):
        return False
    is_done = _DONE.search(lines[-1]) or reports_success(lines[-1])
    return not is_done or _WRONG_VALUE.search(lines[-1]) is not None


def is_a_wrong_guess(call: ToolCall) -> bool:
    """Whether a failed call only looked for a file, and its error names that file."""
    if is_edit_tool(call.tool) or ran_code(call):
        return False
    return any(is_path(name) and name in call.output[:READ_LENGTH] for name in argument_names(call))


def excerpt(value: object) -> str:
    """One line with both ends of a text: an error may open a result, or close it."""
    text = visible_after_redaction(one_line(redact_ends(as_text(value).strip(), END_LENGTH)))
    return text if len(text) <= 2 * END_LENGTH else f"{text[:END_LENGTH]} … {text[-END_LENGTH:]}"


def call_text(tool: str, args: object) -> str:
    """A call as one short line, with credentials redacted."""
    command = command_of(tool, args)
    return shorten(excerpt(f"{tool} {as_text(args)}" if command is None else command), 200)
