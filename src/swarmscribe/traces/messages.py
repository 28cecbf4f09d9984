"""OpenAI-style conversations: chat completion messages, and the items of the Responses API."""

from .claude_code import read_blocks
from .outputs import joined, unwrap
from .recorder import Recorder
from .records import RecordedRun
from .values import Object, Placed, at, listed, name_in, placed, texts

_OUTPUTS = {f"{k}_call_output" for k in ("function", "custom_tool", "local_shell", "apply_patch")}


def is_record(item: object) -> bool:
    kind = name_in(item, "type")
    return bool(name_in(item, "role")) or kind.endswith(("_call", "_call_output"))


def read(items: Placed, problems: list[str]) -> list[RecordedRun]:
    recorder = Recorder(problems)
    for place, item in items:
        read_item(recorder, place, item)
    return [recorder.run()]


def read_item(recorder: Recorder, place: str, item: object) -> None:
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
        recorder.finish(place, id, item.get("content"), _failed(item))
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
    elif kind in _OUTPUTS:
        output = item.get("output")
        if isinstance(output, dict) and "content" in output:  # Early rollouts of Codex.
            item, output = output, output["content"]
        recorder.finish(place, id, output, _failed(item))
    elif item.get("object") == "response":
        for inner, part in placed(f"{place}, output", item.get("output")):
            read_item(recorder, inner, part)
    elif role not in ("", "system", "developer", "exit"):
        recorder.skip(place, f"the role {role[:40]!r} is not known")


def _args(call: object) -> object:
    text = at(call, "input")
    return at(call, "arguments") if text is None else {"input": text}


def _failed(result: Object) -> bool | None:
    if isinstance(flag := result.get("is_error"), bool):
        return flag
    if result.get("success") is False or result.get("status") in ("failed", "error"):
        return True
    return None
