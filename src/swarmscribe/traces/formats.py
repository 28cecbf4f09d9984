"""Recognising each host's format of recorded runs, and reading it."""

import json
import re
import shlex
from collections.abc import Callable
from contextlib import suppress

from .._base.failures import FormatError
from .._base.text import lazy
from . import codex, copilot, gemini, opencode
from .messages import is_message, read_blocks, read_message, read_messages, read_result_block
from .records import (
    Object,
    Placed,
    RecordedCall,
    RecordedRun,
    Recorder,
    Trace,
    at,
    joined,
    listed,
    name_in,
    parsed,
    placed,
    plain,
    tagged_output,
    texts,
    unwrap,
)

_Reader = Callable[[Placed, list[str]], list[RecordedRun]]

_NOT_SPOKEN = ("isMeta", "isSynthetic", "isCompactSummary", "isApiErrorMessage")
_MINI_COMMAND = lazy(
    r"(?s)```(?:bash|mswea_bash_command)[ \t\r]*\n(.*?)(?:\n```|\Z)"
    r"|<(bash_code|mswea_bash_command)>(.*?)(?:</\2>|\Z)"
)
_SWE_EDIT = lazy(r"(?s)(str_replace_editor|edit|insert|create)\s+(.*)")
_SWE_VIEW = lazy(r"(open|goto|scroll_up|scroll_down|search_file|search_dir|find_file)\b")
_SWE_SHOWN = lazy(r"\[File: |Found \d+ matches|No matches found")
_SWE_REJECTED_EDIT = ("Your proposed edit has introduced", "No replacement was performed")
_SCREEN_HEADINGS = ("New Terminal Output:\n", "Current Terminal Screen:\n")


def read_runs(text: str) -> Trace:
    """Split a text into records, and give each to the reader for its format."""
    problems: list[str] = []
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        records = _json_lines(text, problems)
        torn = re.match(r"\s*[{\[]\s*\n", text)  # Errors by line would mislead for indented JSON.
        cause = f"it is not JSON: {error}" if torn else next(iter(problems), "")
    else:
        if run := _whole_run("", whole, problems):
            return Trace([run], problems)
        records, cause = placed("item", whole if isinstance(whole, list) else [whole]), ""
    runs, rest = [], []
    for place, record in records:
        if run := _whole_run(f"{place}, ", record, problems):
            runs.append(run)
        else:
            rest.append((place, record))
    if streams := _streams(rest):
        for read_stream, own in streams.items():
            runs += read_stream(own, problems)
        return Trace(runs, problems)
    problems += [f"{place}: it is no call, message or run" for place, _ in rest]
    if not runs:
        raise FormatError(
            "it is not JSON Lines of calls or runs, a list of messages, or a record of Claude Code,"
            " Codex, Gemini CLI, OpenCode, Copilot CLI, mini-swe-agent, SWE-agent or Harbor"
            f" ({cause or next(iter(problems), 'it is empty')})"
        )
    return Trace(runs, problems)


def _streams(records: Placed) -> dict[_Reader, Placed]:
    """The records for each reader, since people join the files of different hosts.

    A record that shows no format goes with the one before it.
    """
    readers = [_stream_reader(record) for _, record in records]
    current = next(filter(None, readers), None)
    if current is None:
        return {read_messages: records} if _is_conversation(records) else {}
    streams: dict[_Reader, Placed] = {}
    for reader, record in zip(readers, records, strict=True):
        current = reader or current
        streams.setdefault(current, []).append(record)
    return streams


def _stream_reader(record: object) -> _Reader | None:
    """The reader for a record of a format that spreads a run over many records."""
    if _is_claude_code(record):
        return _read_claude_code
    if _is_call(record):
        return _read_calls
    clients = (codex, gemini, opencode, copilot)
    return next((client.read for client in clients if client.is_record(record)), None)


def _json_lines(text: str, problems: list[str]) -> Placed:
    records = []
    for number, line in enumerate(re.split("\r\n|[\r\n]", text), 1):
        try:
            if line := line.strip().lstrip("\ufeff"):
                records.append((f"line {number}", json.loads(line)))
        except (ValueError, RecursionError) as error:
            problems.append(f"line {number}: it is not JSON: {getattr(error, 'msg', error)}")
    return records


