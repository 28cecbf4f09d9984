"""The group of all commands, and how an error leaves it."""

import logging
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from .._base.failures import Reason, SwarmscribeError, describe, log
from .._base.redaction import redact
from .output import line, warn

_MODULES = {
    "queue": ("capture", "queue", "path"),
    "show": ("show",),
    "curating": ("curate", "tidy"),
    "review": ("review",),
    "library": (
        *("fold", "list", "import", "export", "sync", "approve", "pin", "quarantine", "restore"),
        *("learn", "log", "undo", "prune"),
    ),
    "recall": ("search", "brief", "learnings", "reindex"),
    "trials": ("outcome", "status", "report"),
    "evaluating": ("eval",),
    "tasks": ("task", "wave"),
    "reflex": ("reflex",),
    "merge": ("merge",),
    "comprehend": ("comprehend",),
    "hosts": ("hook", "mcp", "install", "uninstall"),
    "doctor": ("doctor",),
    "copy": ("copy",),
}


class _Commands(UserDict[str, Any]):
    """Each command by its name. Its module is imported only when the command is asked for."""

    def __getitem__(self, name: str) -> click.Command:
        if isinstance(found := self.data[name], click.Command):
            return found
        defined = vars(import_module(f"{__package__}.{found}")).values()
        return next(c for c in defined if isinstance(c, click.Command) and c.name == name)


class _Absorbed(logging.Handler):
    """Tells the user of a failed embedder or a bad keyword index, which a search only logs."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.module == "learnings" or Reason.MODEL in (record.args or ()):
            warn(f"Warning: {record.getMessage()}")


_ABSORBED = _Absorbed()


class _Group(click.Group):
    """Turns every error that a user can cause into one line and a non-zero exit."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        try:
            return super().make_context(*args, **kwargs)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise _UsageLine(line(redact(error.format_message()))) from None

    def invoke(self, ctx: click.Context) -> Any:
        log.addHandler(_ABSORBED)
        ctx.call_on_close(lambda: log.removeHandler(_ABSORBED))
        try:
            return super().invoke(ctx)
        except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
            raise
        except click.UsageError as error:
            raise _UsageLine(line(redact(error.format_message()))) from None
        except (SwarmscribeError, OSError, ValueError) as error:
            raise click.ClickException(line(describe(error))) from None


class _UsageLine(click.ClickException):
    exit_code = 2


@click.group(
    cls=_Group,
    commands=_Commands({name: module for module, names in _MODULES.items() for name in names}),
)
@click.version_option(package_name="swarmscribe")
def cli() -> None:
    """Read and manage what a swarm's agents have learned."""
