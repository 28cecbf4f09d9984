"""Running a user's command to its end, and leaving nothing of it behind."""

import os
import re
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from .failures import SwarmscribeError
from .files import StrPath

if TYPE_CHECKING:
    from subprocess import Popen

_KEPT_BYTES = 64 * 1024
_POLL = 0.2


class LateError(SwarmscribeError):
    pass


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
    import subprocess
    import tempfile

    # Files, since a pipe would stay open for as long as any process that the command started.
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
        source.write(given)
        source.seek(0)
        process = subprocess.Popen(
            command,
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


def _kill(process: "Popen[bytes]") -> None:
    import signal

    if sys.platform != "win32":
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
