"""Codex's hook events. They are like Claude Code's, except for how a tool's result is given.

A model's script causes one event for each tool that it calls. A command's event comes only when the
model has collected its end, so a command that is still running is never seen.
"""

import json
from contextlib import suppress

from ..calls.results import from_codex, path_of
from . import claude_code, events
from .events import Fields, HostEvent, Kind, required

NAME = "codex"

_ROLLOUT_ENDS = (256 * 1024, 64 * 1024 * 1024)
"""How far back a command's record is sought. It is far back only if the model collects it late."""
_NAMESPACES = ("collaboration", "multi_agent_v1", "clock")
"""Codex puts these before a tool's name with no separator, which hides the name from the reflex."""


def is_sender(fields: Fields) -> bool:
    return "turn_id" in fields


def translate(fields: Fields) -> HostEvent | None:
    if fields["hook_event_name"] != "PostToolUse":
        return claude_code.translate_others(NAME, fields)
    call = events.call(fields, required(fields, "tool_response", object))
    for namespace in _NAMESPACES:
        call = call._replace(tool=call.tool.removeprefix(namespace))
    if call.tool == "sleep":  # The polls between sleeps reach no hook, so these look like a loop.
        return None
    if call.tool == "Bash" and (record := _record_of(call.id, fields.get("transcript_path"))):
        # The event lacks the exit code, the folder, and the output before the last poll.
        output = record.get("aggregated_output") or call.result
        if not (result := from_codex({**record, "aggregated_output": output})):
            return None
        call = call._replace(result=result.output, error=result.error)
        folder = path_of(str(record.get("cwd") or ""))
        if folder not in (".", fields.get("cwd")) and isinstance(call.args, dict):
            call = call._replace(args=call.args | {"workdir": folder})
    return events.event(Kind.CALLS, NAME, fields, calls=(call,))


def _record_of(id: str, rollout: object) -> Fields | None:
    """The rollout's record of a command. A failure that Codex blames on its sandbox has none."""
    for size in _ROLLOUT_ENDS:
        end = b""
        with suppress(OSError, ValueError):
            end = claude_code.end_of_transcript(rollout, size)
        place = len(end)
        while (place := end.rfind(json.dumps(id).encode(), 0, place)) >= 0:
            line = end[end.rfind(b"\n", 0, place) + 1 : end.find(b"\n", place) + 1]
            with suppress(ValueError, LookupError, TypeError):
                item: Fields = json.loads(line)["payload"]["item"]
                if (item["type"], item["id"]) == ("CommandExecution", id):
                    return item if isinstance(item["exit_code"], int) else None
        if len(end) < size:
            break
    return None
