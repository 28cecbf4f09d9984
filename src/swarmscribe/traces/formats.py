"""Splitting a file into records, and choosing the reader for them."""

import json
import re
from collections.abc import Callable

from .._base.failures import FormatError
from . import atif, claude_code, codex, json_lines, messages, mini_swe_agent, swe_agent
from .recorder import Recorder
from .records import RecordedRun, Trace
from .values import Placed, name_in, placed, texts

_Reader = Callable[[Placed, list[str]], list[RecordedRun]]

# In these formats, a run is spread over many records.
_STREAMS: tuple[tuple[Callable[[object], bool], _Reader], ...] = (
    (claude_code.is_record, claude_code.read),
    (json_lines.is_record, json_lines.read),
    (codex.is_record, codex.read),
)


def read(text: str) -> Trace:
    problems: list[str] = []
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        records = _lines(text, problems)
        torn = re.match(r"\s*[{\[]\s*\n", text)  # Errors by line would mislead for indented JSON.
        cause = f"it is not JSON: {error}" if torn else next(iter(problems), "")
    else:
        if run := _run("", whole, problems):
            return Trace([run], problems)
        records, cause = placed("item", whole if isinstance(whole, list) else [whole]), ""
    runs, rest = [], []
    for place, record in records:
        if run := _run(f"{place}, ", record, problems):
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
            " Codex, mini-swe-agent, SWE-agent or Harbor"
            f" ({cause or next(iter(problems), 'it is empty')})"
        )
    return Trace(runs, problems)


def _streams(records: Placed) -> dict[_Reader, Placed]:
    """The records for each reader, since people join the files of different hosts.

    A record that shows no format goes with the one before it.
    """
    readers = [
        next((read for is_record, read in _STREAMS if is_record(record)), None)
        for _, record in records
    ]
    current = next(filter(None, readers), None)
    if current is None:
        return {messages.read: records} if _is_conversation(records) else {}
    streams: dict[_Reader, Placed] = {}
    for reader, record in zip(readers, records, strict=True):
        current = reader or current
        streams.setdefault(current, []).append(record)
    return streams


def _lines(text: str, problems: list[str]) -> Placed:
    records = []
    for number, line in enumerate(re.split("\r\n|[\r\n]", text), 1):
        try:
            if line := line.strip().lstrip("\ufeff"):
                records.append((f"line {number}", json.loads(line)))
        except (ValueError, RecursionError) as error:
            problems.append(f"line {number}: it is not JSON: {getattr(error, 'msg', error)}")
    return records


def _run(prefix: str, document: object, problems: list[str]) -> RecordedRun | None:
    """Read a JSON value that holds a whole run. Returns None for any other value."""
    if json_lines.is_record(document):
        return None
    top = json_lines.fields(document)
    id = name_in(top, "instance_id", "session_id", "id", "trajectory_id")
    recorder = Recorder(problems, id or name_in(top.get("session"), "id"))
    recorder.task = "\n".join(texts(top.get("task")))
    lists = (*map(top.get, ("messages", "items", "input", "trajectory")), document)
    conversations = (placed(f"{prefix}message", items) for items in lists)
    conversation = next((c for c in conversations if _is_conversation(c)), [])
    if name_in(top, "schema_version").startswith("ATIF") and isinstance(top.get("steps"), list):
        atif.read(recorder, top, prefix)
    elif isinstance(top.get("trajectory"), list) and not conversation:
        swe_agent.read(recorder, top, prefix)
    elif isinstance(top.get("calls"), list):
        [run] = json_lines.read(placed(f"{prefix}item", top["calls"]), problems)
        recorder.calls = run.calls
        recorder.say(top.get("answer"))
    elif mini_swe_agent.is_trajectory(top, conversation):
        mini_swe_agent.read(recorder, top, conversation)
    elif conversation:
        for place, item in conversation + placed(f"{prefix}output", top.get("output")):
            messages.read_item(recorder, place, item)
    else:
        return None
    return recorder.run(json_lines.flag(top.get("passed")))


def _is_conversation(items: Placed) -> bool:
    """Whether these are messages, and not the records of a format that may also have roles."""
    if not any(messages.is_record(item) for _, item in items):
        return False
    return not any(is_record(item) for is_record, _ in _STREAMS for _, item in items)
