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
    """Runs a command, without a shell. Exit code 0 is READY, and any other NOT READY.

    A command that cannot start, is killed or passes `timeout` seconds gives no verdict.
    """

    command: tuple[str, ...] = attrs.field(converter=_words, validator=attrs.validators.min_len(1))
    cwd: StrPath | None = attrs.field(default=None, kw_only=True)
    timeout: float = attrs.field(default=600.0, kw_only=True, validator=attrs.validators.gt(0))

    def __call__(self, attempt: object = None) -> str:
        code, output = run(self.command, cwd=self.cwd, timeout=self.timeout)
        if code < 0:
            raise SwarmscribeError(f"{self.command[0]} was killed by signal {-code}")
        verdict = "NOT READY" if code else "READY"
        return f"{verdict}: {shlex.join(self.command)} exited {code}. {output}".strip()
