"""mini-swe-agent's trajectories, with commands in the text of a message or as tool calls."""

import re

from .messages import read_item
from .outputs import joined, tagged_output, unwrap
from .recorder import Recorder
from .values import Object, Placed, at, name_in, texts

_COMMAND = re.compile(
    r"(?s)```(?:bash|mswea_bash_command)[ \t\r]*\n(.*?)(?:\n```|\Z)"
    r"|<(bash_code|mswea_bash_command)>(.*?)(?:</\2>|\Z)"
)


def is_trajectory(document: object, messages: Placed) -> bool:
    """Whether the document names this format, or its messages have the format's observations."""
    replies = (texts(at(item, "content")) for _, item in messages if at(item, "role") == "user")
    return name_in(document, "trajectory_format").startswith("mini-swe-agent") or any(
        text.startswith("<returncode>") for reply in replies for text in reply
    )


def read(recorder: Recorder, document: object, messages: Placed) -> None:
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
            _observe(recorder, place, text)
        elif role == "assistant" and (command := _command(message, text)):
            recorder.say(text.replace(command[0], ""))
            recorder.start(place, "", "bash", {"command": (command[1] or command[3] or "").strip()})
            waiting = True
            continue
        else:
            read_item(recorder, place, message)
        waiting = False
    template = at(document, "info", "config", "agent", "instance_template")
    recorder.task = _task(recorder.task, "".join(texts(template)))


def _command(message: Object, text: str) -> re.Match[str] | None:
    found = [] if message.get("tool_calls") else list(_COMMAND.finditer(text))
    own = [match for match in found if not match[0].startswith("```bash")] or found
    return own[0] if len(own) == 1 else None  # The agent runs nothing unless there is exactly one.


def _observe(recorder: Recorder, place: str, text: str) -> None:
    """End the call if this reply is its output, and not a rejection or the final submission."""
    output, error = unwrap(text)
    if error is not None:
        recorder.end(place, "", output, error)
    elif text.startswith("The last command <command>"):
        recorder.end(place, "", joined(tagged_output(text), "The command timed out."), True)
    elif text.startswith("Observation: "):
        recorder.end(place, "", text.removeprefix("Observation: "), None)


def _task(prompt: str, template: str) -> str:
    """The task without the instructions that the template puts around it."""
    before, *rest = re.split(r"\{\{\s*task\s*\}\}", template, maxsplit=1)
    if not rest or not prompt.startswith(before.lstrip()):
        return prompt
    task, after = prompt.removeprefix(before.lstrip()), rest[0].partition("{")[0].rstrip()
    return (task.rpartition(after)[0] if after and after in task else task).strip()
