"""Running a user's command to its end, and leaving nothing of it behind."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from .failures import SwarmscribeError
from .files import StrPath

_KEPT_BYTES = 64 * 1024


def run(command: str | Sequence[str], *, cwd: StrPath | None, timeout: float) -> tuple[int, str]:
    """The exit code, and the end of both outputs. A `str` is a line for the shell."""
    import signal
    import subprocess
    import tempfile

    # A file, since a pipe would stay open for as long as any process that the command started.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.wait(timeout)
        except BaseException as error:
            if sys.platform != "win32":
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
            if isinstance(error, subprocess.TimeoutExpired):
                raise SwarmscribeError(f"the command did not end within {timeout:g} s") from None
            raise
        output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_BYTES))
        return process.returncode, output.read().decode(errors="replace")
