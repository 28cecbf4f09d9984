"""The group of all commands, with its help and its handling of errors."""

import logging
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from .._base.failures import Reason, SwarmscribeError, describe
from .._base.redaction import redact
from .._base.reporting import log
from .output import line, warn

JOBS = {
    "Every day": {
        "status": "status",
        "review": "deciding",
        "report": "status",
        "errors": "errors",
        "list": "library",
        "show": "library",
        "search": "recall",
    },
    "Decide on entries": dict.fromkeys(
        ("approve", "pin", "quarantine", "restore", "fold", "log", "undo"), "deciding"
    ),
    "Set up a coding client": {
        "install": "hosts",
        "doctor": "doctor",
        "uninstall": "hosts",
        "hook": "hosts",
        "mcp": "hosts",
    },
    "Add lessons": {
        "add": "deciding",
        "capture": "queue",
        "queue": "queue",
        "curate": "queue",
        "learn": "library",
        "import": "library",
    },
    "Share lessons": {"sync": "library", "export": "library"},
    "See what agents are told": {
        "brief": "recall",
        "why": "errors",
        "learnings": "recall",
        "reflex": "recall",
    },
    "Measure what helps": {"eval": "evaluating", "outcome": "evaluating"},
    "Run a swarm in another language": {"task": "tasks", "wave": "tasks"},
    "Check a change before it merges": {"merge": "merge", "comprehend": "comprehend"},
    "Maintain the library": {
        "tidy": "queue",
        "prune": "library",
        "reindex": "recall",
        "path": "queue",
        "copy": "library",
    },
}
"""The sections of the help, each with its commands and the modules that define them."""


class _LazyCommands(UserDict[str, Any]):
    """Each command by its name. Its module is imported only when the command is asked for."""

    def __getitem__(self, name: str) -> click.Command:
        if isinstance(found := self.data[name], click.Command):
            return found
        defined = vars(import_module(f"{__package__}.{found}")).values()
        return next(c for c in defined if isinstance(c, click.Command) and c.name == name)


class _SearchWarnings(logging.Handler):
    """Prints a warning for a failed embedder or a bad keyword index, which a search only logs."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.module == "learnings" or Reason.MODEL in (record.args or ()):
            warn(f"Warning: {record.getMessage()}")


_SEARCH_WARNINGS = _SearchWarnings()


class _Group(click.Group):
    """Lists its commands by job, and turns an error that a user can cause into one line."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names]
                )

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        try:
            return super().make_context(*args, **kwargs)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise _UsageLine(line(redact(error.format_message()))) from None

    def invoke(self, ctx: click.Context) -> Any:
        log.addHandler(_SEARCH_WARNINGS)
        ctx.call_on_close(lambda: log.removeHandler(_SEARCH_WARNINGS))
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
    commands=_LazyCommands({name: module for job in JOBS.values() for name, module in job.items()}),
    epilog="Run `swarmscribe COMMAND --help` for a command's options and examples.",
)
@click.version_option(package_name="swarmscribe")
def cli() -> None:
    """Read and manage what a swarm's agents have learned."""
