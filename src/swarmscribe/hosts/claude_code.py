"""Claude Code's hook events, which reach a command and the Agent SDK in the same shape."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..reflex import Reflex

TOOL_EVENTS = ("PostToolUse", "PostToolUseFailure")
STOP_EVENTS = ("Stop", "SubagentStop")
EVENTS = ("UserPromptSubmit", *TOOL_EVENTS, *STOP_EVENTS)
MAX_CONTEXT = 9_999

_TRANSCRIPT_END = 16 * 1024 * 1024


def reply(event: Mapping[str, Any], text: str) -> dict[str, Any]:
    if not text:
        return {}
    output = {"hookEventName": event["hook_event_name"], "additionalContext": text[:MAX_CONTEXT]}
    return {"hookSpecificOutput": output}


def observe(reflex: "Reflex", event: Mapping[str, Any]) -> str:
    """The reflex's message, if it has one."""
    if event.get("is_interrupt"):
        return ""
    tool, args, result = event["tool_name"], event.get("tool_input"), event.get("tool_response")
    if event["hook_event_name"] == "PostToolUseFailure":
        from ..traces.refusals import was_declined, was_refused

        if was_declined(error := str(event.get("error"))):
            return ""
        return reflex.observe(tool, args, error, error=True, blocked=was_refused(error)).message
    if isinstance(result, dict) and "stdout" in result:
        result = f"{result['stdout']}{result.get('stderr') or ''}"
    return reflex.observe(tool, args, result).message


def last_answer(event: Mapping[str, Any]) -> str:
    if isinstance(given := event.get("last_assistant_message"), str) and given:
        return given
    own = event["hook_event_name"] == "SubagentStop"
    path = os.path.expanduser(
        event.get("agent_transcript_path" if own else "transcript_path") or ""
    )
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TRANSCRIPT_END))
        lines = file.read().splitlines()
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
