"""Claude Code's hook events, which reach a command and the Agent SDK in the same shape."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from ..calls.call import printed, was_refused, without_envelope
from . import events
from .events import Fields, HostEvent, Kind, ReportedCall, required

NAME = "claude-code"
TOOL_EVENTS = ("PostToolUse", "PostToolUseFailure")
STOP_EVENTS = ("Stop", "SubagentStop")

_ENDED = ("completed", "failed", "killed", "stopped")
_MAX_CONTEXT = 9_999
_TRANSCRIPT_END = 16 * 1024 * 1024
_NOTIFICATION = r"\s*<(task.notification|subagent.notification|agent-message|teammate-message)\b"


def translate(fields: Fields) -> HostEvent | None:
    """Turn Claude Code's event into ours, or return None if it needs nothing done."""
    shell = {"shell_folder": folder} if isinstance(folder := fields.get("cwd"), str) else {}
    fields = {**fields, "cwd": os.environ.get("CLAUDE_PROJECT_DIR") or fields.get("cwd")}
    if (report := handed_back(fields)) is not None:
        return events.event(Kind.ANSWER, NAME, fields, text=report)
    is_batch = fields["hook_event_name"] == "PostToolBatch"
    if is_batch or fields["hook_event_name"] in TOOL_EVENTS:
        return events.event(
            Kind.CALLS, NAME, fields, calls=calls_in(fields), is_recap=is_batch, **shell
        )
    return translate_others(NAME, fields)


def translate_others(host: str, fields: Fields) -> HostEvent | None:
    """Translate an event that is not about a tool. Codex sends these in the same shape."""
    match fields["hook_event_name"]:
        case "UserPromptSubmit":
            prompt = required(fields, "prompt", str)
            if fields.get("source") in ("system", "poll_event") or re.match(_NOTIFICATION, prompt):
                return None  # The host reports on background work, such as a subagent's.
            kind = Kind.SUBAGENT if fields.get("agent_id") else Kind.PROMPT
            return events.event(kind, host, fields, text=prompt)
        case "SubagentStart":
            return events.event(Kind.SUBAGENT, host, fields)
        case "SessionStart" if fields.get("source") == "compact":
            return events.event(Kind.COMPACTION, host, fields)
        case "Stop" if is_last_stop(fields):
            return events.event(Kind.END, host, fields, text=last_answer(fields))
        case "Stop" | "SubagentStop":
            return events.event(Kind.ANSWER, host, fields, text=last_answer(fields))
        case "SessionEnd":
            return events.event(Kind.END, host, fields)
    return None


def reply(event: Fields, text: str) -> dict[str, Any]:
    """The reply that gives a text to the model. Every host takes it in this form."""
    if not text:
        return {}
    output = {"hookEventName": event["hook_event_name"], "additionalContext": text[:_MAX_CONTEXT]}
    return {"hookSpecificOutput": output}


def calls_in(fields: Fields) -> tuple[ReportedCall, ...]:
    """The calls in a tool event, without those that it marks as interrupted."""
    found: list[ReportedCall | None] = []
    if fields["hook_event_name"] == "PostToolBatch":
        found += map(_from_batch, required(fields, "tool_calls", list))
    elif fields["hook_event_name"] == "PostToolUse":
        found.append(_from_result(fields, required(fields, "tool_response", object)))
    elif not fields.get("is_interrupt"):
        found.append(_from_text(fields, required(fields, "error", str), True))
    return tuple(filter(None, found))


def _from_result(fields: Fields, result: object) -> ReportedCall | None:
    if not (isinstance(result, dict) and "stdout" in result):
        return events.call(fields, result)
    output = "\n".join(filter(None, (result["stdout"], result.get("stderr"))))
    if result.get("backgroundTaskId") or result.get("timedOutAfterMs"):
        return events.call(fields, output)._replace(is_running=True)
    # Otherwise the shell's command exited with 0.
    return None if result.get("interrupted") else events.call(fields, output, False)


def _from_batch(fields: Fields) -> ReportedCall | None:
    """Read one call of a batch, whose result is the text that the model gets.

    A batch also has the calls that were rejected before they ran, which no other event has.
    """
    required(fields, "tool_use_id", str)
    text = printed(fields.get("tool_response"))
    return _from_text(fields, text, text.startswith(("<tool_use_error>", "Exit code ")) or None)


def _from_text(fields: Fields, text: str, error: bool | None) -> ReportedCall:
    is_refused = was_refused(text)
    return events.call(fields, without_envelope(text), is_refused or error, is_refused)


def handed_back(fields: Fields) -> str | None:
    """A subagent's report, if the event has one. In auto mode, it comes through a tool."""
    if (fields["hook_event_name"], fields.get("tool_name")) != ("PostToolUse", "SubagentHandback"):
        return None
    return required(fields.get("tool_input"), "message", str)


def is_last_stop(fields: Fields) -> bool:
    """Whether the main agent stops, and no subagent is left whose report would start it again."""
    tasks = fields.get("background_tasks")
    return fields["hook_event_name"] == "Stop" and not any(
        isinstance(task, dict)
        and task.get("type") in ("subagent", "workflow")
        and task.get("status") not in _ENDED
        for task in (tasks if isinstance(tasks, list) else ())
    )


def end_of_transcript(path: object, size: int) -> bytes:
    """The last `size` bytes. They are empty if there is no such file."""
    if not os.path.isfile(name := os.path.expanduser(str(path or ""))):
        return b""
    with open(name, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read()


def last_answer(event: Fields) -> str:
    """The answer that a stop event gives, or else the one at the end of its transcript."""
    if isinstance(given := event.get("last_assistant_message"), str) and given:
        return given
    own = event["hook_event_name"] == "SubagentStop"
    path = event.get("agent_transcript_path" if own else "transcript_path")
    lines = end_of_transcript(path, _TRANSCRIPT_END).splitlines()
    texts: list[str] = []
    for line in reversed(lines):  # One answer is written as a record for each of its blocks.
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            record = json.loads(line)
            if record.get("isSidechain") and not own:
                continue
            if record["type"] == "user":
                break
            if record["type"] == "assistant":
                blocks = record["message"]["content"]
                blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
                texts[:0] = [str(block["text"]) for block in blocks if block["type"] == "text"]
    return "\n".join(texts)