def _whole_run(prefix: str, document: object, problems: list[str]) -> RecordedRun | None:
    """Read a JSON value that holds a whole run. Returns None for any other value."""
    if _is_call(document):
        return None
    top = _fields(document)
    id = name_in(top, "instance_id", "session_id", "id", "trajectory_id")
    recorder = Recorder(problems, id or name_in(top.get("session"), "id"))
    recorder.task = "\n".join(texts(top.get("task")))
    lists = (*map(top.get, ("messages", "items", "input", "trajectory")), document)
    conversations = (placed(f"{prefix}message", items) for items in lists)
    conversation = next((c for c in conversations if _is_conversation(c)), [])
    if name_in(top, "schema_version").startswith("ATIF") and isinstance(top.get("steps"), list):
        _read_atif(recorder, top, prefix)
    elif isinstance(top.get("trajectory"), list) and not conversation:
        _read_swe_agent(recorder, top, prefix)
    elif isinstance(top.get("calls"), list):
        [run] = _read_calls(placed(f"{prefix}item", top["calls"]), problems)
        recorder.calls = run.calls
        recorder.say(top.get("answer"))
    elif _is_mini(top, conversation):
        _read_mini(recorder, top, conversation)
    elif conversation:
        for place, item in conversation + placed(f"{prefix}output", top.get("output")):
            read_message(recorder, place, item)
    else:
        return None
    return recorder.run(_flag(top.get("passed")))


def _is_conversation(items: Placed) -> bool:
    """Whether these are messages, and not the records of a format that may also have roles."""
    values = [item for _, item in items]
    return any(map(is_message, values)) and not any(map(_stream_reader, values))


# The JSON Lines format that users can write themselves, with one call or one run on each line.


def _fields(record: object) -> Object:
    """A record's fields, whatever the case of their names."""
    return {k.strip().lower(): v for k, v in record.items()} if isinstance(record, dict) else {}


def _flag(value: object) -> bool | None:
    """A truth value, which people also write as a word or a number."""
    if value is None:
        return None
    return bool(value) and str(value).strip().lower() not in ("false", "no", "0")


def _is_call(record: object) -> bool:
    call = _fields(record)
    return isinstance(call.get("tool"), str) and "result" in call


def _read_calls(records: Placed, problems: list[str]) -> list[RecordedRun]:
    calls = []
    for place, record in records:
        if not _is_call(record):
            problems.append(f'{place}: a call needs a "tool" and a "result"')
            continue
        call = _fields(record)
        agent, error, blocked = name_in(call, "agent"), call.get("error"), call.get("blocked")
        made = RecordedCall(place, agent, call["tool"], call.get("args"), call["result"])
        calls.append(made._replace(error=_flag(error), blocked=bool(_flag(blocked))))
    return [RecordedRun("", "", None, calls, [])]


# Claude Code's transcripts and its stream-json output.


def _is_claude_code(record: object) -> bool:
    if at(record, "type") == "result":
        return bool(at(record, "session_id") and at(record, "subtype"))
    return isinstance(at(record, "message"), dict) and at(record, "type") is not None


def _read_claude_code(records: Placed, problems: list[str]) -> list[RecordedRun]:
    sessions: dict[str, Recorder] = {}
    owners: dict[str, str] = {}
    seen, session = set(), ""
    for place, record in records:
        kind, uuid = at(record, "type"), name_in(record, "uuid")
        if not _is_claude_code(record):
            if kind in (None, "user", "assistant"):
                problems.append(f"{place}: it has no message")
            continue
        if uuid and uuid in seen:  # A resumed session repeats earlier records.
            continue
        seen.add(uuid)
        session = name_in(record, "sessionId", "session_id") or session
        recorder = sessions.setdefault(session, Recorder(problems, session))
        agent = name_in(record, "agentId", "parent_tool_use_id")
        agent = agent or ("subagent" if record.get("isSidechain") else "")
        owner = owners.setdefault(session, agent)  # In a subagent's own file, it is the subagent.
        message = record.get("message")
        spoken = not any(map(record.get, _NOT_SPOKEN)) and at(message, "model") != "<synthetic>"
        if spoken and kind == "assistant":
            recorder.say(at(message, "content"), name_in(message, "id"))
        elif spoken and kind == "user" and agent == owner:
            recorder.prompt(at(message, "content"))
        elif kind == "result" and not recorder.said and not record.get("is_error"):
            recorder.say(record.get("result"))
        # Its shell stays in the folder of the last `cd`, which a later command does not show.
        folder = name_in(record, "cwd")
        top = recorder.folder = recorder.folder or folder
        moved = "" if folder == top else folder.removeprefix(f"{top}/")
        read_blocks(recorder, place, at(message, "content"), agent, _denied_calls(record), moved)
    return [recorder.run() for recorder in sessions.values()]


