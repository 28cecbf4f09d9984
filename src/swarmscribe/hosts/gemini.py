"""Gemini CLI's hook events."""

import re

from ..calls.call import printed
from . import events
from .events import Fields, HostEvent, Kind, required

NAME = "gemini"
SUBAGENT_TOOL = "invoke_agent"

_UNTRUSTED = r"\A<untrusted_context[^>\n]*>\n|\n</untrusted_context>\Z"
_STATUS = r"(?:\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): [^\n]*)*\Z"
_STATUS_LENGTH = 2000


def is_sender(fields: Fields) -> bool:
    return fields["hook_event_name"] in ("BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent")


def translate(fields: Fields) -> HostEvent | None:
    match fields["hook_event_name"]:
        case "BeforeAgent":
            # Another hook's context may come before the user's words.
            prompt = required(fields, "prompt", str).rpartition("</hook_context>")[2].strip()
            return events.event(Kind.PROMPT, NAME, fields, text=prompt, may_have_forgotten=True)
        case "AfterAgent":
            answer = required(fields, "prompt_response", str)
            return events.event(Kind.END, NAME, fields, text=answer)
    if fields.get("tool_name") == SUBAGENT_TOOL:
        return events.event(Kind.HANDOVER, NAME, fields)
    if fields["hook_event_name"] == "BeforeTool":
        return None
    response = required(fields, "tool_response", dict)
    output = re.sub(_UNTRUSTED, "", printed(required(response, "llmContent", object)))
    error: bool | None = None
    is_running = False
    if fields.get("tool_name") == "run_shell_command":
        if output.startswith("Command was cancelled by user"):
            return None
        is_running = re.match("Command (moved to|is running in) background", output) is not None
        output, error = _from_shell(output)
    # If the tool itself fails, the model is shown that error and no hook's context.
    problem = response.get("error")
    call = events.call(fields, output or printed(problem), bool(problem) or error)
    call = call._replace(is_running=is_running)
    return events.event(Kind.CALLS, NAME, fields, calls=(call,), is_heard=not problem)


def _from_shell(report: str) -> tuple[str, bool | None]:
    """The command's own output, and whether it failed. The process ids differ in every report."""
    if report.startswith("Command was automatically cancelled"):  # It timed out.
        return report, True
    found = re.search(_STATUS, report[-_STATUS_LENGTH:])
    if not (found and found[0] and report.startswith("Output: ")):
        return report, None
    output = report.removesuffix(found[0]).removeprefix("Output: ")
    has_failed = re.search(r"(?:Exit Code|Signal): -?(?:[1-9]|SIG)", found[0]) is not None
    return "" if output == "(empty)" else output, has_failed
