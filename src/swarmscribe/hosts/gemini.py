"""Gemini CLI's hook events."""

from ..calls.call import printed
from ..calls.results import from_gemini
from . import events
from .events import Fields, HostEvent, Kind, required

NAME = "gemini"
SUBAGENT_TOOL = "invoke_agent"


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
    text = printed(required(response, "llmContent", object))
    if not (result := from_gemini(fields.get("tool_name"), text)):
        return None
    # If the tool itself fails, the model is shown that error and no hook's context.
    problem = response.get("error")
    call = events.call(fields, result.output or printed(problem), bool(problem) or result.error)
    call = call._replace(is_running=result.is_running)
    return events.event(Kind.CALLS, NAME, fields, calls=(call,), is_heard=not problem)
