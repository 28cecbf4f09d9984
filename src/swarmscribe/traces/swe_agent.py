"""SWE-agent's `.traj` files, which record no exit codes."""

import re
import shlex
from contextlib import suppress

from .outputs import plain
from .recorder import Recorder
from .values import Object, at, listed, name_in, parsed, placed

_EDIT = re.compile(r"(?s)(str_replace_editor|edit|insert|create)\s+(.*)")
_VIEW = re.compile(r"(open|goto|scroll_up|scroll_down|search_file|search_dir|find_file)\b")
_SHOWN = re.compile(r"\[File: |Found \d+ matches|No matches found")
_REJECTED_EDIT = ("Your proposed edit has introduced", "No replacement was performed")


def read(recorder: Recorder, document: Object, prefix: str) -> None:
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
            recorder.start(place, "", *_call(action))
            recorder.end(place, "", output, _failed(action, output))


def _failed(action: str, output: str) -> bool | None:
    """Whether a call to SWE-agent's editor or viewer failed, or None if that is not known.

    A successful view is marked as such, since the file that it shows may quote an error.
    """
    if _EDIT.match(action) and output.startswith(_REJECTED_EDIT):
        return True
    return False if _VIEW.match(action) and _SHOWN.match(output) else None


def _call(action: str) -> tuple[str, Object]:
    """The tool and its arguments. SWE-agent records every action as a command line."""
    if not (edit := _EDIT.match(action)):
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
