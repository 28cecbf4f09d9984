"""Reading recorded tool calls: JSON Lines, a Claude Code transcript, or a SWE-agent trajectory."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._base.failures import FormatError

_REFUSED = re.compile(
    r"(?i)permission (to use .{1,300} (has been|was) denied|for this .{1,40} was denied)"
    r"|requires approval|requested permissions to|doesn't want to proceed with this tool"
)
_NO_OUTPUT = re.compile(
    r"Your command ran successfully and did not produce any output\."
    r"|\(\w+ completed with no output\)"
)
# A trajectory has no exit codes, so failure is read from how an observation starts or ends.
_FAILED_AT_START = re.compile(
    r"Your proposed edit has introduced|No replacement was performed|(?i:error|fatal)\b"
)
_FAILED_AT_END = re.compile(
    r"(?m)^\w*(Error|Exception)\b|: command not found|No such file or directory|\b[1-9]\d* failed"
)


class Recorded(NamedTuple):
    place: str
    agent: str
    tool: str
    args: object
    result: object
    error: bool = False
    blocked: bool = False


class Trace(NamedTuple):
    calls: list[Recorded]
    problems: list[str]


def was_refused(error: str) -> bool:
    """Whether Claude Code's error says that a permission was denied."""
    return _REFUSED.search(error[:1000]) is not None


def read_trace(text: str) -> Trace:
    problems: list[str] = []
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError):
        records = list(_lines(text, problems))
    else:
        if isinstance(whole, dict) and isinstance(whole.get("trajectory"), list):
            return Trace(list(_trajectory(whole["trajectory"])), [])
        items = whole.get("calls", [whole]) if isinstance(whole, dict) else whole
        records = [(f"item {n}", item) for n, item in enumerate(_listed(items), 1)]
    objects = [(place, record) for place, record in records if isinstance(record, dict)]
    if any(isinstance(record.get("message"), dict) and "type" in record for _, record in objects):
        return Trace(list(_transcript(objects)), problems)
    calls = []
    for place, record in records:
        try:
            calls.append(_call(place, record))
        except FormatError as error:
            problems.append(f"{place}: {error}")
    if not calls:
        raise FormatError(
            "it is not JSON Lines of calls, a Claude Code transcript or a SWE-agent trajectory"
            + (f" ({problems[0]})" if problems else " (it is empty)")
        )
    return Trace(calls, problems)


def _lines(text: str, problems: list[str]) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(re.split("\r\n|[\r\n]", text), 1):
        try:
            if line := line.strip().lstrip("\ufeff"):
                yield f"line {number}", json.loads(line)
        except (ValueError, RecursionError) as error:
            problems.append(f"line {number}: it is not JSON: {getattr(error, 'msg', error)}")


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _call(place: str, record: object) -> Recorded:
    fields = (
        {key.strip().lower(): v for key, v in record.items()} if isinstance(record, dict) else {}
    )
    if not isinstance(fields.get("tool"), str) or "result" not in fields:
        raise FormatError('a call needs a "tool" and a "result"')
    flags = [
        bool(value) and str(value).strip().lower() not in ("false", "no", "0")
        for value in (fields.get("error"), fields.get("blocked"))
    ]
    agent = str(fields.get("agent") or "")
    return Recorded(place, agent, fields["tool"], fields.get("args"), fields["result"], *flags)


def _transcript(records: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[Recorded]:
    started: dict[str, Recorded] = {}
    for place, record in records:
        message = record.get("message")
        agent = record.get("agentId") or record.get("parent_tool_use_id")
        agent = str(agent or ("subagent" if record.get("isSidechain") else ""))
        for block in _listed(message.get("content") if isinstance(message, dict) else None):
            kind = block.get("type") if isinstance(block, dict) else None
            if kind == "tool_use":
                tool = str(block.get("name"))
                started[str(block.get("id"))] = Recorded(place, agent, tool, block.get("input"), "")
            elif kind == "tool_result" and (
                call := started.pop(str(block.get("tool_use_id")), None)
            ):
                result, error = _content(block.get("content")), bool(block.get("is_error"))
                blocked = error and was_refused(result)
                yield call._replace(result=result, error=error, blocked=blocked)


def _content(content: object) -> str:
    if isinstance(content, list):
        parts = (part.get("text", part) if isinstance(part, dict) else part for part in content)
        return "\n".join(map(str, parts))
    text = "" if content is None else str(content)
    return "" if _NO_OUTPUT.fullmatch(text.strip()) else text


def _trajectory(steps: list[Any]) -> Iterator[Recorded]:
    for number, step in enumerate(steps, 1):
        if isinstance(step, dict) and step.get("action"):
            seen = _content(step.get("observation")).strip()
            failed = _FAILED_AT_START.match(seen) or _FAILED_AT_END.search(seen.rpartition("\n")[2])
            args = {"command": step["action"]}
            yield Recorded(f"step {number}", "", "shell", args, seen, bool(failed))