def _denied_calls(record: Object) -> set[str]:
    """The calls that the record marks as denied by the settings, whatever their message says."""
    decisions = {
        name_in(note, "id"): at(note, "permission_decision")
        for note in listed(record.get("tool_result_meta"))
    }
    for block in listed(at(record, "message", "content")):
        decisions.setdefault(name_in(block, "tool_use_id"), record.get("permissionDecision"))
    return {
        id
        for id, decision in decisions.items()
        if at(decision, "decision") == "reject" and at(decision, "source") == "config"
    }


# mini-swe-agent's trajectories, with commands in the text of a message or as tool calls.


def _is_mini(document: object, messages: Placed) -> bool:
    """Whether the document names this format, or its messages have the format's observations."""
    replies = (texts(at(item, "content")) for _, item in messages if at(item, "role") == "user")
    return name_in(document, "trajectory_format").startswith("mini-swe-agent") or any(
        text.startswith("<returncode>") for reply in replies for text in reply
    )


def _read_mini(recorder: Recorder, document: object, messages: Placed) -> None:
    waiting = False  # Whether the last message had a command in its text.
    for place, message in messages:
        role, text = at(message, "role"), "\n".join(texts(at(message, "content")))
        id, extra = name_in(message, "tool_call_id", "call_id"), at(message, "extra")
        if at(extra, "exception_info") == "action was not executed":
            recorder.drop(id)
        elif isinstance(at(extra, "returncode"), int) and "raw_output" in extra:
            if id or waiting:  # Otherwise a person typed the command.
                output = joined(extra["raw_output"], extra.get("exception_info"))
                recorder.end(place, id, output, extra["returncode"] != 0)
        elif role == "user" and waiting:
            _read_mini_reply(recorder, place, text)
        elif role == "assistant" and (command := _mini_command(message, text)):
            recorder.say(text.replace(command[0], ""))
            recorder.start(place, "", "bash", {"command": (command[1] or command[3] or "").strip()})
            waiting = True
            continue
        else:
            read_message(recorder, place, message)
        waiting = False
    template = at(document, "info", "config", "agent", "instance_template")
    recorder.task = _without_template(recorder.task, "".join(texts(template)))


def _mini_command(message: Object, text: str) -> re.Match[str] | None:
    found = [] if message.get("tool_calls") else list(_MINI_COMMAND.finditer(text))
    own = [match for match in found if not match[0].startswith("```bash")] or found
    return own[0] if len(own) == 1 else None  # The agent runs nothing unless there is exactly one.


def _read_mini_reply(recorder: Recorder, place: str, text: str) -> None:
    """End the call if this reply is its output, and not a rejection or the final submission."""
    output, error = unwrap(text)
    if error is not None:
        recorder.end(place, "", output, error)
    elif text.startswith("The last command <command>"):
        recorder.end(place, "", joined(tagged_output(text), "The command timed out."), True)
    elif text.startswith("Observation: "):
        recorder.end(place, "", text.removeprefix("Observation: "), None)


def _without_template(prompt: str, template: str) -> str:
    """The task without the instructions that the template puts around it."""
    before, *rest = re.split(r"\{\{\s*task\s*\}\}", template, maxsplit=1)
    if not rest or not prompt.startswith(before.lstrip()):
        return prompt
    task, after = prompt.removeprefix(before.lstrip()), rest[0].partition("{")[0].rstrip()
    return (task.rpartition(after)[0] if after and after in task else task).strip()


# SWE-agent's `.traj` files, which record no exit codes.


def _read_swe_agent(recorder: Recorder, document: Object, prefix: str) -> None:
    problem = at(parsed(document.get("replay_config")), "problem_statement")
    recorder.id = recorder.id or name_in(problem, "id")
    recorder.prompt(at(problem, "text"))
    for message in listed(document.get("history")):
        if at(message, "role") == "user" and not message.get("is_demo"):
            recorder.prompt(message.get("content"))
    for place, step in placed(f"{prefix}step", document["trajectory"]):
        if not isinstance(step, dict):
            recorder.skip(place, "a step must be an object")
            continue
        recorder.say(step.get("thought"))
        if step.get("action"):
            action, output = plain(step["action"]).strip(), plain(step.get("observation")).strip()
            recorder.start(place, "", *_swe_agent_call(action))
            recorder.end(place, "", output, _swe_agent_failed(action, output))


