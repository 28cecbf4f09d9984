"""Reading a file of tasks: one on each line, a JSON list, or JSON Lines."""

import json
import re
from pathlib import Path

from .._base.disk import read_text
from .._base.failures import FormatError
from .._base.text import normalise

MAX_TASK_BYTES = 100_000
"""A task must fit in an environment variable."""
_KEYS = ("task", "text", "prompt")


def read_tasks(path: Path) -> list[str]:
    text = normalise(read_text(path)).strip()
    lines = {n: line.strip() for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if text.startswith("[") and (is_json or re.match(r'\[\s*["{]', text)):
        items = _json(text, str(path))
        listed = enumerate(items if isinstance(items, list) else (), 1)
        tasks = [_task(item, f"item {n} of {path}") for n, item in listed]
    elif is_json or re.match(r'\{\s*"', text):
        places = {f"line {n} of {path}": line for n, line in lines.items()}
        tasks = [_task(_json(line, place), place) for place, line in places.items()]
    else:
        tasks = [_task(line, f"line {n} of {path}") for n, line in lines.items()]
    if not tasks:
        raise FormatError(f"{path} has no tasks: write one on each line")
    return tasks


def _json(text: str, place: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{place} is not valid JSON: {error}") from None


def _task(item: object, place: str) -> str:
    if isinstance(item, dict):
        fields = {str(key).lower(): value for key, value in item.items()}
        item = next((fields[key] for key in _KEYS if key in fields), None)
    if not (isinstance(item, str) and item.strip()):
        raise FormatError(f'{place} must be a text, or an object with a text under "task"')
    if "\0" in item:
        raise FormatError(f"{place} has a NUL character, which no command can be given")
    if len((task := normalise(item)).encode()) > MAX_TASK_BYTES:
        raise FormatError(f"{place} is past the limit of {MAX_TASK_BYTES:,} bytes")
    return task
