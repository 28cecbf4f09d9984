"""Copilot CLI's hook events. They have no name, so each is known by its fields."""

import json
import os
import re
import time
from contextlib import suppress
from typing import Any

from .._base.failures import StorageError
from ..calls.results import COPILOT_SHELLS, from_copilot
from . import events
from .claude_code import end_of_transcript
from .events import Fields, HostEvent, Kind, ReportedCall, required
from .state import recalled, remembered

NAME = "copilot"

_CLAUDE_EVENTS = ("UserPrompt", "PostTool", "Stop", "Subagent", "Session")
_SAVED = r"Output too large to read at once .* Saved to: (.*-copilot-tool-output-.*)"
_ADDED = '\n\nTool "'
_AUTOPILOT = "You have not yet marked the task as complete"
_TRANSCRIPT_END = 16 * 1024 * 1024
_OUTPUT_END = 256 * 1024
_PATIENCE = 2.0
"""The seconds to wait for the transcript, which Copilot writes about 0.1 seconds late."""


def is_sender(fields: Fields) -> bool:
    """Whether Copilot sent the event, to its own hook or to the one in Claude Code's settings."""
    if "hook_event_name" not in fields:
        return True
    if not fields["hook_event_name"].startswith(_CLAUDE_EVENTS):
        return False
    # Claude Code itself always names its transcript, and gives neither a time nor a reason to stop.
    return "timestamp" in fields and ("transcript_path" not in fields or "stop_reason" in fields)


def translate(fields: Fields) -> HostEvent | None:
    if "hook_event_name" in fields:
        return None  # Copilot would drop the reply to Claude Code's hook, so nothing may count.
    is_subagent = bool(fields.get("agentId"))
    if "transformedPrompt" in fields:
        prompt = required(fields, "prompt", str)
        if is_subagent:
            with suppress(OSError, StorageError), remembered(NAME, fields["agentId"]) as state:
                state["session"] = _session_of(fields)
            return _event(Kind.SUBAGENT, fields)
        return None if prompt.startswith(_AUTOPILOT) else _event(Kind.PROMPT, fields, text=prompt)
    if "toolName" in fields:
        return _event(Kind.CALLS, fields, calls=(_call(fields),))
    if "trigger" in fields:
        return _event(Kind.COMPACTION, fields, is_heard=False)
    if "response" in fields:
        return _event(Kind.ANSWER, fields, text=required(fields, "response", str))
    if is_subagent:
        return None  # Its stop is reported twice, and only the other event has its answer.
    if "stopReason" in fields:
        records = _records(fields)
        kind = Kind.ANSWER if _waits_for_subagents(records) else Kind.END
        return _event(kind, fields, text=_last_answer(records))
    # With --prompt, a session is "complete" after each answer, even while a subagent still works.
    return _event(Kind.END, fields) if fields.get("reason", "complete") != "complete" else None


def reply(fields: Fields, text: str) -> dict[str, Any]:
    """The reply that gives a text to the model."""
    if text and "transformedPrompt" in fields:
        return {"modifiedTransformedPrompt": f"{fields['transformedPrompt']}\n\n{text}"}
    return {"additionalContext": text} if text else {}


def _event(kind: Kind, fields: Fields, **more: Any) -> HostEvent:
    agent = {"agent_id": fields.get("agentId"), "agent_type": fields.get("agentType")}
    common = {"session_id": _session_of(fields), "cwd": fields.get("cwd"), **agent}
    return events.event(kind, NAME, common, **more)


def _session_of(fields: Fields) -> str:
    """The main agent's session. A subagent's event names only its parent, which may be another."""
    if not (parent := str(fields.get("parentAgentId") or "")):
        return required(fields, "sessionId", str)
    with suppress(OSError, StorageError, KeyError):
        return str(recalled(NAME, parent)["session"])
    return parent


def _call(fields: Fields) -> ReportedCall:
    tool, args = required(fields, "toolName", str), fields.get("toolArgs")
    if "error" in fields:
        return ReportedCall(tool, args, required(fields, "error", str), True)
    text = required(required(fields, "toolResult", dict), "textResultForLlm", str)
    shell = tool.removeprefix("read_")
    if shell not in COPILOT_SHELLS:
        return ReportedCall(tool, args, text)
    output, error, is_running, name = from_copilot(text)
    if saved := re.match(_SAVED, output):  # The text has only the first lines, and so no error.
        with suppress(OSError, ValueError):
            output = end_of_transcript(saved[1], _OUTPUT_END).decode(errors="replace") or output
    if tool != shell and error is not None and (first := _start_of_command(fields, name)):
        tool, args = shell, first
    return ReportedCall(tool, args, output, error, is_running=is_running)


# What only the transcript says


def _records(fields: Fields) -> list[dict[str, Any]]:
    """The transcript's last records, once it has reached this event."""
    home = os.environ.get("COPILOT_HOME") or "~/.copilot"
    usual = os.path.join(home, "session-state", _session_of(fields), "events.jsonl")
    path, deadline = fields.get("transcriptPath") or usual, time.monotonic() + _PATIENCE
    mark = f'"timestamp":{fields.get("timestamp")}'.encode()  # It records each hook's event too.
    while (end := end_of_transcript(path, _TRANSCRIPT_END)) and mark not in end:
        if time.monotonic() > deadline:
            break
        time.sleep(0.02)
    records = []
    for line in end.split(b"\n"):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            record = json.loads(line)
            records.append(record["data"] | {"type": record["type"], "by": record.get("agentId")})
    return records


def _start_of_command(fields: Fields, shell: str) -> object:
    """The arguments of the last call that left a command running in this shell."""
    calls, found = {}, None
    for record in _records(fields):
        with suppress(LookupError, TypeError, AttributeError):
            if record["type"] == "tool.execution_start" and record["toolName"] in COPILOT_SHELLS:
                calls[record["toolCallId"]] = record["arguments"]
            elif record["type"] == "tool.execution_complete":
                # What a hook added, such as our advice, follows the result.
                read = from_copilot(record["result"]["content"].partition(_ADDED)[0])
                if read.is_running and read.shell == shell:
                    found = calls[record["toolCallId"]]
    return found


def _waits_for_subagents(records: list[dict[str, Any]]) -> bool:
    is_working: dict[object, bool] = {}
    for record in records:
        if record["type"] in ("session.shutdown", "session.resume", "abort"):
            is_working.clear()
        elif record["type"] in ("subagent.started", "subagent.completed", "subagent.failed"):
            is_working[record["by"]] = record["type"] == "subagent.started"
    return any(is_working.values())


def _last_answer(records: list[dict[str, Any]]) -> str:
    """The main agent's last message. In autopilot, it answers through a tool."""
    for record in reversed(records):
        if record["type"] == "user.message" and not record["by"]:
            break
        if record["type"] == "assistant.message" and not record["by"]:
            texts = [record.get("content")]
            with suppress(LookupError, TypeError):
                calls = record["toolRequests"]
                texts += (c["arguments"]["summary"] for c in calls if c["name"] == "task_complete")
            return "\n\n".join(str(text) for text in texts if text)
    return ""
