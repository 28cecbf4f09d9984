"""Calling a language model, which here is any function from a prompt to a reply."""

import json
import os
import queue
import shlex
import subprocess
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import attrs

from .failures import ModelError, describe
from .text import decode, normalise

Model: TypeAlias = Callable[[str], str]

_MAX_OBJECTS = 500


def ask(model: Model, prompt: str, timeout: float) -> str:
    """The model's reply. A late one is thrown away when it comes, since a call cannot be ended."""
    outcome: queue.SimpleQueue[object] = queue.SimpleQueue()

    def call() -> None:
        try:
            outcome.put(model(prompt))
        except BaseException as error:
            outcome.put(error)

    threading.Thread(target=call, name="swarmscribe-model", daemon=True).start()
    try:
        reply = outcome.get(timeout=min(max(timeout, 0), threading.TIMEOUT_MAX))
    except queue.Empty:
        raise ModelError(f"the model did not reply within {timeout:.3g} s") from None
    if isinstance(reply, BaseException):
        raise ModelError(f"the model failed: {describe(reply)}") from reply
    if not isinstance(reply, str):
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

    def __call__(self, prompt: str) -> str:
        if not (words := shlex.split(self.command, posix=os.name != "nt")):
            raise ModelError("the model command is empty")
        try:
            done = subprocess.run(
                words, input=prompt.encode(), capture_output=True, timeout=self.timeout, check=False
            )
        except subprocess.TimeoutExpired:
            raise ModelError(f"{words[0]} did not reply within {self.timeout:g} s") from None
        if done.returncode:
            raise ModelError(f"{words[0]} exited {done.returncode}: {decode(done.stderr)[-300:]}")
        return decode(done.stdout)
