"""Building a `ToolCall` from what a host reports, with its errors and its edits."""

import json
import re
from contextlib import suppress

from .call import ALARMS, ToolCall, command_of
from .edits import edited_files
from .results import as_text, exit_code, printed

_HIDES_STATUS = re.compile(r"[|;\n]")


def read_call(
    tool: object, args: object, result: object, error: object = None, blocked: object = False
) -> ToolCall:
    """Analyse a call. `error` is whether the host says that it failed, or None if unknown."""
    name, args, text = str(tool), _parsed(args), as_text(result)
    command = command_of(name, args)
    output = text if text is result else printed(result)
    if error is None and (code := exit_code(result)) is not None:
        error = code != 0
    call = ToolCall(
        name, args, command, text, output, bool(error), bool(blocked), has_status=error is not None
    )
    in_doubt = error is None or (not error and command and _HIDES_STATUS.search(command))
    if (error and command) or (in_doubt and any(map(output.lower().__contains__, ALARMS))):
        from .failure import has_failed  # Its patterns are slow to compile, and most calls pass.

        call = call._replace(failed=has_failed(call, None if error is None else bool(error)))
    return call if call.blocked else _with_effects(call)


def _with_effects(call: ToolCall) -> ToolCall:
    edits = edited_files(call.tool, call.args, call.command)
    if not call.failed:
        return call._replace(edits=edits) if edits else call
    from .errors import find_errors

    # A command line may have edited a file before a later part of it failed.
    return call._replace(errors=find_errors(call.output), edits=edits if call.command else ())


def _parsed(args: object) -> object:
    """Some frameworks give a call's arguments as JSON text."""
    if isinstance(args, str) and args.lstrip().startswith("{"):
        with suppress(ValueError):
            return json.loads(args)
    return {} if args is None else args
