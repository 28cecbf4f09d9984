"""The built-in verifier."""

import os
import shlex
from collections.abc import Sequence

import attrs

from .._base.failures import SwarmscribeError
from .._base.files import StrPath
from .._base.processes import run


def _words(command: str | Sequence[str]) -> tuple[str, ...]:
    if isinstance(command, str):
        return tuple(shlex.split(command, posix=os.name != "nt"))
    return tuple(map(os.fspath, command))


@attrs.frozen
class CommandVerifier:
    """A `verify` function for `Reflex.recover` that runs a command and goes by its exit code.

    If the command cannot start, is killed or times out, the cycle gets no verdict.

    Attributes:
        command: The program and its arguments. A string is split into words as a shell would split
            it, but no shell is run.
        cwd: The folder to run it in, or None for the current one.
        timeout: The seconds after which the command is killed.

    Raises:
        ValueError: If `command` is empty or has an unclosed quote, or `timeout` is not positive.
    """

    command: tuple[str, ...] = attrs.field(converter=_words, validator=attrs.validators.min_len(1))
    cwd: StrPath | None = attrs.field(default=None, kw_only=True)
    timeout: float = attrs.field(default=600.0, kw_only=True, validator=attrs.validators.gt(0))

    def __call__(self, attempt: object = None) -> str:
        """Run the command, and give its verdict.

        Args:
            attempt: The cycle's `Attempt`, which is not used.

        Returns:
            A text that starts with `READY` if the exit code is 0, and with `NOT READY` otherwise.
            The exit code and the end of the output follow.

        Raises:
            SwarmscribeError: If the command timed out, or was killed by a signal.
            OSError: If the command could not be started.
        """
        code, output = run(self.command, cwd=self.cwd, timeout=self.timeout)
        if code < 0:
            raise SwarmscribeError(f"{self.command[0]} was killed by signal {-code}")
        verdict = "NOT READY" if code else "READY"
        return f"{verdict}: {shlex.join(self.command)} exited {code}. {output}".strip()
