"""Calling a language model, which here is any function from a prompt to a reply."""

import json
import os
import shlex
import subprocess
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import attrs

from .failures import ModelError, describe
from .redaction import redact
from .text import decode, normalise
from .threads import within

Model: TypeAlias = Callable[[str], str]

_MAX_OBJECTS = 500


def ask(model: Model, prompt: str, timeout: float) -> str:
    """The model's reply. Raises `ModelError` if it fails, is late, or gives no text."""
    outcome = within(timeout, lambda: [model(prompt)])
    if outcome is None:
        raise ModelError(f"the model did not reply within {timeout:.3g} s")
    if isinstance(outcome, BaseException):
        raise ModelError(f"the model failed: {describe(outcome)}") from outcome
    if not isinstance(reply := outcome[0], str):
        raise ModelError(f"the model gave a {type(reply).__name__}, not text")
    return normalise(reply)


def objects_with(key: str, reply: str) -> Iterator[dict[str, Any]]:
    """JSON objects that have `key`, wherever they are: in prose, fences or a cut-off list."""
    text, decoder, position = reply.rpartition("</think>")[2], json.JSONDecoder(strict=False), 0
    for _ in range(_MAX_OBJECTS):
        if (position := text.find("{", position)) < 0:
            return
        try:
            value, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            value = {}
        fields = {name.lower().replace("-", "_"): item for name, item in value.items()}
        if key in fields:
            yield fields
            position = end
        else:
            position += 1


@attrs.frozen
class CommandModel:
    """A program that reads a prompt on standard input and prints its reply. No shell is used."""

    command: str
    timeout: float
    folder: os.PathLike[str] | None = None
    """The folder to run the command in, or None for the current one."""

    def __call__(self, prompt: str) -> str:
        if not (words := shlex.split(self.command, posix=os.name != "nt")):
            raise ModelError("the model command is empty")
        try:
            done = subprocess.run(
                words,
                cwd=self.folder,
                input=prompt.encode(),
                capture_output=True,
                timeout=self.timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise ModelError(f"{words[0]} did not reply within {self.timeout:g} s") from None
        if done.returncode:
            complaint = redact(decode(done.stderr))[-300:]
            raise ModelError(f"{words[0]} exited {done.returncode}: {complaint}")
        return decode(done.stdout)
