"""Building a `ToolCall` from what a host reports, with its outcome, its errors and its edits."""

import json
from collections.abc import Mapping
from contextlib import suppress

from .call import CallOutcome, ToolCall, command_of
from .commands import commands_in
from .edits import edited_files
from .errors import ends_in_complaint, find_errors
from .outcome import outcome_of, runs_code
from .results import as_text, exit_code, printed, verdict
from .shell import placed

_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory")


def read_call(
    tool: object, args: object, result: object, error: object = None, blocked: object = False
) -> ToolCall:
    """Analyse a call. `error` is whether the host says that it failed, or None if unknown."""
    name, args, text = str(tool), _parsed(args), as_text(result)
    command = command_of(name, args)
    output, code = (text, None) if text is result else (printed(result), exit_code(result))
    commands = commands_in(command, _folder(args)) if command else ()
    call = ToolCall(name, args, command, commands, text, output, blocked=bool(blocked))
    if error is None:
        error = verdict(result) if code is None else code != 0
    outcome = outcome_of(call, None if error is None else bool(error), code)
    if outcome is CallOutcome.CANCELLED:
        return call._replace(outcome=outcome)
    # A pipe may have left only the end of an error, which does not prove a failure.
    is_doubtful = outcome is CallOutcome.UNKNOWN and ends_in_complaint(output)
    if not (outcome is CallOutcome.FAILED or is_doubtful):
        return call._replace(outcome=outcome, edits=edited_files(call))
    if command is None and not runs_code(name) and "Traceback" not in output:
        output = output.lstrip().partition("\n")[0]  # The rest quotes the tool's input.
    # A command line may have edited a file before a later part of it failed.
    edits = edited_files(call) if command else ()
    return call._replace(outcome=outcome, errors=find_errors(output), edits=edits)


def _parsed(args: object) -> object:
    """Some frameworks give a call's arguments as JSON text."""
    if isinstance(args, str) and args.lstrip().startswith("{"):
        with suppress(ValueError):
            return json.loads(args)
    return {} if args is None else args


def _folder(args: object) -> str:
    """The folder in which a shell tool was told to start."""
    given = (args[key] for key in _FOLDER_KEYS if key in args) if isinstance(args, Mapping) else ()
    return next((placed(path, ".") for path in given if isinstance(path, str)), ".")
