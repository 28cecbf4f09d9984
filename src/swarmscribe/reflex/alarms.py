"""Whether a loop that the counts suggest is real, and what the model is then told."""

from typing import NamedTuple

from .._base.text import lazy, one_line, visible
from ..calls.call import ToolCall, is_edit_tool
from ..calls.errors import reports_success, shows_success
from .detection import FoundLoop, Limits
from .loops import Level, Loop, message
from .summaries import READ_LENGTH, argument_names, ran_code

_DONE = lazy(
    r"(?i)\b(?:ok(?:ay)?|pass(?:ed|es|ing)?|success|done|complete[d]?|finished|valid|clean|good"
    r"|healthy|ready|built|compiled|generated|applied|patched|updated|modified|replaced|written"
    r"|wrote|saved|created|(?:re)?started|(?:re)?loaded|(?:re)?formatted|nothing to \w+)\b"
    r"|[✓✔√✅]|\[100%\]"
)
_WRONG_VALUE = lazy(r"(?i)\b(?:nan|undefined|wrong|incorrect|mismatch|not ok)\b")

_BY_OUTPUT = (Loop.SAME_OUTPUT, Loop.SAME_RESULT)


class Alarm(NamedTuple):
    level: Level
    loop: Loop
    calls: int
    message: str


def alarm_for(call: ToolCall, group: str, found: FoundLoop | None, limits: Limits) -> Alarm | None:
    """The alarm, if any, for a call to the tool or program `group`."""
    if call.blocked:
        from .capabilities import is_destructive  # It loads the parser, which few hooks need.

        found = found if is_destructive(call) else FoundLoop(Level.TRIGGER, Loop.REFUSED, 1)
    if found is None or (found.loop in _BY_OUTPUT and not looks_wrong(call)):
        return None
    level, loop, count = found
    # Agents look at several files at once, so one wrong idea of the layout fails many calls.
    is_few = loop is Loop.SAME_ERROR and count < 2 * limits.failures
    if is_few and is_a_wrong_guess(call):
        return None
    if loop is Loop.SAME_CALL and level is Level.TRIGGER and not call.text.strip():
        loop = Loop.NO_OUTPUT
    tool = one_line(visible(group or call.tool), 60)
    return Alarm(level, loop, count, message(loop, level, tool, count))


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
    from ..calls.shell import is_path

    return any(is_path(name) and name in call.output[:READ_LENGTH] for name in argument_names(call))
