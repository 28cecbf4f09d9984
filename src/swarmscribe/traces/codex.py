"""Reading Codex's rollouts, which hold Responses items: bare in early versions, as payloads since.

Today's models call tools from a script. What a script ran is in the rollout's `item_completed`
events, and the script's own text is read only for a command that has no such event.
"""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from .._base.text import lazy
from ..calls.call import as_line, printed
from ..calls.results import from_codex, path_of
from .messages import read_message
from .records import (
    Object,
    Placed,
    RecordedCall,
    RecordedRun,
    Recorder,
    at,
    joined,
    listed,
    name_in,
    plain,
    shell_args,
    texts,
)

_SHELL = "exec_command"
_TEXT = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\$]|\\.|\$(?!\{))*+`"""
_COMMAND = lazy(rf"""(?s)\btools\.{_SHELL}\(\s*\{{((?:{_TEXT}|[^{{}}"'`])*+)\}}""")
_FIELD = lazy(rf"""(?s)(\w+|"\w+"|'\w+')\s*:\s*({_TEXT})\s*(?=,|\Z)""")
_SCRIPT_HEADER = lazy(r"Script (\w+).*\nWall time.*\nOutput:\n?")
_LINE_FLAGS = ("-c", "-lc", "-command", "/c")
_NOT_THE_AGENTS = ("user_shell", "unified_exec_interaction")


def is_record(record: object) -> bool:
    return at(record, "type") == "response_item" or _is_header(record)


def _is_header(record: object) -> bool:
    if not isinstance(record, dict) or record.keys() & {"type", "role"}:
        return name_in(record, "type") == "session_meta"
    return "record_type" in record or record.keys() >= {"id", "timestamp", "instructions"}


def read(records: Placed, problems: list[str]) -> list[RecordedRun]:
    rollouts = [rollout := _Rollout(Recorder(problems))]
    for place, record in records:
        number = at(record, "ordinal")
        if isinstance(number, int) and 0 < number < rollout.own_start:
            continue
        if not _is_header(record):
            rollout.records.append((place, record))
        elif thread := name_in(header := at(record, "payload") or record, "id"):
            if rollout.thread and not rollout.records:
                continue  # A fork's header is followed by its parent's.
            session = name_in(header, "session_id") or thread
            recorder = rollout.recorder
            if recorder.id != session and rollout.records:
                recorder = Recorder(problems)
            recorder.id, recorder.folder = session, recorder.folder or name_in(header, "cwd")
            rollouts.append(rollout := _Rollout(recorder, thread))
            if isinstance(start := at(header, "subagent_history_start_ordinal"), int):
                rollout.own_start = start
    for rollout in rollouts:
        rollout.read()
    return [recorder.run() for recorder in dict.fromkeys(r.recorder for r in rollouts)]


class _Script(NamedTuple):
    text: str
    ran: list[str]
    """The commands whose items came while it ran."""


class _Rollout:
    """The records of one agent. A subagent has a rollout of its own, in its parent's session."""

    def __init__(self, recorder: Recorder, thread: str = "") -> None:
        self.recorder, self.thread = recorder, thread
        self.records: Placed = []
        self.own_start = 0
        """The number of its first own record. Those before it are copies of its parent's."""
        self._scripts: dict[str, _Script] = {}
        self._from_scripts: dict[str, RecordedCall] = {}
        """By command, the calls that only a script shows. A long command's item comes later."""

    def read(self) -> None:
        recorder, first = self.recorder, len(self.recorder.calls)
        ended = {name_in(_item(r), "id") for _, r in self.records if _is_command(_item(r))}
        # A command's item has all of its output, so the calls that only poll it add nothing.
        polls = ("wait", "write_stdin") if ended else ()
        for place, record in self.records:
            kind, payload = at(record, "type"), at(record, "payload")
            message = payload if kind == "response_item" else record
            id, tool = name_in(message, "call_id"), at(message, "name")
            if item := _item(record):
                self._read_item(place, item)
            elif kind == "compacted":
                # The model writes the summary as an ordinary message, just before this record.
                summary = name_in(payload, "message").strip()
                if recorder.said and summary.endswith(recorder.said[-1]):
                    recorder.said.pop()
            elif tool in polls or (id and id in ended):
                ended.add(id)
            elif tool == "exec" and isinstance(text := at(message, "input"), str):
                self._scripts[id] = _Script(text, [])
            elif script := self._scripts.pop(id, None):
                self._read_script(place, script, at(message, "output"))
            else:
                read_message(recorder, place, message)
        if self.thread != recorder.id:
            own = recorder.calls[first:]
            recorder.calls[first:] = [call._replace(agent=self.thread) for call in own]

    def _read_item(self, place: str, item: Object) -> None:
        calls, kind, status = self.recorder.calls, item.get("type"), item.get("status")
        if _is_command(item):
            line = _line_of(item.get("command"))
            scripts = [s for s in self._scripts.values() if line in dict(_commands_in(s.text))]
            if not scripts and (early := self._from_scripts.pop(line, None)):
                calls.remove(early)
            else:
                for script in scripts or self._scripts.values():
                    script.ran.append(line)
            if item.get("source") not in _NOT_THE_AGENTS and (result := from_codex(item)):
                folder = path_of(url) if (url := name_in(item, "cwd")) else ""
                args = shell_args({"command": line}, folder, self.recorder.folder)
                calls.append(RecordedCall(place, "", _SHELL, args, result.output, result.error))
        elif not name_in(item, "id").startswith("exec-") or status == "declined":
            return  # A call that no script made has its own records.
        elif kind == "FileChange" and isinstance(changes := item.get("changes"), dict):
            output = joined(item.get("stdout"), item.get("stderr"))
            patch = (f"+++ {path}\n{plain(change)}" for path, change in changes.items())
            args = {"input": "\n".join(patch)}
            calls.append(RecordedCall(place, "", "apply_patch", args, output, status == "failed"))
        elif kind == "McpToolCall":
            tool = f"mcp__{name_in(item, 'server')}__{name_in(item, 'tool')}"
            output = plain(at(item, "result", "content")) or printed(item.get("error"))
            args = item.get("arguments")
            calls.append(RecordedCall(place, "", tool, args, output, status == "failed"))

    def _read_script(self, place: str, script: _Script, output: object) -> None:
        """Record what has no item: a command that the sandbox or a rule refused, or an error."""
        recorder, parts = self.recorder, texts(output)
        error = None
        if parts and (header := _SCRIPT_HEADER.match(parts[0])):
            parts[:1] = filter(None, [parts[0][header.end() :]])
            if header[1] == "failed" and parts:
                error = parts.pop().removeprefix("Script error:\n")
        commands = _commands_in(script.text)
        if len(commands) == 1 and parts:
            parts = ["\n".join(parts)]

        def add(tool: str, args: Object, text: str, failed: bool | None) -> None:
            recorder.start(place, "", tool, args)
            recorder.finish(place, "", text, failed)

        # Which output is whose is known only if the script printed once for each command.
        if len(script.ran) < len(commands) == len(parts):
            for (line, folder), text in zip(commands, parts, strict=True):
                if line not in script.ran:
                    add(_SHELL, {"command": line} | folder, text, None)
                    self._from_scripts[line] = recorder.calls[-1]
        if error is not None:
            rest = [command for command in commands if command[0] not in script.ran]
            if error.startswith(_SHELL) and len(rest) == 1:
                add(_SHELL, {"command": rest[0][0]} | rest[0][1], error, True)
            else:
                tool = "apply_patch" if error.startswith(("apply_patch", "patch")) else "exec"
                add(tool, {"input": script.text}, error, True)