def _swe_agent_failed(action: str, output: str) -> bool | None:
    """Whether a call to SWE-agent's editor or viewer failed, or None if that is not known.

    A successful view is marked as such, since the file that it shows may quote an error.
    """
    if _SWE_EDIT.match(action) and output.startswith(_SWE_REJECTED_EDIT):
        return True
    return False if _SWE_VIEW.match(action) and _SWE_SHOWN.match(output) else None


def _swe_agent_call(action: str) -> tuple[str, Object]:
    """The tool and its arguments. SWE-agent records every action as a command line."""
    if not (edit := _SWE_EDIT.match(action)):
        return "shell", {"command": action}
    if edit[1] == "str_replace_editor":
        with suppress(ValueError):
            command, path, *words = shlex.split(edit[2])
            args: Object = {"command": command, "path": path}
            while words:
                key, value, *words = words
                if key == "--view_range" and words:
                    value += f" {words.pop(0)}"
                args[key.removeprefix("--")] = value
            return edit[1], args
    return edit[1], {"input": edit[2]}


# Harbor's Agent Trajectory Interchange Format (ATIF).


def _read_atif(recorder: Recorder, document: object, prefix: str, owner: str = "") -> None:
    summarisers = set()  # A subagent that a system step starts works for the host, not the task.
    for place, step in placed(f"{prefix}step", at(document, "steps")):
        source = at(step, "source")
        sidechain = "subagent" if at(step, "extra", "is_sidechain") else ""
        agent = owner or name_in(at(step, "extra"), "agent_id") or sidechain
        if source not in ("system", "user", "agent"):
            recorder.skip(place, 'a step needs a "source" of system, user or agent')
        elif source == "system":
            for result in listed(at(step, "observation", "results")):
                references = listed(at(result, "subagent_trajectory_ref"))
                summarisers |= {name_in(reference, "trajectory_id") for reference in references}
        elif source == "user" and not agent:
            recorder.prompt(step.get("message"))
        elif source == "agent" and not step.get("is_copied_context"):
            recorder.say(step.get("message"))
            _read_atif_calls(recorder, place, agent, step)
    for place, inner in placed(f"{prefix}subagent", at(document, "subagent_trajectories")):
        if (name := name_in(inner, "trajectory_id") or place) not in summarisers:
            _read_atif(recorder, inner, f"{place}, ", name)


def _read_atif_calls(recorder: Recorder, place: str, agent: str, step: Object) -> None:
    calls, results = listed(step.get("tool_calls")), listed(at(step, "observation", "results"))
    keys = texts([at(call, "arguments", "keystrokes") for call in calls])
    if keys and len(results) == 1:  # Terminus types several commands, then reads the screen once.
        screen = plain(at(results[0], "content"))
        for heading in _SCREEN_HEADINGS:
            screen = screen.removeprefix(heading)
        recorder.start(place, "", "shell", {"command": "".join(keys).strip()}, agent)
        recorder.end(place, "", screen, None)
        return
    ids = [name_in(call, "tool_call_id") for call in calls]
    for id, call in zip(ids, calls, strict=True):
        recorder.start(place, id, at(call, "function_name"), at(call, "arguments"), agent)
    links = [name_in(result, "source_call_id") for result in results]
    if len(ids) == len(links) and not any(links):
        links = ids
    for id, result in zip(links, results, strict=True):
        original = at(result, "extra", "tool_result_metadata", "raw_tool_result")
        if isinstance(original, dict):  # Harbor adds notes to Claude Code's text, and keeps this.
            read_result_block(recorder, place, id, original)
        elif id or calls:
            recorder.finish(place, id, at(result, "content"), _atif_failed(step, id, result))


def _atif_failed(step: Object, id: str, result: object) -> bool | None:
    """The format has no field for failure, so Harbor's converters record it under `extra`."""
    for key in ("is_error", "tool_result_is_error"):
        if isinstance(flag := at(result, "extra", key), bool):
            return flag
    for path in (("tool_call_details", id, "metadata"), ("tool_metadata",)):
        if isinstance(code := at(step, "extra", *path, "exit_code"), int):
            return code != 0
    return None
