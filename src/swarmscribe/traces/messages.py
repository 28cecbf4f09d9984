"""Reading conversations: chat completion messages, Responses items, and content blocks."""

from collections.abc import Container

from ..calls.call import was_refused, without_envelope
from .records import (
    Object,
    Placed,
    RecordedRun,
    Recorder,
    at,
    joined,
    listed,
    name_in,
    placed,
    plain,
    texts,
    unwrap,
)

_OUTPUT_ITEMS = {
    f"{k}_call_output" for k in ("function", "custom_tool", "local_shell", "apply_patch")
}


def is_message(item: object) -> bool:
    kind = name_in(item, "type")
    return bool(name_in(item, "role")) or kind.endswith(("_call", "_call_output"))


def read_messages(items: Placed, problems: list[str]) -> list[RecordedRun]:
    recorder = Recorder(problems)
    for place, item in items:
        read_message(recorder, place, item)
    return [recorder.run()]


def read_message(recorder: Recorder, place: str, item: object) -> None:
    role, kind = name_in(item, "role").strip().lower(), name_in(item, "type")
    id = name_in(item, "tool_call_id", "call_id", "id")
    if not isinstance(item, dict) or not (role or kind or item.get("object")):
        recorder.skip(place, 'a message needs a "role" or a "type"')
    elif role == "assistant":
        recorder.say(item.get("content"))
        read_blocks(recorder, place, item.get("content"))
        for call in listed(item.get("tool_calls")):
            body = at(call, "function") or at(call, "custom") or call
            recorder.start(place, name_in(call, "id"), at(body, "name"), _args(body))
        if call := item.get("function_call"):  # This older form has one call at a time, and no id.
            recorder.start(place, "", at(call, "name"), _args(call))
    elif role == "user":
        recorder.prompt(item.get("content"))
        read_blocks(recorder, place, item.get("content"))
    elif role in ("tool", "function"):
        id = id if role == "tool" else ""
        recorder.finish(place, id, item.get("content"), _message_failed(item))
    elif kind in ("function_call", "custom_tool_call"):
        recorder.start(place, id, item.get("name"), _args(item))
    elif kind in ("local_shell_call", "shell_call"):
        command = at(item, "action", "command") or "\n".join(texts(at(item, "action", "commands")))
        recorder.start(place, id, "shell", {"command": command})
    elif kind == "apply_patch_call":
        recorder.start(place, id, "apply_patch", item.get("operation"))
    elif kind == "shell_call_output":
        outputs = [unwrap(part) for part in listed(item.get("output"))]
        text = joined(*(text for text, _ in outputs))
        recorder.end(place, id, text, any(failed is not False for _, failed in outputs))
    elif kind in _OUTPUT_ITEMS:
        output = item.get("output")
        if isinstance(output, dict) and "content" in output:  # Early rollouts of Codex.
            item, output = output, output["content"]
        recorder.finish(place, id, output, _message_failed(item))
    elif item.get("object") == "response":
        for inner, part in placed(f"{place}, output", item.get("output")):
            read_message(recorder, inner, part)
    elif role not in ("", "system", "developer", "exit"):
        recorder.skip(place, f"the role {role[:40]!r} is not known")


def _args(call: object) -> object:
    text = at(call, "input")
    return at(call, "arguments") if text is None else {"input": text}


def _message_failed(result: Object) -> bool | None:
    if isinstance(flag := result.get("is_error"), bool):
        return flag
    if result.get("success") is False or result.get("status") in ("failed", "error"):
        return True
    return None


def read_blocks(
    recorder: Recorder,
    place: str,
    content: object,
    agent: str = "",
    denied: Container[str] = (),
    folder: str = "",
) -> None:
    """Read the calls and results among the content blocks of a message."""
    for block in listed(content):
        id = name_in(block, "tool_use_id", "id")
        if at(block, "type") == "tool_use":
            args = at(block, "input")
            if folder and isinstance(args, dict) and "command" in args:
                args = {"cwd": folder} | args
            recorder.start(place, id, at(block, "name"), args, agent)
        elif at(block, "type") == "tool_result":
            read_result_block(recorder, place, id, block, denied=id in denied)


def read_result_block(
    recorder: Recorder, place: str, id: str, block: Object, *, denied: bool = False
) -> None:
    text = plain(block.get("content"))
    if not block.get("is_error"):  # The format marks every failure, and may omit a false flag.
        recorder.end(place, id, text, False)
    else:
        blocked = denied or was_refused(text)
        recorder.end(place, id, without_envelope(text), True, blocked=blocked)