def _item(record: object) -> Object:
    item = at(record, "payload", "item")
    is_complete = at(record, "payload", "type") == "item_completed"
    return item if is_complete and isinstance(item, dict) else {}


def _is_command(item: Object) -> bool:
    """Whether an item is of a command that ran. One that was refused has no exit code."""
    return item.get("type") == "CommandExecution" and isinstance(item.get("exit_code"), int)


def _line_of(command: object) -> str:
    """The agent's command line, without the user's shell that Codex gives it to."""
    words = texts(listed(command))
    if len(words) > 2 and words[-2].lower() in _LINE_FLAGS:
        return words[-1]
    return as_line(command) or ""


def _commands_in(script: str) -> list[tuple[str, Object]]:
    """Each command that a script spells out, with the argument for its folder if it has one."""
    commands = []
    for call in _COMMAND.findall(script):
        with suppress(ValueError, KeyError):
            args = {key.strip("\"'"): _text_of(text) for key, text in _FIELD.findall(call)}
            commands.append((args["cmd"], {"cwd": args["workdir"]} if "workdir" in args else {}))
    return commands


def _text_of(literal: str) -> str:
    """The value of a JavaScript string, which differs from JSON's in its quotes."""

    def as_json(found: re.Match[str]) -> str:
        return found[1] or ('\\"' if found[0] == '"' else found[0])

    inside = re.sub(r"""(?s)\\(['`$])|\\.|\"""", as_json, literal[1:-1])
    return str(json.loads(f'"{inside}"', strict=False))
