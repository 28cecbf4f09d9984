"""Running a user's command to its end, and asking a language model, which may be a command too."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import attrs

from .disk import StrPath
from .failures import ModelError, SwarmscribeError, describe
from .redaction import redact
from .text import decode, normalise
from .threads import within

Model: TypeAlias = Callable[[str], str]
"""A language model, which here is any function from a prompt to a reply."""

_MAX_OBJECTS = 500
_KEPT_BYTES = 64 * 1024
_POLL = 0.2
_SPACE = " \t\r\n"


class LateError(SwarmscribeError):
    """A command did not end in time, and was killed."""


def split_command(line: str, *, on_windows: bool = os.name == "nt") -> list[str]:
    """The words of a user's command, without their quotes. An open quote raises `ValueError`.

    On Windows, a backslash escapes only a double quote, as it does for the programs there. Single
    quotes work too at the start of a word or after `=`, since a team shares its settings among
    systems. Elsewhere they are apostrophes, as in `C:\\Users\\O'Brien`.
    """
    if not on_windows:
        return shlex.split(line)
    words, word, quote, before = list[str](), list[str](), "", " "
    for piece in re.findall(r'\\*+"|\\++|.', line + " ", re.S):
        if quote != "'" and piece.endswith('"'):
            pairs, is_escaped = divmod(len(piece) - 1, 2)
            word.append("\\" * pairs + '"' * is_escaped)
            quote = quote if is_escaped else '"' * (not quote)
        elif piece == "'" and (quote == "'" or (not quote and before in _SPACE + "=")):
            word.append("")
            quote = "'" * (not quote)
        elif quote or piece not in _SPACE:
            word.append(piece)
        elif word:
            words.append("".join(word))
            word = []
        before = piece
    if quote:
        raise ValueError("No closing quotation")
    return words


def _startable(words: Sequence[str]) -> list[str]:
    """By a bare name, Windows finds only an `.exe`, while npm installs a program as a `.cmd`."""
    program, *arguments = words
    is_bare = os.name == "nt" and not os.path.dirname(program)
    return [(is_bare and shutil.which(program)) or program, *arguments]


def run(
    command: str | Sequence[str],
    *,
    cwd: StrPath | None,
    timeout: float,
    given: bytes = b"",
    env: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
) -> tuple[int, str]:
    """The exit code, and the end of both outputs. A `str` is a line for the shell.

    Args:
        command: The program and its arguments.
        cwd: Where it runs.
        timeout: Seconds after which it is killed, and `LateError` is raised.
        given: Its standard input.
        env: Its environment, in place of ours.
        stop: The command is killed when this event is set. If there is such an event, the
            processes that the command has started are killed even when it ends by itself.
    """
    # Files, since a pipe would stay open for as long as any process that the command started.
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
        source.write(given)
        source.seek(0)
        process = subprocess.Popen(
            command if isinstance(command, str) else _startable(command),
            shell=isinstance(command, str),
            cwd=cwd,
            env=env,
            stdin=source,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        deadline = time.monotonic() + timeout
        try:
            while process.returncode is None and not (stop and stop.is_set()):
                if (left := deadline - time.monotonic()) <= 0:
                    raise LateError(f"the command did not end within {timeout:g} s")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(left, _POLL))
        finally:
            if stop or process.returncode is None:
                _kill(process)
        is_cut = output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_BYTES)) > 0
        text = output.read().decode(errors="replace")
        # A cut may split a credential, whose remaining part redaction would not recognise.
        return process.returncode, re.sub(r"\A.*\n(?=.)|\A\S*", "", text) if is_cut else text


def _kill(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        with suppress(OSError):  # `kill` alone would end a `.cmd` and leave its program running.
            words = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(words, capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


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
        if not (words := split_command(self.command)):
            raise ModelError("the model command is empty")
        try:
            done = subprocess.run(
                _startable(words),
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
