"""What a task keeps of its calls until it ends."""

from typing import NamedTuple

from .._base.redaction import redact, redact_ends
from .._base.text import one_line, visible
from ..calls.call import CallOutcome, ToolCall, folder_of, place_of, without_envelope
from ..calls.errors import MAX_LINE
from ..calls.shell import MAX_COMMAND, commands_in

MAX_STEPS = 1000
_ENDING = 1000
_LONG_TEXT = 200
_MAX_CUTS = 100


class TaskStep(NamedTuple):
    agent: str
    command: str
    """The command line. It is empty if the tool is not a shell."""
    failed: bool
    errors: tuple[str, ...]
    edits: tuple[str, ...]
    output: str
    """The start and the end of what it printed."""
    is_unknown: bool = False
    """Whether nothing shows if it failed or succeeded."""
    is_redacted: bool = False
    tool: str = ""
    place: str = ""
    """The folder in which a shell was told to start, or the file that another tool was used on."""
    is_blocked: bool = False


def step_of(agent: str, call: ToolCall) -> TaskStep:
    command = call.command or ""
    place = redact(folder_of(call.args)) if command else place_of(call.args)
    output = call.output if command or call.blocked else ""
    if len(command) > MAX_COMMAND:
        command = _without_long_texts(command)
    if len(output) > 2 * _ENDING:  # A credential that is cut in two could no longer be recognised.
        output = redact_ends(output, _ENDING)
    if len(output) > 2 * _ENDING:
        output = f"{output[:_ENDING]}\n{output[-_ENDING:]}"
    lines = tuple(error.line for error in call.errors)
    if call.blocked and (refusal := without_envelope(redact(output)).strip()):
        lines = (one_line(visible(refusal.partition("\n")[0]), MAX_LINE),)
    is_unknown = call.outcome in (CallOutcome.UNKNOWN, CallOutcome.CANCELLED)
    step = TaskStep(agent, command, call.failed, lines, call.edits, output, is_unknown)
    return step._replace(tool=call.tool, place=place, is_blocked=call.blocked)


def _without_long_texts(line: str) -> str:
    """A command line without the long texts that it quotes, or "" if it stays too long."""
    for command in commands_in(line)[:_MAX_CUTS]:
        if command.input and len(command.input) > _LONG_TEXT:
            line = line.replace(command.input, "…\n", 1)
        for word in (word for word in command.written if len(word) > _LONG_TEXT):
            line = line.replace(word, "'…\n'", 1)
    return line if len(line) <= MAX_COMMAND else ""


def redacted(step: TaskStep) -> TaskStep:
    """A step as it may be written down: without credentials, or the text of files that it read."""
    if step.is_redacted:
        return step
    if not (step.is_blocked or any(part.does_work for part in commands_in(step.command))):
        step = step._replace(output="")
    return step._replace(command=redact(step.command), output=redact(step.output), is_redacted=True)
